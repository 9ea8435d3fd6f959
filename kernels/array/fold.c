/* The input is read in rows along one axis, and each row is combined with a row of totals, element
 * by element. If that axis is kept, each total is an output. If it is reduced, the totals are at
 * last halved down to one. So the inner loops are the stages' own, and a vector's width changes
 * nothing. */
#include "kernels/array/fold.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/array/best.h"
#include "kernels/pointwise/arithmetic.h"
#include "kernels/pointwise/rows.h"

#define ROW_LENGTH 512
#define LONG_ROW 64 /* a shorter one is not worth a call */
/* With fewer tiles than this, they are cut into blocks of at least so many elements. */
#define ENOUGH_TASKS 256
#define BLOCK_MIN_ELEMENTS (1 << 17)

enum { INPUT, OUTPUT = 1, PLACE = 1 };

struct totals {
    _Alignas(LINE_BYTES) double values[ROW_LENGTH]; /* of the working type */
    double extras[ROW_LENGTH]; /* the places of the best, or sums of squared deviations */
};

/* Up to ROW_LENGTH elements along a walk's last axis. */
struct fold_row {
    int64_t offsets[2], length;
};

static const struct walk_axis *last_axis(const struct walk *walk) {
    return &walk->axes[walk->ndim - 1];
}

/* In rows of `width` elements. */
static int64_t count_rows(const struct walk *walk, int64_t width) {
    int64_t count = (last_axis(walk)->length + width - 1) / width;
    for (int axis = 0; axis < walk->ndim - 1; axis++)
        count *= walk->axes[axis].length;
    return count;
}

static struct fold_row find_row(const struct walk *walk, int64_t width, int64_t number) {
    struct fold_row row = {{0}, min_i64(width, last_axis(walk)->length)};
    for (int axis = walk->ndim - 1; number > 0; axis--, width = 1) {
        const struct walk_axis *along = &walk->axes[axis];
        int64_t count = (along->length + width - 1) / width, index = number % count * width;
        number /= count;
        row.length = width > 1 ? min_i64(width, along->length - index) : row.length;
        row.offsets[0] += index * along->steps[0];
        row.offsets[1] += index * along->steps[1];
    }
    return row;
}

static int64_t tile_width(const struct fold *fold) {
    return fold->is_along ? 1 : ROW_LENGTH;
}

static int64_t row_width(const struct fold *fold) {
    return fold->is_along ? ROW_LENGTH : 1;
}

/* ---- Planning ---- */

static bool suits_rows_better(const struct walk_axis *a, const struct walk_axis *b) {
    if (a->length >= LONG_ROW && b->length >= LONG_ROW)
        return llabs(a->steps[INPUT]) < llabs(b->steps[INPUT]);
    return a->length > b->length;
}

static void init_walk(struct walk *walk, const corelane_view *view, const int64_t *second_steps) {
    walk_init(walk, view);
    walk_add_port(walk, second_steps);
    walk_simplify(walk);
    int best = walk->ndim - 1;
    for (int axis = best - 1; axis >= 0; axis--)
        best = suits_rows_better(&walk->axes[axis], &walk->axes[best]) ? axis : best;
    walk_move_axis(walk, best, walk->ndim - 1);
}

static void choose_arithmetic(struct fold *fold) {
    corelane_dtype in = fold->in_dtype;
    bool is_wide_integer = !dtype_is_float(in) && corelane_dtype_size(in) == 8;
    corelane_stage stage = stage_make(STAGE_ADD, in, CORELANE_FLOAT64);
    if (fold->kind == REDUCE_MIN || fold->kind == REDUCE_MAX)
        stage = stage_make(fold->kind == REDUCE_MIN ? STAGE_MINIMUM : STAGE_MAXIMUM, in, in);
    else if (fold->kind == REDUCE_SUM ? !dtype_is_float(in)
                                      : reduce_finds_place(fold->kind) && is_wide_integer)
        stage = stage_make(STAGE_ADD, in, CORELANE_INT64);
    fold->working_dtype = stage.working_dtype;
    fold->combine = stage.row;
    for (int i = UNSIGNED_X; i < ORDER_CONSTANT_COUNT; i++)
        fold->constants[i] = in == CORELANE_UINT64;
}

