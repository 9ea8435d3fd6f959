/* Turns a caller's operation or pipeline, tensors and options into a job. */
#include "client/submit.h"

#include "client/draft.h"
#include "client/options.h"
#include "client/params.h"
#include "client/pipeline.h"
#include "client/private/corelane_python.h"
#include "client/stages.h"
#include "client/tensor_ref.h"
#include "client/wait.h"
#include "proto/view.h"

struct request {
    corelane_pool *pool;
    corelane_job_options options;
    msgpack_zone zone;
    struct writer program;
    corelane_tensor **held; /* what the references need until the submit, copies among them */
    size_t held_count;
    const struct python_steps *python; /* or NULL */
    struct job_draft draft;
};

static corelane_status add_ref(struct request *request, const char *key, corelane_tensor *tensor,
                               struct ref *ref, corelane_error *err) {
    corelane_job *holder;
    corelane_tensor **shared = &request->held[request->held_count];
    TRY(tensor_to_ref(request->pool, tensor, &request->zone, ref, shared, &holder, err));
    request->held_count++;
    ref->key = key;
    if (holder)
        ref->dependency = draft_depend(&request->draft, holder);
    return CORELANE_OK;
}

static corelane_status check_keys(const corelane_named *list, size_t count, corelane_error *err) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (list[i].key && list[j].key ? strcmp(list[i].key, list[j].key) == 0
                                           : list[i].key == list[j].key)
                return fail(err, CORELANE_INVALID, "the key '%s' is given twice",
                            list[i].key ?: "");
    return CORELANE_OK;
}

static corelane_status add_destination(struct request *request, const corelane_named *named,
                                       struct ref *ref, corelane_error *err) {
    const corelane_view *view = corelane_tensor_view(named->tensor);
    bool is_file = named->tensor && named->tensor->path_count == 1;
    bool is_empty = view && view_bytes(view) == 0; /* it need not lie anywhere */
    if (!is_file && !is_empty && !(view && tensor_find_holder(named->tensor, request->pool)))
        return fail(err, CORELANE_INVALID,
                    "a destination is one file, or a tensor in this pool's shared memory");
    for (int axis = 0; view && axis < view->ndim; axis++)
        if (view->strides[axis] == 0 && view->shape[axis] > 1 && view_bytes(view) > 0)
            return fail(err, CORELANE_INVALID, "a destination cannot be a broadcast view");
    if (!request->options.dry_run)
        tensor_forget_provenance(named->tensor);
    return add_ref(request, named->key, named->tensor, ref, err);
}

/* Everything but the program and the inputs. */
static corelane_status begin(struct request *request, const corelane_job_options *given,
                             size_t input_count, corelane_error *err) {
    const corelane_job_options *options = &request->options;
    struct job_draft *draft = &request->draft;
    TRY(options_read(given, &request->options, sizeof request->options, err));
    if (options->destination_count > 0)
        REQUIRE(options->destinations);
    draft->zone = &request->zone;
    draft->task = (struct task){.mode = options->dry_run ? TASK_PLAN : TASK_RUN,
                                .only_destinations = options->only_destinations,
                                .seed = options->seed,
                                .epoch = options->epoch,
                                .sample = options->sample};
    draft->priority = options->priority;
    draft->timeout_ms = options->timeout_ms;
    draft->context = options->context;
    draft->may_fail_busy = options->no_block;
    draft->is_urgent = !options->more;
    draft->is_ordered = true;
    TRY(draft_make_inputs(draft, input_count, err));
    TRY(draft_make_destinations(draft, options->destination_count, err));
    request->held = zone_alloc(&request->zone, input_count + options->destination_count + 1,
                               sizeof(corelane_tensor *));
    if (!request->held)
        return fail_memory(err);
    TRY(check_keys(options->destinations, options->destination_count, err));
    for (size_t i = 0; i < options->destination_count; i++)
        TRY(add_destination(request, &options->destinations[i], &draft->task.destinations[i], err));
    draft->destination_holder_count = draft->dependency_count;
    return CORELANE_OK;
}

static corelane_status use_program(struct request *request, const struct program_text *program,
                                   corelane_error *err) {
    codec_write(&request->program, program_text_fields, program);
    request->draft.task.program = writer_span(&request->program);
    request->draft.task.end_step = (uint32_t)program->step_count;
    return request->program.failed ? fail_memory(err) : CORELANE_OK;
}

