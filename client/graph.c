/* A graph owns tensors, follows jobs, and keeps the first failure. */
#include <stdlib.h>

#include "client/options.h"
#include "client/submit.h"
#include "client/tensor.h"
#include "client/wait.h"

struct corelane_graph {
    corelane_pool *pool;
    struct job_watch watch;
    struct writer tensors;
    size_t checked_count; /* the first of those, which a wait has found to exist */
    corelane_error failure;
};

corelane_graph *corelane_graph_create(corelane_pool *pool) {
    corelane_graph *graph = pool ? calloc(1, sizeof *graph) : NULL;
    if (!graph)
        return NULL;
    graph->pool = pool;
    pool_hold(pool);
    TAILQ_INIT(&graph->watch.unfinished);
    return graph;
}

static bool has_failed(const corelane_graph *graph) {
    return !graph || graph->failure.status != CORELANE_OK;
}

static corelane_tensor **list_tensors(const corelane_graph *graph, size_t *count) {
    *count = graph->tensors.size / sizeof(corelane_tensor *);
    return (corelane_tensor **)graph->tensors.data;
}

/* Takes over what a call made, which is NULL if that call has set the graph's failure. */
static corelane_tensor *adopt(corelane_graph *graph, corelane_tensor *tensor) {
    if (tensor)
        writer_add(&graph->tensors, &tensor, sizeof(corelane_tensor *));
    if (!graph->tensors.failed)
        return tensor;
    corelane_tensor_release(tensor);
    error_set(&graph->failure, CORELANE_NO_MEMORY, "out of memory");
    return NULL;
}

/* ---- Tensors ---- */

corelane_tensor *corelane_graph_tensor(corelane_graph *graph, corelane_dtype dtype, int ndim,
                                       const int64_t *shape, const void *values) {
    corelane_tensor *tensor;
    if (has_failed(graph) ||
        corelane_tensor_create(graph->pool, dtype, ndim, shape, &tensor, &graph->failure))
        return NULL;
    if (values)
        memcpy(tensor->view.data, values,
               (size_t)corelane_view_count(&tensor->view) * corelane_dtype_size(dtype));
    return adopt(graph, tensor);
}

corelane_tensor *corelane_graph_file(corelane_graph *graph, const char *path) {
    corelane_tensor *file;
    if (has_failed(graph))
        return NULL;
    corelane_tensor_file(&path, 1, NULL, 0, &file, &graph->failure);
    return adopt(graph, file);
}

corelane_tensor *corelane_graph_derive(corelane_graph *graph, corelane_tensor *tensor,
                                       const corelane_view_change *changes, size_t change_count) {
    corelane_tensor *derived;
    if (has_failed(graph))
        return NULL;
    corelane_tensor_derive(tensor, changes, change_count, &derived, &graph->failure);
    return adopt(graph, derived);
}

corelane_tensor *corelane_graph_output(corelane_graph *graph, corelane_tensor *result,
                                       const char *key) {
    corelane_tensor *output = NULL;
    if (has_failed(graph))
        return NULL;
    corelane_job *job = result ? (result->base ?: result)->job : NULL;
    if (job && !job->is_block)
        corelane_job_output(job, key, &output, &graph->failure);
    else
        error_set(&graph->failure, CORELANE_INVALID,
                  "the output '%s' is asked of a tensor that no step gave",
                  excerpt(key ?: "").text);
    return adopt(graph, output);
}

void corelane_graph_keep_only(corelane_graph *graph, corelane_tensor *const *kept,
                              size_t kept_count) {
    if (has_failed(graph))
        return;
    size_t count, left = 0;
    corelane_tensor **tensors = list_tensors(graph, &count);
    for (size_t i = 0; i < count; i++) {
        size_t place = 0;
        while (kept && place < kept_count && kept[place] != tensors[i])
            place++;
        if (kept && place < kept_count)
            tensors[left++] = tensors[i];
        else
            corelane_tensor_release(tensors[i]);
    }
    graph->tensors.size = left * sizeof(corelane_tensor *);
    graph->checked_count = 0;
}

/* ---- Steps ---- */

