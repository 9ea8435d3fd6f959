/* The interface of an operation, built in or in a plug-in: version 2.
 *
 * An operation is data (corelane_operation) and a `plan` function. Plan sees types and shapes but
 * no data, and says what the step is by calling one of these:
 *
 *   corelane_step_map      where each output element lies in the input: a crop, a turn, a zoom
 *   corelane_step_stage    a function of each element alone
 *   corelane_step_stencil  a function of each element's neighbours, or of all its channels
 *   corelane_step_where    each element from one of two inputs
 *   corelane_step_join     its inputs, end to end; corelane_step_stack joins along a new axis
 *   corelane_step_whole    anything else
 *   corelane_step_survey   "measure this first, and then plan me again"
 *   corelane_step_patches  "make this many samples, and plan me again for each"
 *   corelane_step_save     "write this to a file, and leave the key as it was"
 *
 * A SAMPLE step calls corelane_step_keep_keys or corelane_step_run_steps instead. If plan calls
 * none, the input stays as it is. A call that fails gives no result. The calls copy all that they
 * are given except a `context`, which must outlive the plan; see corelane_step_memory.
 *
 * The worker computes only the parts of each result that later steps need, a tile at a time. So it
 * may call each of an operation's functions many times and in different processes, and they must
 * depend on nothing but their arguments. They never write to an input, and start no thread of their
 * own. A part of a result must have the same bytes however it is cut.
 *
 * Each struct in this file but corelane_box starts with its own size, and ends with no padding.
 * Later releases only add flags, and members for which zero means the default. A worker refuses
 * those that it does not know, if they are set. To run on an earlier release, check `size` before
 * reading a later member of the worker's structs.
 *
 * A plug-in is a shared object that uses CORELANE_OPERATIONS once. It links to nothing of ours: the
 * worker that loads it provides the functions below.
 */
#ifndef CORELANE_PLUGIN_H
#define CORELANE_PLUGIN_H

#include "corelane_plugin_v1.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CORELANE_OPERATIONS_VERSION 2

/* The indices [begin, end) on each axis. */
typedef struct corelane_box {
    int64_t begin[CORELANE_MAX_DIMS], end[CORELANE_MAX_DIMS];
} corelane_box;

/* What a map finds beyond the ends of a b c. */
typedef enum corelane_edge {
    CORELANE_EDGE_CONSTANT = 0,  /* 0 0 | a b c */
    CORELANE_EDGE_REPLICATE = 1, /* a a | a b c */
    CORELANE_EDGE_SYMMETRIC = 2, /* b a | a b c */
    CORELANE_EDGE_REFLECT = 3,   /* c b | a b c */
    /* Under a filter, these five need a stretch. The last four pad one axis after another, each
     * line with a statistic of its own values. */
    CORELANE_EDGE_WRAP = 4, /* b c | a b c */
    CORELANE_EDGE_MEAN = 5,
    CORELANE_EDGE_MEDIAN = 6,
    CORELANE_EDGE_MINIMUM = 7,
    CORELANE_EDGE_MAXIMUM = 8,
    /* A position beyond the centre of a or c gives 0, and any other is sampled as under REFLECT.
     * It needs a filter and no stretch. */
    CORELANE_EDGE_CUT = 9
} corelane_edge;

/* ---- Planning ---- */

/* One step of a pipeline, on one key or on its operands. The worker owns it. */
typedef struct corelane_step {
    size_t size;
    const corelane_arg *const *args; /* in the order of `params` */
    /* With no data, and ending with NULL. The strides give the order of the axes in memory. */
    const corelane_view *const *inputs;
    /* The operation's `state_bytes`, zero at first. It lasts through the plans for one key, or for
     * a spatial step through those for all its keys and patches. */
    void *state;
    int32_t thread_count;
    int32_t patch; /* among those that this step cuts; -1 until it has */
    int32_t round; /* how many results it has given for this key already */
    /* A survey was left out, as in a dry run. Plan gives a result with a shape that is large enough
     * whatever the data, and nothing of it is run. */
    bool is_estimate;
    /* An earlier step gave an estimate, so the inputs' shapes may be upper bounds. */
    bool inputs_are_estimates;
    /* The only member that plan sets. The step is then planned again, in a next round that has this
     * result as its only input. There are at most 64 rounds, and a SAMPLE step has one. */
    bool continues;
    const corelane_view *previous_input; /* input 0 of the round before, or NULL */
    /* The key that a step on keys is planned for, or all those that a SAMPLE step chooses among.
     * The list ends with NULL. */
    const char *const *keys;
} corelane_step;

