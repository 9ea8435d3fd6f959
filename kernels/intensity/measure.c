#include "kernels/intensity/measure.h"

#include <math.h>

#include "kernels/intensity/flat.h"

/* Chan, Golub and LeVeque's update. */
struct moments moments_merge(struct moments a, struct moments b) {
    if (a.count == 0 || b.count == 0)
        return a.count == 0 ? b : a;
    double count = a.count + b.count, gap = b.mean - a.mean, share = b.count / count;
    return (struct moments){count, a.mean + gap * share,
                            a.squares + b.squares + gap * gap * a.count * share};
}

corelane_status measures_declare(corelane_step *step, const corelane_box *box,
                                 corelane_survey survey, corelane_error *err) {
    struct measures *measures = step->state;
    measures->is_waiting = true;
    survey.inputs[0] = step->inputs[0];
    survey.box = box;
    survey.context = measures;
    return corelane_step_survey(step, &survey, err);
}

struct measures *measures_finish(corelane_step *step) {
    struct measures *measures = step->state;
    measures->is_waiting = false;
    measures->count++;
    return measures;
}

/* ---- Moments ---- */

static corelane_status find_moments(const corelane_work *block, void *partial,
                                    corelane_error *err) {
    (void)err;
    const struct measures *measures = block->context;
    struct moments *total = partial;
    struct flat flat;
    struct block_room room;
    flat_init(&flat, block->inputs[0], block->inputs[0]);
    for (int64_t i = 0; i < flat_block_count(&flat); i++) {
        const void *values = flat_read(&flat, i, CORELANE_FLOAT32, &room);
        int64_t count = flat_block_length(&flat, i);
        if (measures->through.size) {
            pass_run_row(&(struct pass){1, {&measures->through}}, CORELANE_FLOAT32, values, &room,
                         count);
            values = &room;
        }
        *total = moments_merge(
            *total, scan_kernels_for(isa_current())->moments(values, count, measures->skips_zeros));
    }
    return CORELANE_OK;
}

static void add_moments(const void *context, void *total, const void *partial) {
    (void)context;
    *(struct moments *)total =
        moments_merge(*(struct moments *)total, *(const struct moments *)partial);
}

static corelane_status keep_moments(corelane_step *step, const void *total, corelane_error *err) {
    (void)err;
    struct measures *measures = measures_finish(step);
    measures->earlier_moments = measures->moments;
    measures->moments = *(const struct moments *)total;
    return CORELANE_OK;
}

corelane_status measure_moments(corelane_step *step, const corelane_box *box,
                                const corelane_stage *through, bool skips_zeros,
                                corelane_error *err) {
    struct measures *measures = step->state;
    measures->skips_zeros = skips_zeros;
    measures->through = through ? *through : (corelane_stage){0};
    corelane_survey survey = {sizeof survey, .total_bytes = sizeof(struct moments),
                              .partial = find_moments, .merge = add_moments,
                              .finish = keep_moments};
    return measures_declare(step, box, survey, err);
}

/* ---- Bounds ---- */

struct found_bounds {
    bool has_values;
    struct bounds bounds;
};

static void include_bounds(struct found_bounds *found, struct bounds more) {
    struct bounds old = found->has_values ? found->bounds : more;
    found->has_values = true;
    found->bounds = isnan(old.low) || isnan(more.low)
                        ? (struct bounds){NAN, NAN}
                        : (struct bounds){fminf(old.low, more.low), fmaxf(old.high, more.high)};
}

static corelane_status find_bounds(const corelane_work *block, void *partial, corelane_error *err) {
    (void)err;
    struct flat flat;
    struct block_room room;
    flat_init(&flat, block->inputs[0], block->inputs[0]);
    for (int64_t i = 0; i < flat_block_count(&flat); i++) {
        const float *values = flat_read(&flat, i, CORELANE_FLOAT32, &room);
        include_bounds(
            partial, scan_kernels_for(isa_current())->bounds(values, flat_block_length(&flat, i)));
    }
    return CORELANE_OK;
}

static void add_bounds(const void *context, void *total, const void *partial) {
    (void)context;
    include_bounds(total, ((const struct found_bounds *)partial)->bounds);
}

static corelane_status keep_bounds(corelane_step *step, const void *total, corelane_error *err) {
    (void)err;
    measures_finish(step)->bounds = ((const struct found_bounds *)total)->bounds;
    return CORELANE_OK;
}

corelane_status measure_bounds(corelane_step *step, const corelane_box *box, corelane_error *err) {
    corelane_survey survey = {sizeof survey, .total_bytes = sizeof(struct found_bounds),
                              .partial = find_bounds, .merge = add_bounds, .finish = keep_bounds};
    return measures_declare(step, box, survey, err);
}

/* ---- Both ---- */

struct found_both {
    struct moments moments;
    struct found_bounds bounds;
};

static corelane_status find_both(const corelane_work *block, void *partial, corelane_error *err) {
    (void)err;
    const struct scan_kernels *kernels = scan_kernels_for(isa_current());
    struct found_both *found = partial;
    struct flat flat;
    struct block_room room;
    flat_init(&flat, block->inputs[0], block->inputs[0]);
    for (int64_t i = 0; i < flat_block_count(&flat); i++) {
        const float *values = flat_read(&flat, i, CORELANE_FLOAT32, &room);
        int64_t count = flat_block_length(&flat, i);
        found->moments = moments_merge(found->moments, kernels->moments(values, count, false));
        include_bounds(&found->bounds, kernels->bounds(values, count));
    }
    return CORELANE_OK;
}

static void add_both(const void *context, void *total, const void *partial) {
    add_moments(context, total, partial);
    add_bounds(context, &((struct found_both *)total)->bounds,
               &((const struct found_both *)partial)->bounds);
}

static corelane_status keep_both(corelane_step *step, const void *total, corelane_error *err) {
    ((struct measures *)step->state)->bounds = ((const struct found_both *)total)->bounds.bounds;
    return keep_moments(step, total, err);
}

corelane_status measure_moments_and_bounds(corelane_step *step, const corelane_box *box,
                                           corelane_error *err) {
    corelane_survey survey = {sizeof survey, .total_bytes = sizeof(struct found_both),
                              .partial = find_both, .merge = add_both, .finish = keep_both};
    return measures_declare(step, box, survey, err);
}
