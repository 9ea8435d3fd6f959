/* The output side of resampling and warping: its layout, its division among threads, and the way
 * that finished rows reach memory. Axes are called Z, Y and X from the slowest to the fastest. */
#pragma once

#include "kernels/box.h"
#include "kernels/carve.h"
#include "kernels/pointwise/pass.h"
#include "kernels/spatial/input.h"
#include "kernels/spatial/rows.h"

#define ROW_WRITER_MAX_COPIES 4
enum { Z, Y, X };

/* How a whole output is computed, whichever box of it is asked for. */
struct row_order {
    int axes[SPATIAL_MAX_AXES];      /* which spatial axis Z, Y and X are; -1 for none */
    corelane_dtype row_dtype, dtype; /* as computed, and as planned for the output */
    bool is_exact;                   /* values are moved, not blended */
};

/* Describes the output, with spatial `shape`, in `out`. Spatial axis i is laid out as axis
 * sources[i] of the input is, and the channels lie one after another. */
corelane_status row_order_plan(struct row_order *order, const corelane_view *in,
                               const int64_t *shape, const int *sources, corelane_dtype dtype,
                               bool blends, corelane_view *out, corelane_error *err);

/* The computing of one box. The views hold just their boxes, and have no data until it runs. */
struct spatial_task {
    const corelane_view *in, *out;
    const corelane_box *in_box, *box;
    const struct pass *epilogue; /* suits rows, and is applied to each; `out` has its last type */
    corelane_threads *threads;
    void *scratch;
};

/* A box's indices along Z, Y or X. */
static inline struct interval box_interval(const corelane_box *box, int spatial_axis) {
    return spatial_axis < 0
               ? (struct interval){0, 1}
               : (struct interval){box->begin[spatial_axis + 1], box->end[spatial_axis + 1]};
}

/* How one task's rows are written. */
struct row_plan {
    struct row_order order;
    int64_t first[SPATIAL_MAX_AXES], shape[SPATIAL_MAX_AXES]; /* of the box, along Z, Y and X */
    int64_t chunk_rows;                                       /* the most rows to put at once */
    int64_t tile_rows;                                        /* of a reversal; 0 for none */
};

/* Returns false if rows cannot be written to the task's output. They can if each plane of it is
 * gapless. They also can, through a reversal, if it is large and its axes lie the other way round.
 * Its slabs then span all planes, and have at least `least_rows` rows; 0 rules that out. */
bool row_plan_init(struct row_plan *plan, const struct row_order *order,
                   const struct spatial_task *task, int64_t least_rows);

/* Scratch for one thread's writer, a multiple of LINE_BYTES. */
size_t row_writer_bytes(const struct row_plan *plan);

/* The rows [y_begin, y_end) of the planes [z_begin, z_end) of one channel, counted in the box. */
struct slab {
    int64_t channel, z_begin, z_end, y_begin, y_end;
};

struct row_writer {
    struct stream streams[ROW_WRITER_MAX_COPIES]; /* where each copy's next row belongs */
    int copies;
    const struct mix_kernels *kernels;
    const struct row_plan *plan;
    const struct pass *epilogue;
    char *origin; /* row `first_row` of plane 0 */
    int64_t first_row;
    int64_t z_stride, row_bytes;
    bool is_streamed;
    bool is_final; /* rows need no conversion and no epilogue */
    char *buffers[3];
};

typedef void slab_fn(const void *context, const struct slab *slab, struct row_writer *writer,
                     char *scratch);

struct slab_work {
    slab_fn *function;
    const void *context;
    double cost_ns;
    /* `thread_bytes` for each thread: first the writer's, then the part that `function` is given.
     */
    char *scratch;
    size_t thread_bytes;
};

/* Calls the function on the task's threads until its box is covered. */
void row_writers_run(const struct row_plan *plan, const struct spatial_task *task,
                     const struct slab_work *work);

/* Starts at row y of plane z. The same rows go to `copies` planes from that one on. */
void row_writer_open(struct row_writer *writer, int64_t z, int copies, int64_t y);

/* The best place to compute the next rows, without gaps and in the order's `row_dtype`. */
static inline char *row_writer_place(const struct row_writer *writer) {
    return writer->is_final && !writer->is_streamed ? writer->streams[0].at : writer->buffers[0];
}

/* Puts the rows that have been computed there. */
void row_writer_put(struct row_writer *writer, int64_t rows);

/* Puts a mix of float rows, each of which has STREAM_MARGIN_BYTES that may be read around it. */
void row_writer_put_mix(struct row_writer *writer, const struct mix *mix, struct fetch fetch);