typedef corelane_status corelane_plan_fn(corelane_step *step, corelane_error *err);

typedef enum corelane_kind {
    CORELANE_KIND_IMAGE = 1,
    CORELANE_KIND_LABEL = 2,  /* categories, which are never blended */
    CORELANE_KIND_POINTS = 3, /* (N, 2 or 3) indices of an image */
    CORELANE_KIND_BOXES = 4,  /* (N, 4 or 6): the low edges in an image, and then the high ones */
    CORELANE_KIND_PLAIN = 5   /* left alone by a step that does not name it */
} corelane_kind;

/* What is known of a value besides its view. */
typedef struct corelane_value {
    size_t size;
    corelane_kind kind;
    double millimetres; /* in one unit of its affine; 0 if its file did not say */

    /* The rest is the way back to `original`, which is the grid that the value had at first. */
    const corelane_view *original;
    const char *path; /* of the file that `original` came from, or NULL */
    /* A spatial step has acted on it, or an earlier job read it from a file. If not, `original` is
     * only how this value was handed in, and steps that we never saw may have made it. */
    bool has_record;
    const char *lost_at; /* the operation that changed the grid without a map, or NULL */
    /* The product of the maps so far. It takes an index on the first three spatial axes to a
     * position in `original`. */
    double to_original[3][4];
    corelane_box valid;   /* the part of the value that is not padding */
    corelane_box covered; /* the part of `original` that no step has cut away */
    /* `filled` is `covered`, and what warps have cut away since the last crop. The way back fills
     * that by `fill`, the edge of the last warp. Under a constant edge, `filled` is `covered`. */
    corelane_edge fill;
    corelane_box filled;
} corelane_value;

/* Describes one of the step's inputs, its `previous_input`, or the `tensor` of one of its
 * parameters. Gives NULL for any other view, even a copy of those. */
CORELANE_API const corelane_value *corelane_step_value(const corelane_step *step,
                                                       const corelane_view *view);

/* Zeroed memory that lasts as long as the step's results, for their `context` or a small table.
 * It is aligned as malloc's is. NULL if there is none. The memory budget does not count it. */
CORELANE_API void *corelane_step_memory(corelane_step *step, size_t bytes);

/* The next draw: a number in [0, 1), a whole number in [0, count), or a key for a counter-based
 * generator. `count` must be above 0. The stream restarts for every call of `plan` and `finish`. */
CORELANE_API double corelane_step_uniform(corelane_step *step);
CORELANE_API int64_t corelane_step_below(corelane_step *step, int64_t count);
CORELANE_API uint64_t corelane_step_bits(corelane_step *step);

/* Tells the user of something doubtful. The worker adds the file, the step and the key. Each call
 * of `plan` or `finish` can give one warning. */
CORELANE_API void corelane_step_warn(corelane_step *step, const char *text);

/* Adds a plain int64 vector to the sample, such as where a crop was made. A step can add 8. Only
 * its last call of `plan` counts, so add them in every call. */
CORELANE_API corelane_status corelane_step_add_integers(corelane_step *step, const char *key,
                                                        const int64_t *numbers, int count,
                                                        corelane_error *err);

/* For a step on keys: this round's result goes under a new key, and input 0 stays as it is. */
CORELANE_API corelane_status corelane_step_put(corelane_step *step, const char *key,
                                               corelane_error *err);

/* For a SAMPLE step: leaves the sample with only the keys that have these places in `keys`. */
CORELANE_API corelane_status corelane_step_keep_keys(corelane_step *step, const int32_t *places,
                                                     int32_t count, corelane_error *err);

/* For a SAMPLE step: runs the steps that have these places in the operation's STEPS parameter, in
 * this order. A step draws anew each time that it is listed. */
CORELANE_API corelane_status corelane_step_run_steps(corelane_step *step, const int32_t *places,
                                                     int32_t count, corelane_error *err);

/* ---- Maps ---- */

