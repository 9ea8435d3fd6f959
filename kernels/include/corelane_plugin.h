/* The interface of an operation, built in or in a plug-in.
 *
 * An operation is data (corelane_op) and up to four functions. `plan` sees types and shapes, and
 * says what the outputs are and how much scratch it needs. `run` then computes. Both may be called
 * more than once and in different processes, so they depend on nothing but the call. `run` never
 * writes to an input and starts no thread of its own.
 *
 * A plug-in is a shared object that uses CORELANE_PLUGIN once. It links to nothing of ours: the
 * worker that loads it provides the functions below.
 */
#ifndef CORELANE_PLUGIN_H
#define CORELANE_PLUGIN_H

#include "corelane_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CORELANE_PLUGIN_VERSION 1
#define CORELANE_MAX_PORTS 8 /* inputs of an operation, and outputs */
#define CORELANE_MAX_ARGS 32 /* parameters of an operation */
#define CORELANE_STATE_BYTES 8192

/* ---- Describing an operation ---- */

/* Which keys of a sample a step acts on, unless `keys` names them. Every kind but the first has
 * one input and one output, and is called once for each key with the same random draws. */
typedef enum corelane_op_kind {
    CORELANE_OP_OPERANDS = 1,  /* those that `inputs` names; it writes the key `output` */
    CORELANE_OP_SPATIAL = 2,   /* all that have spatial axes, which must agree in length */
    CORELANE_OP_INTENSITY = 3, /* all that are not labels or plain numbers */
    CORELANE_OP_LABELS = 4     /* the labels, or a sample's only key */
} corelane_op_kind;

enum {
    CORELANE_OP_RANDOM = 1 << 0,     /* draws random numbers, so its result is never cached */
    CORELANE_OP_CONTIGUOUS = 1 << 1, /* wants its inputs C-contiguous, copied if need be */
    CORELANE_OP_LAZY = 1 << 2,       /* often gives an alias. Its plan may be shown the strides of
                                        an earlier type, and is then called again before a run. */
    CORELANE_OP_ANY_SHAPES = 1 << 3  /* a spatial step whose keys may differ in shape */
};

typedef enum corelane_arg_type {
    CORELANE_ARG_BOOL = 1,     /* `flag` */
    CORELANE_ARG_INTEGER = 2,  /* `integer` */
    CORELANE_ARG_NUMBER = 3,   /* `number` */
    CORELANE_ARG_TEXT = 4,     /* `text` */
    CORELANE_ARG_CHOICE = 5,   /* `integer` is the place in `choices`, `text` the word */
    CORELANE_ARG_DTYPE = 6,    /* `integer` is a corelane_dtype */
    CORELANE_ARG_KEY = 7,      /* `text` names another key of the sample, and `tensor` is it */
    CORELANE_ARG_INTEGERS = 8, /* one or a list: `count` whole `numbers` */
    CORELANE_ARG_NUMBERS = 9,  /* one or a list: `count` `numbers` */
    CORELANE_ARG_NESTED = 10   /* one number, or `count` `items` that are each like NUMBERS */
} corelane_arg_type;

enum {
    CORELANE_ARG_BARE = 1 << 0,     /* takes the value in `- operation: value` */
    CORELANE_ARG_PER_KEY = 1 << 1,  /* a single-valued type for which a list pairs with `keys` */
    CORELANE_ARG_RANGE = 1 << 2,    /* every number lies in [min, max] */
    CORELANE_ARG_POSITIVE = 1 << 3, /* every number is finite and above 0 */
    CORELANE_ARG_ANY_FLOAT = 1 << 4 /* NaN and infinity are allowed */
};

typedef struct corelane_arg_info {
    const char *name;
    corelane_arg_type type;
    const char *fallback; /* the default as JSON; "null" if optional; NULL if required */
    const char *help;
    const char *choices; /* words separated by '|' */
    uint32_t flags;
    double min, max;
} corelane_arg_info;

typedef struct corelane_port {
    const char *name;
    const char *help;
    bool is_optional; /* an output made only when a parameter of its name asks for it */
} corelane_port;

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

typedef struct corelane_arg {
    bool is_set;   /* false for an optional parameter that is absent or null */
    bool is_given; /* written by the user rather than a default */
    bool is_aimed; /* given for this very key: paired with it, or no other sort of key is chosen */
    bool is_list;
    bool flag;
    int64_t integer;
    double number; /* also the first of `numbers` */
    const char *text;
    size_t count;
    const double *numbers;
    const struct corelane_arg *const *items;
    const corelane_view *tensor; /* has data during survey and run */
} corelane_arg;

typedef struct corelane_threads corelane_threads;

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

/* Calls task(context, index, thread) for each index below `count` and returns when all are done.
 * `thread` is below corelane_threads_count. NULL `threads` runs inline. Tasks do not nest. */
typedef void corelane_task_fn(void *context, int64_t index, int thread);
CORELANE_API void corelane_parallel(corelane_threads *threads, int64_t count,
                                    corelane_task_fn *task, void *context);
CORELANE_API int corelane_threads_count(const corelane_threads *threads);

/* Fills `err` and returns `status`. The worker adds the step, the key and the file. */
CORELANE_API corelane_status corelane_fail(corelane_error *err, corelane_status status,
                                           const char *message);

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
