/* What every version of the plug-in interface shares: parameters, threads and failures. Include
 * corelane_plugin.h. */
#ifndef CORELANE_PLUGIN_BASE_H
#define CORELANE_PLUGIN_BASE_H

#include "corelane_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CORELANE_MAX_PORTS 8 /* inputs of an operation, and outputs */
#define CORELANE_MAX_ARGS 32 /* parameters of an operation */

/* Which keys of a sample a step acts on, unless `keys` names them. SPATIAL, INTENSITY and LABELS
 * steps are "steps on keys". They have one input and one output, and are called once for each key
 * with the same random draws. */
typedef enum corelane_op_kind {
    CORELANE_OP_OPERANDS = 1,  /* those that `inputs` names; it writes the key `output` */
    CORELANE_OP_SPATIAL = 2,   /* the images and labels that have spatial axes */
    CORELANE_OP_INTENSITY = 3, /* the images */
    CORELANE_OP_LABELS = 4,    /* the labels, or a sample's only key */
    CORELANE_OP_SAMPLE = 5     /* none: it chooses among the sample's keys, or among other steps */
} corelane_op_kind;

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
    CORELANE_ARG_NESTED = 10,  /* one number, or `count` `items` that are each like NUMBERS */
    CORELANE_ARG_TEXTS = 11,   /* one or a list: `count` `items` that each have a `text` */
    CORELANE_ARG_STEPS = 12    /* `count` steps, each of which may be a list of steps */
} corelane_arg_type;

enum {
    CORELANE_ARG_BARE = 1 << 0,      /* takes the value in `- operation: value` */
    CORELANE_ARG_PER_KEY = 1 << 1,   /* a list pairs with `keys`; for numbers, a list of lists */
    CORELANE_ARG_RANGE = 1 << 2,     /* every number lies in [min, max] */
    CORELANE_ARG_POSITIVE = 1 << 3,  /* every number is finite and above 0 */
    CORELANE_ARG_ANY_FLOAT = 1 << 4, /* NaN and infinity are allowed */
    CORELANE_ARG_MAY_BE_MISSING = 1 << 5, /* a KEY that counts as unset if the sample lacks it */
    CORELANE_ARG_MAY_BE_INPUT = 1 << 6,   /* a DTYPE for which `input` means input 0's type */
    CORELANE_ARG_ATTACHED = 1 << 7,       /* the operation's attachment depends on it */
    /* A KEY that may hold what corelane_tensor_way_back gave. `tensor` then describes that tensor,
     * and only plan may look at it. */
    CORELANE_ARG_WAY_BACK = 1 << 8,
    /* A KEY for which nested lists of numbers may stand. `tensor` is then those, as float64. */
    CORELANE_ARG_MAY_BE_ARRAY = 1 << 9,

    CORELANE_ARG_FLAGS_END_ /* private; it follows the highest flag */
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

typedef struct corelane_arg {
    bool is_set;   /* false for an optional parameter that is absent or null */
    bool is_given; /* written by the user rather than a default */
    bool is_aimed; /* given for this very key: paired with it, or no other sort of key is chosen */
    bool is_list;
    bool flag;
    int64_t integer;
    double number; /* also the first of `numbers` */
    const char *text;
    size_t count; /* a list of numbers is never empty */
    const double *numbers;
    const struct corelane_arg *const *items;
    const corelane_view *tensor; /* has data only where the inputs have */
} corelane_arg;

typedef struct corelane_threads corelane_threads;

/* Calls task(context, index, thread) for each index below `count` and returns when all are done.
 * `thread` is below corelane_threads_count. NULL `threads` runs inline. Tasks do not nest. */
typedef void corelane_task_fn(void *context, int64_t index, int thread);
CORELANE_API void corelane_parallel(corelane_threads *threads, int64_t count,
                                    corelane_task_fn *task, void *context);
CORELANE_API int corelane_threads_count(const corelane_threads *threads);

/* Fills `err` and returns `status`. The worker adds the step, the key and the file. */
CORELANE_API corelane_status corelane_fail(corelane_error *err, corelane_status status,
                                           const char *message);

#ifdef __cplusplus
}
#endif
#endif