void fold_init(struct fold *fold, enum reduce_kind kind, const corelane_view *in,
               const bool *is_reduced, const corelane_view *out) {
    *fold =
        (struct fold){kind, in->data, out->data, in->dtype, .out_dtype = out->dtype, .count = 1};
    choose_arithmetic(fold);
    corelane_view kept = *in, reduced = *in;
    int64_t places[CORELANE_MAX_DIMS];
    for (int axis = in->ndim - 1; axis >= 0; axis--) {
        (is_reduced[axis] ? &kept : &reduced)->shape[axis] = 1;
        places[axis] = reduce_finds_place(kind) ? fold->count : 0;
        fold->count *= reduced.shape[axis];
    }
    init_walk(&fold->kept, &kept, out->strides);
    init_walk(&fold->reduced, &reduced, places);
    fold->is_along = suits_rows_better(last_axis(&fold->reduced), last_axis(&fold->kept));
    fold->tiles = count_rows(&fold->kept, tile_width(fold));
    fold->rows = count_rows(&fold->reduced, row_width(fold));
    int64_t tiles = max_i64(fold->tiles, 1);
    int64_t most = min_i64(corelane_view_count(in) / tiles / BLOCK_MIN_ELEMENTS, fold->rows);
    fold->blocks = max_i64(min_i64(ENOUGH_TASKS / tiles, most), 1);
}

/* ---- Rows ---- */

/* What a block leaves for the merge. */
struct partial {
    struct totals totals;
    int64_t count;
};

size_t fold_partial_bytes(const struct fold *fold) {
    return fold->blocks > 1 ? (size_t)(fold->tiles * fold->blocks) * sizeof(struct partial) : 0;
}

/* The elements side by side and in the working type: where they are, or else in `room`. */
static const void *load(const struct fold *fold, const char *data, int64_t step, int64_t length,
                        struct totals *room) {
    int size = (int)corelane_dtype_size(fold->in_dtype);
    if (step != size) {
        copy_kernels_for(isa_current())
            ->copy((struct plane){(char *)data, 0, step},
                   (struct plane){(char *)room->extras, 0, size}, (struct tile){1, length}, size);
        data = (const char *)room->extras;
    }
    if (fold->in_dtype == fold->working_dtype)
        return data;
    cast_row(fold->in_dtype, data, fold->working_dtype, room->values, length);
    return room->values;
}

static void fill(double *row, double value, int64_t length) {
    for (int64_t i = 0; i < length; i++)
        row[i] = value;
}

static void clear(const struct fold *fold, struct totals *totals, int64_t length) {
    bool is_least = fold->kind == REDUCE_MIN || fold->kind == REDUCE_ARGMIN;
    bool is_unsigned = fold->in_dtype == CORELANE_UINT64;
    fill(totals->extras, fold->kind < REDUCE_MIN ? 0 : is_least ? INFINITY : -INFINITY, length);
    cast_row(CORELANE_FLOAT64, totals->extras,
             is_unsigned && fold->working_dtype == CORELANE_INT64 ? CORELANE_UINT64
                                                                  : fold->working_dtype,
             totals->values, length);
    if (reduce_finds_place(fold->kind))
        fill(totals->extras, INFINITY, length);
}

static void combine(const struct fold *fold, struct totals *totals, const struct candidates *row) {
    if (!reduce_finds_place(fold->kind))
        fold->combine(fold->constants, totals->values, row->values, totals->values, row->count);
    else if (fold->working_dtype == CORELANE_FLOAT64)
        best_kernels_for(isa_current())
            ->keep(totals->values, totals->extras, row, fold->kind == REDUCE_ARGMIN);
    else
        best_keep_integers((uint64_t *)totals->values, totals->extras, row,
                           fold->kind == REDUCE_ARGMIN, fold->in_dtype == CORELANE_UINT64);
}

static void halve_to_one(const struct fold *fold, struct totals *totals, int64_t length) {
    int64_t size = (int64_t)corelane_dtype_size(fold->working_dtype);
    for (int64_t rest; length > 1; length = rest) {
        rest = (length + 1) / 2;
        combine(fold, totals,
                &(struct candidates){(char *)totals->values + rest * size, length - rest,
                                     totals->extras + rest});
    }
}

/* Combines a block's rows, or with `means` their squared deviations. Returns how many elements each
 * output had in it. */
