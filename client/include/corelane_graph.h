/* With a graph, you add each step in one call, check for errors once, and release everything at
 * once. corelane.h includes this header.
 *
 *     corelane_graph *graph = corelane_graph_create(pool);
 *     corelane_tensor *a = corelane_graph_file(graph, "a.npy");
 *     corelane_tensor *square = CORELANE_STEP(graph, "bmm", {a, a});
 *     CORELANE_STEP(graph, "clamp", {square}, {corelane_number("max", 10)},
 *                   .into = corelane_graph_file(graph, "b.npy"));
 *     corelane_status status = corelane_graph_wait(graph, -1, &err);
 *     corelane_graph_release(graph);
 *
 * - A step is submitted at once, as an ordinary job. Its inputs can be any tensors.
 * - The tensors that these calls return belong to the graph. Do not release them, unless you have
 *   retained one to make it outlive the graph.
 * - The graph keeps its first failure for corelane_graph_wait. From then on, every call
 *   does nothing and returns NULL. A graph that is NULL counts as one that has failed.
 * - One thread at a time uses a graph.
 */
#ifndef CORELANE_GRAPH_H
#define CORELANE_GRAPH_H

#include "corelane.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct corelane_graph corelane_graph;

/* NULL if `pool` is NULL, or memory ran out. */
CORELANE_API corelane_graph *corelane_graph_create(corelane_pool *pool);

/* A C-contiguous tensor in shared memory: a copy of `values`, or undefined if that is NULL. */
CORELANE_API corelane_tensor *corelane_graph_tensor(corelane_graph *graph, corelane_dtype dtype,
                                                    int ndim, const int64_t *shape,
                                                    const void *values);

/* A file to read or write, as corelane_tensor_file gives for one path and no parameters. */
CORELANE_API corelane_tensor *corelane_graph_file(corelane_graph *graph, const char *path);

/* As corelane_tensor_derive. */
CORELANE_API corelane_tensor *corelane_graph_derive(corelane_graph *graph, corelane_tensor *tensor,
                                                    const corelane_view_change *changes,
                                                    size_t change_count);

/* As corelane_submit and corelane_submit_pipeline. Each returns the step's first output. */
CORELANE_API corelane_tensor *
corelane_graph_submit(corelane_graph *graph, const char *operation, corelane_tensor *const *inputs,
                      size_t input_count, const corelane_param *params, size_t param_count,
                      const corelane_job_options *options);
CORELANE_API corelane_tensor *corelane_graph_submit_pipeline(corelane_graph *graph,
                                                             const corelane_pipeline *pipeline,
                                                             const corelane_named *sample,
                                                             size_t key_count,
                                                             const corelane_job_options *options);

/* Another output, by its key, of the step that gave `result`. */
CORELANE_API corelane_tensor *corelane_graph_output(corelane_graph *graph, corelane_tensor *result,
                                                    const char *key);

/* Releases all of the graph's tensors but these. The memory of each is then reused as soon as the
 * steps that read it have ended. */
CORELANE_API void corelane_graph_keep_only(corelane_graph *graph, corelane_tensor *const *tensors,
                                           size_t count);

/* Waits until all steps so far have ended, and returns the first failure of a call or a step. After
 * CORELANE_OK, the graph's results can be read and more steps can follow. */
CORELANE_API corelane_status corelane_graph_wait(corelane_graph *graph, int timeout_ms,
                                                 corelane_error *err);

/* Releases the graph and its tensors. Pending steps still run. */
CORELANE_API void corelane_graph_release(corelane_graph *graph);

/* ---- Short forms, for C ---- */

/* What follows the graph in CORELANE_STEP. Unused inputs and parameters stay zero. */
typedef struct corelane_graph_step_args {
    size_t size;
    const char *operation;
    corelane_tensor *inputs[16];
    corelane_param params[16];
    corelane_tensor *into;        /* for the first output, in place of the options' destinations */
    corelane_job_options options; /* its `size` need not be set. It comes last, so it can grow */
} corelane_graph_step_args;

CORELANE_API corelane_tensor *corelane_graph_step(corelane_graph *graph,
                                                  const corelane_graph_step_args *args);

/* CORELANE_STEP(graph, "add", {a, b})
 * CORELANE_STEP(graph, "zoom", {a}, {corelane_number("zoom", 2)}, .options.priority = 1) */
#define CORELANE_STEP(graph, ...)                                                                  \
    corelane_graph_step(graph,                                                                     \
                        &(corelane_graph_step_args){.size = sizeof(corelane_graph_step_args),      \
                                                    .operation = __VA_ARGS__})

/* CORELANE_VIEW(graph, a, corelane_slice(0, 0, 64, 1), corelane_swap_axes(0, 1)) */
#define CORELANE_VIEW(graph, tensor, ...)                                                          \
    corelane_graph_derive(graph, tensor, (corelane_view_change[]){__VA_ARGS__},                    \
                          sizeof((corelane_view_change[]){__VA_ARGS__}) /                          \
                              sizeof(corelane_view_change))

#ifdef __cplusplus
}
#endif
#endif
