#include "worker/job.h"

#include <stdlib.h>

#include "proto/clock.h"
#include "worker/drive.h"
#include "worker/phases.h"

/* Leaves out loading and saving if there was none. */
static void list_times(const struct job_scope *scope, struct manifest *manifest) {
    manifest->steps = scope->meter.accounts;
    for (size_t i = 0; i < scope_account_count(scope); i++) {
        struct step_time time = scope->meter.accounts[i];
        time.name =
            i == ACCOUNT_LOAD ? op_load.name
            : i == ACCOUNT_SAVE
                ? op_save.name
                : scope->program->steps[i - ACCOUNT_STEPS + scope->task.first_step].op->name;
        if (i >= ACCOUNT_STEPS || time.ns > 0)
            manifest->steps[manifest->step_count++] = time;
    }
}

static char *describe_plan(const struct driver *driver, const struct manifest *manifest) {
    json_t *plan = json_pack("{sO sI sI sb sO}", "passes", driver->passes, "scratch_bytes",
                             (json_int_t)driver->allowance.scratch->peak_bytes, "block_bytes",
                             (json_int_t)manifest->block_bytes, "is_estimate", driver->is_bounded,
                             "millimetres", driver->outputs.millimetres);
    char *text = plan ? json_dumps(plan, JSON_COMPACT) : NULL;
    json_decref(plan);
    return text;
}

static corelane_status write_manifest(const struct driver *driver, struct writer *bytes,
                                      corelane_error *err) {
    struct job_scope *scope = driver->scope;
    struct manifest manifest = {
        .outputs = (struct output *)driver->outputs.list->data,
        .output_count = driver->outputs.list->size / sizeof(struct output),
        .block_bytes = driver->outputs.block_bytes,
        .scratch_bytes = allowance_scratch_needed(&driver->allowance),
        .warnings = scope->warnings.texts,
        .warning_count = scope->warnings.count,
    };
    char *plan = NULL;
    if (scope->task.mode == TASK_RUN)
        list_times(scope, &manifest);
    else if (!(manifest.plan_json = plan = describe_plan(driver, &manifest)))
        return fail_memory(err);
    codec_write(bytes, manifest_fields, &manifest);
    free(plan);
    return bytes->failed ? fail_memory(err) : CORELANE_OK;
}

static corelane_status answer_check(const struct program *program, struct writer *bytes,
                                    corelane_error *err) {
    struct manifest manifest = {.cacheable_steps = (uint32_t)program->cacheable_steps};
    if (program->cacheable_steps < program->text.step_count)
        manifest.attachment_tag = program->steps[program->cacheable_steps].attachment_tag;
    codec_write(bytes, manifest_fields, &manifest);
    return bytes->failed ? fail_memory(err) : CORELANE_OK;
}

static void report_needs(const struct driver *driver, struct result *result) {
    const struct outputs *outputs = &driver->outputs;
    bool asks_to_split = driver->wanted_parts > 1;
    result->needs = (struct needs){
        outputs->block_bytes + (asks_to_split ? outputs->inline_bytes : 0),
        allowance_scratch_needed(&driver->allowance), asks_to_split ? driver->wanted_parts : 1};
    if (driver->phased_needs.has_phases)
        result->needs = driver->phased_needs;
    result->used_block_bytes = outputs->block_bytes;
}

static corelane_status check_range(const struct job_scope *scope, corelane_error *err) {
    const struct task *task = &scope->task;
    const struct program *program = scope->program;
    if (task->first_step > task->end_step || task->end_step > program->text.step_count)
        return fail(err, CORELANE_INVALID, "the job names steps that it does not have");
    for (size_t i = task->first_step; i < task->end_step; i++)
        if (step_is_python(&program->text.steps[i]))
            return fail(err, CORELANE_INVALID,
                        "%s needs its callable, which only the Python program that made the "
                        "pipeline has",
                        program->steps[i].title);
    return CORELANE_OK;
}

/* An earlier job may have cut the sample into patches already. */
static corelane_status drive_inputs(struct driver *driver, const struct endpoints *endpoints,
                                    corelane_error *err) {
    for (int32_t patch = 0; patch == 0 || patch < endpoints->patch_count; patch++) {
        struct endpoints part = endpoints_of_patch(endpoints, patch);
        struct binding binding;
        TRY(bind_task(driver->scope, &part, &binding, err));
        binding.sample.patch = endpoints->patch_count > 0 ? patch : -1;
        binding.sample.patch_count = endpoints->patch_count;
        TRY(drive(driver, &binding, err));
    }
    return CORELANE_OK;
}

