/* Version 1 of the plug-in interface. It keeps working, but its operations always get their inputs
 * whole; write new ones against corelane_plugin.h, which includes this header.
 *
 * An operation is data (corelane_op) and up to four functions. `plan` sees types and shapes, and
 * says what the outputs are and how much scratch it needs. `run` then computes. Both may be called
 * more than once and in different processes, so they depend on nothing but the call. `run` never
 * writes to an input and starts no thread of its own.
 *
 * A plug-in is a shared object that uses CORELANE_PLUGIN once. It links to nothing of ours: the
 * worker that loads it provides the functions below.
 */
#ifndef CORELANE_PLUGIN_V1_H
#define CORELANE_PLUGIN_V1_H

#include "corelane_plugin_base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CORELANE_PLUGIN_VERSION 1
#define CORELANE_STATE_BYTES 8192

/* ---- Describing an operation ---- */

enum {
    CORELANE_OP_RANDOM = 1 << 0,     /* draws random numbers, so its result is never cached */
    CORELANE_OP_CONTIGUOUS = 1 << 1, /* wants its inputs C-contiguous, copied if need be */
    CORELANE_OP_LAZY = 1 << 2,       /* often gives an alias. Its plan may be shown the strides of
                                        an earlier type, and is then called again before a run. */
    CORELANE_OP_ANY_SHAPES = 1 << 3  /* a spatial step whose keys may differ in shape */
};

typedef struct corelane_call corelane_call;
typedef corelane_status corelane_op_fn(corelane_call *call, corelane_error *err);

typedef struct corelane_op {
    const char *name; /* "vendor.op" in a plug-in */
    const char *help;
    corelane_op_kind kind;
    uint32_t flags;
    /* Each list ends with an entry whose name is NULL. Only OPERANDS operations list ports. */
    const corelane_port *inputs;
    const corelane_port *outputs;
    const corelane_arg_info *params;
    /* Optional. Rejects parameters that do not go together. It sees `args` and no tensor. */
    corelane_op_fn *check;
    corelane_op_fn *plan;
    /* Optional, for a plan that depends on values. The order is: plan, which gives upper bounds
     * and the survey's scratch; survey, which reads data and writes `state`; plan again. It runs
     * once for each key, but a spatial step is surveyed once, and only its KEY tensors have data.
     */
    corelane_op_fn *survey;
    /* May be NULL if plan always gives an alias. */
    corelane_op_fn *run;
} corelane_op;

/* ---- A call ---- */

/* The worker owns it, and later releases only add fields. */
struct corelane_call {
    const corelane_arg *const *args;    /* in the order of `params` */
    const corelane_view *const *inputs; /* any strides; `data` is NULL while planning */
    /* Plan fills these with corelane_call_output or corelane_call_alias; run finds `data` set. An
     * optional output that nobody asked for is NULL. */
    corelane_view *const *outputs;
    corelane_threads *threads;
    void *state; /* CORELANE_STATE_BYTES for passing results on; undefined at the first plan */
    bool is_surveyed;

    /* Set by plan. */
    size_t scratch_bytes;
    int64_t extent;      /* units of work that fill disjoint parts of the outputs; default 1 */
    double cost_ns;      /* rough time for all units on one core; decides whether to split */
    int32_t patch_count; /* above 0: the sample becomes this many, each planned with its `patch` */

    /* Set by the worker. */
    void *scratch;      /* aligned to 64 bytes */
    int64_t begin, end; /* the units that this run does; other workers may do the rest */
    int32_t patch;
};

/* Declares output `index`, C-contiguous, with input 0's affine and label mark. Plan may then change
 * those, or reorder the strides as long as they stay positive and leave no gap. */
CORELANE_API corelane_status corelane_call_output(corelane_call *call, int index,
                                                  corelane_dtype dtype, int ndim,
                                                  const int64_t *shape, corelane_error *err);

/* Declares output 0 to be input 0 itself, starting `offset_bytes` further on, so nothing runs.
 * Plan may then change the returned shape, strides and affine to describe a part of the input. */
CORELANE_API corelane_view *corelane_call_alias(corelane_call *call, int64_t offset_bytes);

/* The next draw, in [0, 1). The stream restarts for every plan, survey and run. */
CORELANE_API double corelane_call_uniform(corelane_call *call);

/* ---- A plug-in ---- */

typedef struct corelane_plugin {
    uint32_t version;
    const corelane_op *const *ops; /* ends with NULL */
} corelane_plugin;

CORELANE_API extern const corelane_plugin corelane_plugin_entry;

#define CORELANE_PLUGIN(...)                                                                       \
    static const corelane_op *const corelane_plugin_ops[] = {__VA_ARGS__, NULL};                   \
    const corelane_plugin corelane_plugin_entry = {CORELANE_PLUGIN_VERSION, corelane_plugin_ops}

#ifdef __cplusplus
}
#endif
#endif