typedef enum corelane_filter {
    CORELANE_FILTER_NONE = 0,    /* every position is a whole index, so elements are only moved */
    CORELANE_FILTER_NEAREST = 1, /* a half goes up; under a stretch, PyTorch's `nearest` */
    CORELANE_FILTER_NEAREST_EXACT = 2,
    CORELANE_FILTER_LINEAR = 3,
    CORELANE_FILTER_CUBIC = 4,
    CORELANE_FILTER_AREA = 5, /* only under a stretch */
    /* The B-spline of this order that passes through the elements; never under a stretch. */
    CORELANE_FILTER_SPLINE2 = 6,
    CORELANE_FILTER_SPLINE3 = 7,
    CORELANE_FILTER_SPLINE4 = 8,
    CORELANE_FILTER_SPLINE5 = 9,
    /* The value that has the most linear weight, for labels; never under a stretch. */
    CORELANE_FILTER_VOTE = 10,
    CORELANE_FILTER_STEEP_CUBIC = 11, /* that of Pillow's warps; never under a stretch */
    /* Only under a stretch with CORELANE_ROUNDING_PILLOW. */
    CORELANE_FILTER_BOX = 12,
    CORELANE_FILTER_HAMMING = 13,
    CORELANE_FILTER_LANCZOS = 14
} corelane_filter;

/* How a stretch of a (C, H, W) picture from uint8 to uint8 rounds. The last two work in fixed
 * point, along the rows first, and round to bytes between the passes. They take no area filter.
 * Under Pillow's, nearest-exact is its nearest pixel. */
typedef enum corelane_rounding {
    CORELANE_ROUNDING_ONCE = 0,
    CORELANE_ROUNDING_TORCH = 1,
    CORELANE_ROUNDING_PILLOW = 2
} corelane_rounding;

/* Writes the displacements of a box of a map's output. `out` is float32, and its channel i is for
 * spatial axis i. Its elements are adjacent along one axis, and its strides give the axes the same
 * order in every call. Several threads call this at once, each with scratch of its own. */
typedef void corelane_displace_fn(const void *context, const corelane_box *box,
                                  const corelane_view *out, void *scratch);

/* Output index j lies at input position matrix * j + offset. Axes count from 0 at the channels. The
 * affine, points, boxes and the way back all follow from that. With a filter there are one to three
 * spatial axes, and the channels stay as they are. A label that is blended becomes an image. */
typedef struct corelane_map {
    size_t size;
    corelane_dtype dtype; /* of the output; a blend is rounded to it */
    int32_t ndim;
    int64_t shape[CORELANE_MAX_DIMS];
    double matrix[CORELANE_MAX_DIMS][CORELANE_MAX_DIMS]; /* [input axis][output axis] */
    double offset[CORELANE_MAX_DIMS];

    corelane_filter filter;
    corelane_edge edge;
    double edge_value;   /* of CORELANE_EDGE_CONSTANT; 0 under a filter */
    corelane_box window; /* the part of the input that is read, and that the edge surrounds */

    /* A stretch, which needs a filter. corelane_map_stretch sets the first two. Elements are then
     * picked as PyTorch's interpolate picks them, which is not always at the matrix's positions.
     * Without a stretch, all of this group must be zero. */
    int64_t stretched[CORELANE_MAX_DIMS], shifts[CORELANE_MAX_DIMS];
    double sigmas[CORELANE_MAX_DIMS]; /* of a Gaussian blur that comes first */
    corelane_rounding rounding;
    bool align_corners;
    bool antialias; /* widens the filter by the shrink factor */
    /* With the area filter: the values need only be near the filter's. A JPEG that is shrunk by 2,
     * 4 or 8, from a window that starts on a multiple of that, is then decoded at that size. */
    bool is_draft;

    /* Optional. The output takes this view's affine, which the map was derived from. */
    const corelane_view *grid;
    /* Optional. The output lies on this view's `original`, and takes its affine and header. */
    const corelane_view *back_to;
    bool is_origin;  /* the way back ends at the output, whatever came before */
    bool has_affine; /* the output takes `affine`, and not the one that follows from the matrix */
    double affine[4][4];

    /* Optional, with a filter and no stretch. Index j then lies at matrix * (j + d) + offset, where
     * d is its displacement. Points and boxes cannot follow such a map, and it has no way back. */
    corelane_displace_fn *displace;
    const void *context;
    double max_displacements[CORELANE_MAX_DIMS]; /* along each axis; a larger one is cut to this */
    size_t scratch_bytes;                        /* for any box */
    double cost_ns;                              /* of displacing one element */
} corelane_map;