static int64_t sweep(const struct fold *fold, struct fold_row tile, int64_t block,
                     const double *means, struct totals *totals) {
    const struct math_kernels *math = math_kernels_for(isa_current());
    const struct walk_axis *along = last_axis(fold->is_along ? &fold->reduced : &fold->kept);
    int64_t width = fold->is_along ? min_i64(along->length, ROW_LENGTH) : tile.length, count = 0;
    int64_t begin = piece_start(fold->rows, fold->blocks, block);
    int64_t end = piece_start(fold->rows, fold->blocks, block + 1);
    /* A lone row is its own totals, which saves most of the time that a short one takes. */
    bool is_lone = fold->rows == 1 && !reduce_finds_place(fold->kind);
    struct totals room;
    if (!is_lone)
        clear(fold, totals, max_i64(width, 1));
    for (int64_t i = begin; i < end; i++) {
        struct fold_row row = find_row(&fold->reduced, row_width(fold), i);
        int64_t length = fold->is_along ? row.length : width;
        const char *data = fold->in + tile.offsets[INPUT] + row.offsets[INPUT];
        const void *values = load(fold, data, along->steps[INPUT], length, &room);
        if (means) {
            math->f64[STAGE_SUBTRACT](NULL, values, means, room.values, length);
            values = room.values;
            math->f64[STAGE_MULTIPLY](NULL, values, values, room.values, length);
        }
        struct candidates candidates = {values, length, NULL, (double)row.offsets[PLACE],
                                        fold->is_along ? (double)along->steps[PLACE] : 0};
        if (is_lone)
            memcpy(totals->values, values,
                   (size_t)length * corelane_dtype_size(fold->working_dtype));
        else
            combine(fold, totals, &candidates);
        count += row.length;
    }
    if (fold->is_along)
        halve_to_one(fold, totals, width);
    return count;
}

/* ---- Blocks and tiles ---- */

static void write_tile(const struct fold *fold, struct fold_row tile, struct totals *totals) {
    double divisor = fmax((double)fold->count - fold->ddof, 0);
    const double *values =
        fold->kind == REDUCE_SUM || fold->kind == REDUCE_MIN || fold->kind == REDUCE_MAX
            ? totals->values
            : totals->extras;
    for (int64_t i = 0; fold->kind == REDUCE_MEAN && i < tile.length; i++)
        totals->extras[i] = totals->values[i] / divisor;
    for (int64_t i = 0; reduce_finds_spread(fold->kind) && i < tile.length; i++)
        totals->extras[i] = fold->kind == REDUCE_STD ? sqrt(totals->extras[i] / divisor)
                                                     : totals->extras[i] / divisor;
    _Alignas(LINE_BYTES) char results[sizeof totals->values];
    int size = (int)corelane_dtype_size(fold->out_dtype);
    cast_row(values == totals->values ? fold->working_dtype : CORELANE_FLOAT64, values,
             fold->out_dtype, results, tile.length);
    struct plane to = {fold->out + tile.offsets[OUTPUT], 0, last_axis(&fold->kept)->steps[OUTPUT]};
    copy_kernels_for(isa_current())
        ->copy((struct plane){results, 0, size}, to, (struct tile){1, tile.length}, size);
}

void fold_block(const struct fold *fold, int64_t task) {
    struct partial alone,
        *partial = fold->blocks > 1 ? (struct partial *)fold->partials + task : &alone;
    struct fold_row tile = find_row(&fold->kept, tile_width(fold), task % fold->tiles);
    int64_t block = task / fold->tiles;
    partial->count = sweep(fold, tile, block, NULL, &partial->totals);
    if (reduce_finds_spread(fold->kind)) {
        struct totals squares;
        double *means = partial->totals.extras;
        const double scaling[] = {0, (double)partial->count};
        math_kernels_for(isa_current())
            ->f64[STAGE_NORMALIZE](scaling, partial->totals.values, partial->totals.values, means,
                                   tile.length);
        if (fold->is_along)
            fill(means, means[0], min_i64(last_axis(&fold->reduced)->length, ROW_LENGTH));
        sweep(fold, tile, block, means, &squares);
        memcpy(partial->totals.extras, squares.values, (size_t)tile.length * sizeof(double));
    }
    if (fold->blocks == 1)
        write_tile(fold, tile, &partial->totals);
}

/* Chan's rule: the squares about the common mean also hold the gap between the two means. */
static void merge_squares(struct partial *total, const struct partial *next, int64_t length) {
    double n = (double)total->count, m = (double)next->count;
    for (int64_t i = 0; i < length; i++) {
        double gap = total->totals.values[i] / n - next->totals.values[i] / m;
        total->totals.extras[i] += next->totals.extras[i] + gap * gap * (n * m / (n + m));
    }
}

void fold_merge(const struct fold *fold, int64_t number) {
    const struct partial *partials = (const struct partial *)fold->partials + number;
    struct fold_row tile = find_row(&fold->kept, tile_width(fold), number);
    struct partial total = partials[0];
    for (int64_t block = 1; block < fold->blocks; block++) {
        const struct partial *next = &partials[block * fold->tiles];
        if (reduce_finds_spread(fold->kind))
            merge_squares(&total, next, tile.length);
        combine(fold, &total.totals,
                &(struct candidates){next->totals.values, tile.length, next->totals.extras});
        total.count += next->count;
    }
    write_tile(fold, tile, &total.totals);
}