/* The draft's dependencies are left as they are: clearing them would cost a tiny job dearly. */
static corelane_status request_init(struct request *request, corelane_pool *pool, bool is_listed,
                                    corelane_error *err) {
    REQUIRE(pool);
    memset(request, 0, offsetof(struct request, draft.dependencies));
    request->pool = pool;
    request->draft.is_listed = is_listed;
    return msgpack_zone_init(&request->zone, SMALL_ZONE_BYTES) ? CORELANE_OK : fail_memory(err);
}

/* Submits the request if `status` allows, and frees it. */
static corelane_status request_end(struct request *request, corelane_status status,
                                   corelane_job **job, corelane_error *err) {
    corelane_job *made = NULL;
    if (status == CORELANE_OK)
        status = request->python
                     ? stages_submit(&request->draft, request->python, request->pool, &made, err)
                     : draft_submit(&request->draft, request->pool, &made, err);
    for (size_t i = 0; i < request->held_count; i++)
        corelane_tensor_release(request->held[i]);
    writer_free(&request->program);
    msgpack_zone_destroy(&request->zone);
    if (job)
        *job = made;
    else
        corelane_job_release(made);
    return status;
}

static corelane_status add_operation(struct request *request, const char *operation,
                                     corelane_tensor *const *inputs, const corelane_param *params,
                                     size_t param_count, corelane_error *err) {
    struct step_text step;
    struct task *task = &request->draft.task;
    TRY(params_to_step(operation, params, param_count, &request->zone, &step, err));
    TRY(use_program(
        request, &(struct program_text){.is_single = true, .steps = &step, .step_count = 1}, err));
    request->draft.title = operation;
    for (size_t i = 0; i < task->input_count; i++)
        TRY(add_ref(request, NULL, inputs ? inputs[i] : NULL, &task->inputs[i], err));
    return CORELANE_OK;
}

corelane_status submit_operation(corelane_pool *pool, const char *operation,
                                 corelane_tensor *const *inputs, size_t input_count,
                                 const corelane_param *params, size_t param_count,
                                 const corelane_job_options *options, bool is_listed,
                                 corelane_job **job, corelane_error *err) {
    if (job)
        *job = NULL;
    struct request request;
    TRY(request_init(&request, pool, is_listed, err));
    corelane_status status = begin(&request, options, input_count, err);
    if (status == CORELANE_OK)
        status = add_operation(&request, operation, inputs, params, param_count, err);
    return request_end(&request, status, job, err);
}

corelane_status submit_question(corelane_pool *pool, const char *operation,
                                const corelane_param *params, size_t param_count,
                                corelane_job **job, corelane_error *err) {
    struct request request;
    TRY(request_init(&request, pool, false, err));
    request.draft.priority = INT32_MAX;
    corelane_status status = add_operation(&request, operation, NULL, params, param_count, err);
    return request_end(&request, status, job, err);
}

corelane_status corelane_submit(corelane_pool *pool, const char *operation,
                                corelane_tensor *const *inputs, size_t input_count,
                                const corelane_param *params, size_t param_count,
                                const corelane_job_options *options, corelane_job **job,
                                corelane_error *err) {
    return submit_operation(pool, operation, inputs, input_count, params, param_count, options,
                            true, job, err);
}

static corelane_status add_pipeline(struct request *request, const corelane_pipeline *pipeline,
                                    const corelane_named *sample, corelane_error *err) {
    struct task *task = &request->draft.task;
    if (task->input_count > 0)
        REQUIRE(sample);
    TRY(check_keys(sample, task->input_count, err));
    TRY(use_program(request, pipeline_program(pipeline), err));
    for (size_t i = 0; i < task->input_count; i++) {
        if (!sample[i].key || !sample[i].key[0])
            return fail(err, CORELANE_INVALID, "tensor %zu of the sample has no key", i);
        TRY(add_ref(request, sample[i].key, sample[i].tensor, &task->inputs[i], err));
    }
    return CORELANE_OK;
}

corelane_status submit_pipeline(corelane_pool *pool, const corelane_pipeline *pipeline,
                                const corelane_named *sample, size_t key_count,
                                const corelane_job_options *options, bool is_listed,
                                corelane_job **job, corelane_error *err) {
    if (job)
        *job = NULL;
    struct request request;
    TRY(request_init(&request, pool, is_listed, err));
    corelane_status status = begin(&request, options, key_count, err);
    if (status == CORELANE_OK)
        status = add_pipeline(&request, pipeline, sample, err);
    return request_end(&request, status, job, err);
}