/* Sets `map`, which has `size` bytes, to leave input 0 as it is. */
CORELANE_API void corelane_map_init(corelane_map *map, size_t size, const corelane_step *step);

/* Each changes a map as if one more step followed it. A crop may reach beyond the edges. These and
 * the next abort the worker if the map has no such axis, or no room for another. */
CORELANE_API void corelane_map_crop(corelane_map *map, int axis, int64_t start, int64_t length);
CORELANE_API void corelane_map_flip(corelane_map *map, int axis);
CORELANE_API void corelane_map_swap(corelane_map *map, int first, int second);
CORELANE_API void corelane_map_add_axis(corelane_map *map, int axis);

/* Stretches the window along `axis` to `stretched` elements, and keeps `length` of them from
 * `shift` on. The matrix follows the window and `align_corners` as they are now. Call it for every
 * spatial axis, and then change the geometry no further. */
CORELANE_API void corelane_map_stretch(corelane_map *map, int axis, int64_t stretched,
                                       int64_t shift, int64_t length);

CORELANE_API corelane_status corelane_step_map(corelane_step *step, const corelane_map *map,
                                               corelane_error *err);

/* ---- Stages ---- */

/* Computes `count` adjacent elements of the working type. `out` may be `x` or `y`. This and the
 * next are called from several threads at once. */
typedef void corelane_row_fn(const double *constants, const void *x, const void *y, void *out,
                             int64_t count);

/* Writes a number for each of the elements whose places in C order are first, first + step, ... */
typedef void corelane_field_fn(const double *constants, int64_t first, int64_t step, float *out,
                               int64_t count);

/* x is input 0. Stages that follow each other, or a map, share one pass over memory. */
typedef struct corelane_stage {
    size_t size;
    corelane_dtype dtype; /* of the output */
    /* x and y are cast to this, and the result from it. The default is `dtype`. */
    corelane_dtype working_dtype;
    corelane_row_fn *row;    /* NULL only casts */
    const double *constants; /* copied */
    int64_t constant_count;
    int32_t constants_per_channel; /* above 0: each index of axis 0 has its own run of this many */
    corelane_kind kind;            /* of the output, image or label; default: input 0's */
    /* y comes from at most one of these two, and else it is x. The operand is a view that
     * corelane_step_value describes, such as input 1. It and x broadcast, and it does not go with
     * `constants_per_channel`. */
    const corelane_view *operand;
    corelane_field_fn *field;
    double cost_ns; /* for each element, beyond that of moving it */
    /* Optional. The same as `row` for whole aligned cache lines, written past the caches. */
    corelane_row_fn *streamed_row;
} corelane_stage;

CORELANE_API corelane_status corelane_step_stage(corelane_step *step, const corelane_stage *stage,
                                                 corelane_error *err);

/* Input 1 where input 0 is not zero, and else input 2, cast to `dtype`. The three broadcast. This
 * shares a pass over memory as a stage does. */
CORELANE_API corelane_status corelane_step_where(corelane_step *step, corelane_dtype dtype,
                                                 corelane_error *err);

/* ---- Joins ---- */

/* The inputs, cast to `dtype`, lie end to end along `axis`. Their other lengths must agree. */
CORELANE_API corelane_status corelane_step_join(corelane_step *step, int axis, corelane_dtype dtype,
                                                corelane_error *err);

/* The same along a new axis, which is `axis` of the result. The inputs have one shape. */
CORELANE_API corelane_status corelane_step_stack(corelane_step *step, int axis,
                                                 corelane_dtype dtype, corelane_error *err);

/* ---- Work on regions ---- */

/* What a function that computes is given. The worker owns it. */
typedef struct corelane_work {
    size_t size;
    const void *context;
    const corelane_arg *const *args;
    /* Each is the part of an input that its box names, at any strides. The list ends with NULL. */
    const corelane_view *const *inputs;
    const corelane_box *const *input_boxes;
    /* Likewise, all with one box. An optional output that nobody asked for is NULL. */
    const corelane_view *const *outputs;
    const corelane_box *box;
    corelane_threads *threads;
    void *scratch;      /* aligned to 64 bytes */
    int64_t begin, end; /* the units of a whole step to do; other workers may do the rest */
    int32_t phase;      /* of a whole step, from 0 */
    void *shared;       /* its `shared_bytes`, aligned to 64; NULL if it has none */
} corelane_work;

