/* The output side of every spatial computation: its layout, its division into slabs, and the way
 * that finished rows reach memory. Axes are called Z, Y and X from the slowest to the fastest.
 */
#pragma once

#include "kernels/call.h"
#include "kernels/spatial/rows.h"

#define SPATIAL_MAX_AXES 3
#define OUTLET_MAX_COPIES 4
enum { Z, Y, X };

/* The first member of what a spatial plan keeps in the call's state. */
struct outlet_plan {
    bool is_warp;                    /* what follows it in the state */
    int axes[SPATIAL_MAX_AXES];      /* which spatial axis Z, Y and X are; -1 for none */
    int64_t shape[SPATIAL_MAX_AXES]; /* along Z, Y and X */
    int64_t chunk_rows;              /* the most rows to put at once */
    int64_t tile_rows;               /* of a reversal; 0 if none is offered */
    corelane_dtype row_dtype, dtype; /* as computed, and as planned for the output */
    bool is_exact;                   /* values are moved, not blended */
};

/* Fails unless `in` has channels and one to three spatial axes of usable lengths. */
corelane_status spatial_check_input(const corelane_view *in, corelane_error *err);

/* Declares the output, with spatial `shape`, and its extent. Spatial axis i is laid out as axis
 * sources[i] of the input is, and the channels lie one after another. */
corelane_status outlet_plan(corelane_call *call, struct outlet_plan *plan, const int64_t *shape,
                            const int *sources, corelane_dtype dtype, bool blends,
                            corelane_error *err);

/* Offers to write a large volume in C order if it was planned in the reverse one. Its slabs then
 * span all planes, and may have as few as `least_rows` rows. */
void outlet_offer_c_order(corelane_call *call, struct outlet_plan *plan, int64_t least_rows);

/* Scratch for one thread's outlet, a multiple of LINE_BYTES. */
size_t outlet_bytes(const struct outlet_plan *plan);

/* The rows [y_begin, y_end) of the planes [z_begin, z_end) of one channel. */
struct slab {
    int64_t channel, z_begin, z_end, y_begin, y_end;
};

struct outlet {
    struct stream streams[OUTLET_MAX_COPIES]; /* where each copy's next row belongs */
    int copies;
    const struct mix_kernels *kernels;
    const struct outlet_plan *plan;
    const struct pass *epilogue;
    char *origin; /* row `first_row` of plane 0 */
    int64_t first_row;
    int64_t z_stride, row_bytes;
    bool is_streamed;
    bool is_final; /* rows need no conversion and no epilogue */
    char *buffers[3];
};

typedef void slab_fn(const void *context, const struct slab *slab, struct outlet *outlet,
                     char *scratch);

/* Calls `function` on the call's threads until the call's units are covered. `scratch` has
 * `thread_bytes` for each thread: first the outlet's, then the part that `function` is given. */
void outlet_run(corelane_call *call, slab_fn *function, const void *context, char *scratch,
                size_t thread_bytes);

/* Starts at row y of plane z. The same rows go to `copies` planes from that one on. */
void outlet_open(struct outlet *outlet, int64_t z, int copies, int64_t y);

/* The best place to compute the next rows, without gaps and in the plan's `row_dtype`. */
static inline char *outlet_place(const struct outlet *outlet) {
    return outlet->is_final && !outlet->is_streamed ? outlet->streams[0].at : outlet->buffers[0];
}

/* Puts the rows that have been computed there. */
void outlet_put(struct outlet *outlet, int64_t rows);

/* Puts a mix of float rows, each of which has STREAM_MARGIN_BYTES that may be read around it. */
void outlet_put_mix(struct outlet *outlet, const struct mix *mix, struct fetch fetch);