corelane_status corelane_submit_pipeline(corelane_pool *pool, const corelane_pipeline *pipeline,
                                         const corelane_named *sample, size_t key_count,
                                         const corelane_job_options *options, corelane_job **job,
                                         corelane_error *err) {
    return submit_pipeline(pool, pipeline, sample, key_count, options, true, job, err);
}

static corelane_status add_python_steps(struct request *request, const corelane_python_work *work,
                                        const corelane_pipeline *pipeline,
                                        struct python_steps *steps, struct ref *functions,
                                        corelane_error *err) {
    *steps = (struct python_steps){.group = work->group,
                                   .program = {work->program.data, work->program.size}};
    python_steps_find(steps, pipeline_program(pipeline));
    request->python = steps;
    if (!work->functions)
        return CORELANE_OK;
    steps->functions = functions;
    return tensor_to_ref(request->pool, work->functions, &request->zone, functions,
                         &request->held[request->held_count++], &steps->functions_holder, err);
}

corelane_status corelane_python_submit_pipeline(corelane_pool *pool,
                                                const corelane_python_work *work,
                                                const corelane_pipeline *pipeline,
                                                const corelane_named *sample, size_t key_count,
                                                const corelane_job_options *options,
                                                corelane_job **job, corelane_error *err) {
    struct request request;
    struct python_steps steps;
    struct ref functions = {0};
    TRY(request_init(&request, pool, true, err));
    corelane_status status = begin(&request, options, key_count, err);
    if (status == CORELANE_OK)
        status = add_pipeline(&request, pipeline, sample, err);
    if (status == CORELANE_OK)
        status = add_python_steps(&request, work, pipeline, &steps, &functions, err);
    return request_end(&request, status, job, err);
}

static corelane_status add_python_inputs(struct request *request, const corelane_python_work *work,
                                         const corelane_named *tensors, size_t tensor_count,
                                         corelane_job *const *jobs, size_t job_count,
                                         corelane_error *err) {
    struct ref *ref = request->draft.task.inputs;
    for (size_t i = 0; i < tensor_count; i++)
        TRY(add_ref(request, tensors[i].key, tensors[i].tensor, ref++, err));
    for (size_t i = 0; i < job_count; i++) {
        if (jobs[i]->pool != request->pool)
            return fail(err, CORELANE_INVALID, "an input is a job of another pool");
        *ref++ =
            (struct ref){.kind = REF_SAMPLE, .dependency = draft_depend(&request->draft, jobs[i])};
    }
    return work->functions ? add_ref(request, NULL, work->functions, ref, err) : CORELANE_OK;
}

corelane_status corelane_python_submit(corelane_pool *pool, const corelane_python_work *work,
                                       const char *title, const corelane_named *tensors,
                                       size_t tensor_count, corelane_job *const *jobs,
                                       size_t job_count, const corelane_job_options *options,
                                       corelane_job **job, corelane_error *err) {
    struct request request;
    TRY(request_init(&request, pool, true, err));
    corelane_status status =
        begin(&request, options, tensor_count + job_count + (work->functions != NULL), err);
    if (status == CORELANE_OK)
        status = add_python_inputs(&request, work, tensors, tensor_count, jobs, job_count, err);
    request.draft.title = title;
    request.draft.group = work->group;
    request.draft.pinned = work->pinned;
    request.draft.max_attempts = work->max_attempts;
    request.draft.task.program = (struct span){work->program.data, work->program.size};
    return request_end(&request, status, job, err);
}

corelane_status check_pipeline(corelane_pool *pool, const corelane_pipeline *pipeline,
                               corelane_job **job, corelane_error *err) {
    *job = NULL;
    struct request request;
    TRY(request_init(&request, pool, false, err));
    request.draft.task.mode = TASK_CHECK;
    request.draft.priority = INT32_MAX;
    request.draft.title = "check";
    TRY(request_end(&request, use_program(&request, pipeline_program(pipeline), err), job, err));
    return job_wait(*job, -1, err);
}

corelane_status corelane_pipeline_check(const corelane_pipeline *pipeline, corelane_pool *pool,
                                        corelane_error *err) {
    corelane_job *job;
    corelane_status status = check_pipeline(pool, pipeline, &job, err);
    job_let_go(job);
    return status;
}