typedef corelane_status corelane_work_fn(const corelane_work *work, corelane_error *err);

/* The output has input 0's spatial shape. To give a box of it, `run` gets that box of each input,
 * grown by the halo as far as the input reaches. Each channel of the output is gapless, with its
 * axes in the order that input 0 had when it was planned. A parameter's tensor has no data here. */
typedef struct corelane_stencil {
    size_t size;
    corelane_dtype dtype;
    int64_t channels; /* above 0: the output has this many, and `run` gets all of the input's */
    int64_t halo[CORELANE_MAX_DIMS];
    corelane_kind kind; /* of the output, image or label; default: input 0's */
    corelane_work_fn *run;
    const void *context;
    double cost_ns; /* for each element of the output, on one core */
    /* Optional. The views in `work` have no data. */
    size_t (*scratch_bytes)(const corelane_work *work);
} corelane_stencil;

CORELANE_API corelane_status corelane_step_stencil(corelane_step *step,
                                                   const corelane_stencil *stencil,
                                                   corelane_error *err);

/* `run` gets all of each input, with the strides that plan saw, and so do its parameters' tensors.
 * They must fit in memory.
 *
 * Work whose later parts need the earlier ones, such as a factorisation, has phases. All units of
 * one phase are done before any of the next. `run` may be called many times in a phase, in any of
 * the workers, so only the outputs and `shared` last from one call to another. Units are dealt out
 * in order, and the first one alone, so put the longest there. */
typedef struct corelane_whole {
    size_t size;
    corelane_work_fn *run;
    const void *context;
    size_t scratch_bytes;
    int64_t extent; /* units of work that fill disjoint parts of the outputs; default 1 */
    double cost_ns; /* rough time for all units on one core; decides whether to split */
    /* It runs even if nothing asks for its outputs, as a step that checks or writes must. */
    bool always_runs;
    /* Surveys have told it all that it needs. `run` gets no input, so none has to fit in memory. */
    bool reads_no_input;
    /* Neither `extent` nor any of these three may depend on the step's `thread_count`. */
    int32_t phase_count; /* default 1 */
    /* Optional. The number of units in a phase, in place of `extent`. */
    int64_t (*phase_extent)(const void *context, int32_t phase);
    /* Memory that all calls of `run` see, undefined at first. Its address differs between workers,
     * so keep no pointers in it. */
    size_t shared_bytes;
} corelane_whole;

/* Declares an output of a whole step: C-contiguous, with input 0's affine and label mark. Plan may
 * then change those in `*view`, or reorder the strides as long as they stay positive and leave no
 * gap. `*view` is NULL for an optional output that nobody asked for. `view` itself may be NULL. */
CORELANE_API corelane_status corelane_step_output(corelane_step *step, int index,
                                                  corelane_dtype dtype, int ndim,
                                                  const int64_t *shape, corelane_view **view,
                                                  corelane_error *err);

/* Call it once the outputs are declared. */
CORELANE_API corelane_status corelane_step_whole(corelane_step *step, const corelane_whole *whole,
                                                 corelane_error *err);

/* ---- Surveys and patches ---- */

enum {
    CORELANE_SURVEY_ALL_CHANNELS = 1 << 0, /* each block has all the channels of each input */
    /* Merging is exact, as for counts. `partial` is then given the same memory for many blocks. */
    CORELANE_SURVEY_ANY_ORDER = 1 << 1,
    /* The box is one block, which must fit in memory. `partial` then has the worker's threads. */
    CORELANE_SURVEY_ONE_BLOCK = 1 << 2,
    CORELANE_SURVEY_SETS_SHAPE = 1 << 3, /* the step's output has no exact shape without it */
    CORELANE_SURVEY_ATTACHED = 1 << 4,   /* it is the one that the operation's `attach` declares */

    CORELANE_SURVEY_FLAGS_END_ /* private; it follows the highest flag */
};

/* Measures values that need not fit in memory. They are cut into blocks by their shape alone.
 * `partial` measures one block into zeroed memory, `merge` adds those to a zeroed total in a fixed
 * order, and `finish` keeps what it needs of the total in the step's state. Several threads may
 * call `partial` at once, each with memory of its own. */