static corelane_status drive_phase(struct driver *driver, struct result *result,
                                   corelane_error *err) {
    const struct outputs none = driver->outputs;
    enum phase_end end;
    uint64_t state_bytes;
    TRY(phases_run(&driver->outputs, driver->dispatch, &driver->allowance, &end, &state_bytes,
                   err));
    result->has_next_phase = end == PHASE_CONTINUES;
    if (end == PHASE_UNSUITED) {
        /* The other parts may still be reading the state, on their way to the same verdict. */
        allowance_set_aside(&driver->allowance, state_bytes);
        driver->outputs = none;
        writer_clear(none.list);
        TRY(drive_inputs(driver, none.endpoints, err));
    }
    driver->phased_needs =
        (struct needs){driver->outputs.block_bytes + state_bytes,
                       allowance_scratch_needed(&driver->allowance), driver->dispatch->parts, true};
    return CORELANE_OK;
}

static corelane_status run_task(struct driver *driver, struct endpoints *endpoints,
                                struct writer *manifest, struct result *result,
                                corelane_error *err) {
    struct job_scope *scope = driver->scope;
    const struct task *task = &scope->task;
    TRY(check_range(scope, err));
    scope->meter.accounts =
        zone_alloc(scope->zone, scope_account_count(scope), sizeof(struct step_time));
    if (!scope->meter.accounts ||
        (task->mode == TASK_PLAN &&
         !((driver->passes = json_array()) && (driver->outputs.millimetres = json_object()))))
        return fail_memory(err);
    TRY(allowance_open(&driver->allowance, driver->dispatch, task->mode == TASK_PLAN, err));
    TRY(endpoints_open(endpoints, scope, driver->dispatch, driver->allowance.mappings, err));
    TRY(driver->dispatch->phase > 0 ? drive_phase(driver, result, err)
                                    : drive_inputs(driver, endpoints, err));
    if (result->has_next_phase)
        return CORELANE_OK;
    if (task->mode == TASK_RUN)
        report_needs(driver, result);
    if (task->mode == TASK_PLAN || !driver->allowance.is_dry)
        return write_manifest(driver, manifest, err);
    return fail(err, CORELANE_AGAIN, "%s",
                driver->largest_whole_bytes ? driver->largest_whole.text : "");
}

static corelane_status run_dispatch(struct worker_context *worker, const struct dispatch *dispatch,
                                    msgpack_zone *zone, struct writer *manifest,
                                    struct result *result, corelane_error *err) {
    struct job_scope scope = {zone,
                              .threads = worker->threads,
                              .tile_bytes = worker->tile_bytes,
                              .graph.zone = zone,
                              .meter.progress = worker->progress,
                              .warnings.zone = zone};
    meter_announce(&scope.meter, &(struct maker){.operation = "a job"}, NULL);
    TRY(codec_read(dispatch->task, zone, task_fields, &scope.task, err));
    TRY(programs_get(&worker->programs, &worker->catalogue, scope.task.program, &scope.program,
                     err));
    if (scope.task.mode == TASK_CHECK)
        return answer_check(scope.program, manifest, err);
    struct endpoints endpoints = {0};
    struct driver driver = {&scope,
                            dispatch,
                            {&worker->scratch, worker->supply, &worker->mappings},
                            {&scope, &endpoints, &worker->outputs, &worker->notes}};
    writer_clear(&worker->outputs);
    corelane_status status = run_task(&driver, &endpoints, manifest, result, err);
    endpoints_close(&endpoints);
    json_decref(driver.passes);
    json_decref(driver.outputs.millimetres);
    return status;
}

void job_run(struct worker_context *worker, const struct dispatch *dispatch, msgpack_zone *zone,
             struct writer *manifest, struct result *result, corelane_error *err) {
    *result = (struct result){dispatch->token, .needs.parts = 1, .start_ns = clock_now_ns()};
    worker->progress->token = dispatch->token;
    writer_clear(manifest);
    corelane_status status = run_dispatch(worker, dispatch, zone, manifest, result, err);
    worker->progress->token = 0;
    result->outcome =
        (struct outcome){status, status != CORELANE_OK && err->message[0] ? err->message : NULL};
    result->manifest = status == CORELANE_OK ? writer_span(manifest) : (struct span){0};
    result->end_ns = clock_now_ns();
}