/* Takes the job over. It is NULL if the submit has set the graph's failure. */
static corelane_tensor *adopt_step(corelane_graph *graph, corelane_job *job, const char *name) {
    corelane_tensor *output = NULL;
    if (!job) {
        error_prefix(&graph->failure, "graph step %" PRIu64 ": %s", graph->watch.count + 1,
                     excerpt(name ?: "").text);
        return NULL;
    }
    job_watch_add(&graph->watch, job);
    tensor_promise(job, NULL, &output, &graph->failure);
    job_let_go(job);
    return adopt(graph, output);
}

corelane_tensor *corelane_graph_submit(corelane_graph *graph, const char *operation,
                                       corelane_tensor *const *inputs, size_t input_count,
                                       const corelane_param *params, size_t param_count,
                                       const corelane_job_options *options) {
    corelane_job *job;
    if (has_failed(graph))
        return NULL;
    submit_operation(graph->pool, operation, inputs, input_count, params, param_count, options,
                     false, &job, &graph->failure);
    return adopt_step(graph, job, operation);
}

corelane_tensor *corelane_graph_submit_pipeline(corelane_graph *graph,
                                                const corelane_pipeline *pipeline,
                                                const corelane_named *sample, size_t key_count,
                                                const corelane_job_options *options) {
    corelane_job *job;
    if (has_failed(graph))
        return NULL;
    submit_pipeline(graph->pool, pipeline, sample, key_count, options, false, &job,
                    &graph->failure);
    return adopt_step(graph, job, "a pipeline");
}

corelane_tensor *corelane_graph_step(corelane_graph *graph, const corelane_graph_step_args *given) {
    corelane_graph_step_args args;
    if (has_failed(graph) || options_read(given, &args, sizeof args, &graph->failure))
        return NULL;
    size_t input_count = COUNT_OF(args.inputs), param_count = COUNT_OF(args.params);
    while (input_count > 0 && !args.inputs[input_count - 1])
        input_count--;
    while (param_count > 0 && !args.params[param_count - 1].name &&
           args.params[param_count - 1].kind == CORELANE_PARAM_NULL)
        param_count--;
    corelane_named destination = {NULL, args.into};
    args.options.size = sizeof args.options;
    if (args.into) {
        args.options.destinations = &destination;
        args.options.destination_count = 1;
    }
    return corelane_graph_submit(graph, args.operation, args.inputs, input_count, args.params,
                                 param_count, &args.options);
}

/* ---- The end ---- */

/* A wrong key or view shows only now, if no step has read it. A step's first output can be missing
 * without a fault: it may have kept none. */
static corelane_status check_tensors(corelane_graph *graph, corelane_error *err) {
    size_t count;
    corelane_tensor **tensors = list_tensors(graph, &count);
    for (; graph->checked_count < count; graph->checked_count++) {
        corelane_tensor *tensor = tensors[graph->checked_count];
        if (!tensor->has_view && (tensor->key || tensor->change_count > 0) &&
            job_outcome(tensor->job, NULL) != CORELANE_AGAIN)
            TRY(tensor_resolve(tensor, err));
    }
    return CORELANE_OK;
}

corelane_status corelane_graph_wait(corelane_graph *graph, int timeout_ms, corelane_error *err) {
    if (!graph)
        return fail(err, CORELANE_INVALID,
                    "there is no graph: its pool was NULL, or memory ran out");
    corelane_error ending = {0};
    corelane_status status = job_watch_wait(&graph->watch, graph->pool, timeout_ms, &ending);
    if (status == CORELANE_OK && !has_failed(graph))
        status = check_tensors(graph, &ending);
    /* A step that failed came before any call that did, and may be its cause. */
    if (status != CORELANE_OK && status != CORELANE_AGAIN)
        graph->failure = ending;
    const corelane_error *outcome = status == CORELANE_AGAIN ? &ending : &graph->failure;
    if (outcome->status != CORELANE_OK && err)
        *err = *outcome;
    return outcome->status;
}

void corelane_graph_release(corelane_graph *graph) {
    if (!graph)
        return;
    job_watch_end(&graph->watch, graph->pool);
    size_t count;
    corelane_tensor **tensors = list_tensors(graph, &count);
    for (size_t i = 0; i < count; i++)
        corelane_tensor_release(tensors[i]);
    writer_free(&graph->tensors);
    pool_let_go(graph->pool);
    free(graph);
}