typedef struct corelane_survey {
    size_t size;
    /* The step's inputs or its parameters' tensors, of one spatial shape; the rest NULL. */
    const corelane_view *inputs[CORELANE_MAX_PORTS];
    const corelane_box *box; /* the part to measure; NULL for all */
    uint32_t flags;
    size_t total_bytes; /* of a partial result, and of the total */
    const void *context;
    corelane_status (*partial)(const corelane_work *block, void *partial, corelane_error *err);
    void (*merge)(const void *context, void *total, const void *partial); /* NULL for ONE_BLOCK */
    corelane_status (*finish)(corelane_step *step, const void *total, corelane_error *err);
} corelane_survey;

CORELANE_API corelane_status corelane_step_survey(corelane_step *step,
                                                  const corelane_survey *survey,
                                                  corelane_error *err);

/* For a spatial step. Each patch then goes through the later steps with draws of its own. If
 * the sample is itself a patch, all such patches must give the same count. A sample can become at
 * most 1024 patches in all. */
CORELANE_API corelane_status corelane_step_patches(corelane_step *step, int32_t count,
                                                   corelane_error *err);

/* For a step on keys. Input 0, as its earlier rounds have left it, goes to the file at this
 * absolute path when the job's outputs are written. A patch has its number added to the name. The
 * key itself stays as it was before the step. */
CORELANE_API corelane_status corelane_step_save(corelane_step *step, const char *path,
                                                corelane_error *err);

/* ---- Describing an operation ---- */

/* By default, the keys of a spatial step may lie on different grids, but a label must share one
 * with an image. */
enum {
    CORELANE_OPERATION_RANDOM = 1 << 0, /* draws random numbers, so its result is never cached */
    CORELANE_OPERATION_CONTIGUOUS = 1 << 1, /* a whole step that wants its inputs C-contiguous */
    CORELANE_OPERATION_ONE_GRID = 1 << 2,   /* all its keys must share a grid */
    CORELANE_OPERATION_ANY_GRID = 1 << 3,   /* not even a label need share one */
    CORELANE_OPERATION_SURVEYS = 1 << 4,    /* may ask for a survey */
    CORELANE_OPERATION_NEVER_LAZY = 1 << 5, /* its resampling never merges with another step's */
    /* Its one input port takes any number of keys. Only a join can read more than
     * CORELANE_MAX_PORTS of them. */
    CORELANE_OPERATION_MANY_INPUTS = 1 << 6,
    /* Its inputs are cast first: to float32 if they are all that or float16, and else to float64.
     */
    CORELANE_OPERATION_FLOATS = 1 << 7,

    CORELANE_OPERATION_FLAGS_END_ /* private; it follows the highest flag */
};

typedef struct corelane_operation {
    size_t size;
    const char *name; /* "vendor.op" in a plug-in */
    const char *help;
    corelane_op_kind kind;
    uint32_t flags;
    /* Each list ends with an entry whose name is NULL. Only OPERANDS operations list ports. */
    const corelane_port *inputs;
    const corelane_port *outputs;
    const corelane_arg_info *params;
    size_t state_bytes;
    /* Optional. Rejects parameters that do not go together. It sees `args` and no tensor. */
    corelane_plan_fn *check;
    corelane_plan_fn *plan;
    /* Optional. Declares a survey that draws nothing, such as an index of the foreground. A cache
     * that ends before this step keeps its total, of at most 64 KiB, beside the sample. `plan` gets
     * that for free when it declares the same survey with CORELANE_SURVEY_ATTACHED. Mark the
     * parameters that it depends on with CORELANE_ARG_ATTACHED. */
    corelane_plan_fn *attach;
} corelane_operation;

typedef struct corelane_operations {
    size_t size;
    uint32_t version;
    const corelane_operation *const *list; /* ends with NULL */
} corelane_operations;

CORELANE_API extern const corelane_operations corelane_operations_entry;

#define CORELANE_OPERATIONS(...)                                                                   \
    static const corelane_operation *const corelane_operation_list[] = {__VA_ARGS__, NULL};        \
    const corelane_operations corelane_operations_entry = {                                        \
        sizeof(corelane_operations), CORELANE_OPERATIONS_VERSION, corelane_operation_list}

#ifdef __cplusplus
}
#endif
#endif
