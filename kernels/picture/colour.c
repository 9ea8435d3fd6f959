#include "kernels/picture/colour.h"

#include <math.h>
#include <string.h>

#include "kernels/intensity/channel_rows.h"
#include "kernels/intensity/scan.h"
#include "kernels/picture/bands.h"
#include "kernels/pointwise/stage.h"

#define TONE_COST_NS 0.1
#define PIXEL_COST_NS 0.4

static const struct picture_kernels *kernels(void) {
    return picture_kernels_for(isa_current());
}

static corelane_status check_colours(const struct editing *editing, corelane_error *err) {
    const corelane_view *in = editing->step->inputs[0];
    if (in->shape[0] != 1 && in->shape[0] != MAX_COLOURS)
        return fail(err, CORELANE_INVALID,
                    "colours need 1 or 3 channels, but the shape is %s; the step rgb drops alpha",
                    shape_text(in->ndim, in->shape).text);
    if (in->dtype != CORELANE_UINT8 && !dtype_is_float(in->dtype))
        return fail(err, CORELANE_INVALID,
                    "colours are uint8, or floats from 0 to 1, and not %s; use to_dtype first",
                    corelane_dtype_name(in->dtype));
    return CORELANE_OK;
}

/* What a stencil or a survey knows of its edit. */
struct colouring {
    enum edit_kind kind;
    struct tone tone;
};

static const struct colouring *keep_colouring(const struct editing *editing) {
    struct colouring *colouring = corelane_step_memory(editing->step, sizeof *colouring);
    if (colouring)
        *colouring = (struct colouring){editing->edit->kind, editing->tone};
    return colouring;
}

/* ---- Measuring ---- */

bool colour_needs_measures(const struct editing *editing) {
    enum edit_kind kind = editing->edit->kind;
    bool has_bytes = editing->step->inputs[0]->dtype == CORELANE_UINT8;
    bool is_counted = kind == EDIT_EQUALIZE && has_bytes && editing->state->phase < 2;
    return (kind == EDIT_CONTRAST || kind == EDIT_AUTOCONTRAST || is_counted) &&
           !editing->state->is_measured && !editing->step->is_estimate;
}

static void count_levels(const uint8_t *levels, int64_t count, int64_t *counts) {
    for (int64_t i = 0; i < count; i++)
        counts[levels[i]]++;
}

static void measure_block(const struct colouring *colouring, const struct flat *flats,
                          int64_t channels, int64_t block, struct picture_measures *found) {
    const struct scan_kernels *scan = scan_kernels_for(isa_current());
    int64_t count = flat_block_length(flats, block);
    corelane_dtype dtype = colouring->kind == EDIT_EQUALIZE ? CORELANE_UINT8 : CORELANE_FLOAT32;
    struct block_room rooms[MAX_COLOURS];
    const float *rows[MAX_COLOURS] = {0};
    for (int64_t c = 0; c < channels; c++) {
        const void *row = rows[c] = flat_read(&flats[c], block, dtype, &rooms[c]);
        if (colouring->kind == EDIT_EQUALIZE)
            count_levels(row, count, found->counts[c]);
        if (colouring->kind != EDIT_AUTOCONTRAST)
            continue;
        struct bounds bounds = scan->bounds(row, count);
        found->low[c] = block ? fminf(found->low[c], bounds.low) : bounds.low;
        found->high[c] = block ? fmaxf(found->high[c], bounds.high) : bounds.high;
    }
    if (colouring->kind != EDIT_CONTRAST)
        return;
    float *gray = (float *)rooms;
    if (channels > 1)
        kernels()->gray(&colouring->tone, rows, (float *[3]){gray}, count);
    found->gray_sum +=
        scan->moments(channels > 1 ? gray : rows[0], count, false).mean * (double)count;
}

struct partial_measures {
    bool has_values;
    struct picture_measures measures;
};

static corelane_status measure_part(const corelane_work *work, void *partial, corelane_error *err) {
    (void)err;
    const corelane_view *in = work->inputs[0];
    struct partial_measures *found = partial;
    struct flat flats[MAX_COLOURS] = {0};
    for (int64_t c = 0; c < in->shape[0]; c++) {
        corelane_view channel = channel_view(in, c);
        flat_init(&flats[c], &channel, &channel);
    }
    for (int64_t block = 0; block < flat_block_count(flats); block++)
        measure_block(work->context, flats, in->shape[0], block, &found->measures);
    found->has_values = true;
    return CORELANE_OK;
}

static void add_measures(const void *context, void *total, const void *partial) {
    (void)context;
    struct partial_measures *all = total;
    struct picture_measures *sum = &all->measures;
    const struct picture_measures *more = &((const struct partial_measures *)partial)->measures;
    sum->gray_sum += more->gray_sum;
    for (int c = 0; c < MAX_COLOURS; c++) {
        sum->low[c] = all->has_values ? fminf(sum->low[c], more->low[c]) : more->low[c];
        sum->high[c] = all->has_values ? fmaxf(sum->high[c], more->high[c]) : more->high[c];
        for (int level = 0; level < LEVELS; level++)
            sum->counts[c][level] += more->counts[c][level];
    }
    all->has_values = true;
}

static corelane_status keep_measures(corelane_step *step, const void *total, corelane_error *err) {
    (void)err;
    struct edit_state *state = step->state;
    state->measures = ((const struct partial_measures *)total)->measures;
    state->is_measured = true;
    return CORELANE_OK;
}

corelane_status colour_measure(const struct editing *editing, corelane_error *err) {
    TRY(check_colours(editing, err));
    corelane_survey survey = {sizeof survey,
                              {editing->step->inputs[0]},
                              .flags = CORELANE_SURVEY_ALL_CHANNELS,
                              .total_bytes = sizeof(struct partial_measures),
                              .context = keep_colouring(editing),
                              .partial = measure_part,
                              .merge = add_measures,
                              .finish = keep_measures};
    return survey.context ? corelane_step_survey(editing->step, &survey, err) : fail_memory(err);
}

/* ---- Each value by itself ---- */

static corelane_status plan_tone(const struct editing *editing, corelane_row_fn *row,
                                 const double *constants, int count, corelane_error *err) {
    corelane_stage stage = {sizeof stage, editing->state->dtype,  CORELANE_FLOAT32, row, constants,
                            count,        .cost_ns = TONE_COST_NS};
    return corelane_step_stage(editing->step, &stage, err);
}

static corelane_status plan_blend(const struct editing *editing, double other,
                                  corelane_error *err) {
    const struct tone *tone = &editing->tone;
    const double constants[] = {tone->backend, tone->white, tone->factor, other};
    return plan_tone(editing, kernels()->blend, constants, BLEND_COUNT, err);
}

static corelane_status plan_contrast(const struct editing *editing, corelane_error *err) {
    const int64_t *shape = editing->step->inputs[0]->shape;
    double mean = editing->state->measures.gray_sum / (double)(shape[1] * shape[2]);
    return plan_blend(editing, editing->tone.backend == BACKEND_PILLOW ? floor(mean + 0.5) : mean,
                      err);
}

static corelane_status plan_posterize(const struct editing *editing, corelane_error *err) {
    double levels = ldexp(1, (int)editing->edit->amount);
    double scale = editing->tone.white > 1 ? levels / LEVELS : levels;
    return plan_tone(editing, kernels()->posterize, (double[]){scale, levels - 1, 1 / scale},
                     POSTERIZE_COUNT, err);
}

/* PyTorch compares in float32, and Pillow exactly. */
static corelane_status plan_solarize(const struct editing *editing, corelane_error *err) {
    double threshold = editing->edit->amount;
    threshold = editing->tone.backend == BACKEND_PILLOW ? ceil(threshold) : threshold;
    return plan_tone(editing, kernels()->solarize, (double[]){threshold, editing->tone.white},
                     SOLARIZE_COUNT, err);
}

/* Writes what each of one channel's levels becomes. */
typedef void table_fn(const struct picture_measures *measures, int channel, uint8_t *table);

static corelane_status plan_table(const struct editing *editing, table_fn *fill,
                                  corelane_error *err) {
    double constants[MAX_COLOURS][TABLE_CONSTANTS];
    for (int c = 0; c < MAX_COLOURS; c++) {
        uint8_t table[LEVELS];
        for (int level = 0; level < LEVELS; level++)
            table[level] = (uint8_t)level;
        fill(&editing->state->measures, c, table);
        memcpy(constants[c], table, sizeof table);
    }
    corelane_stage stage = {sizeof stage,
                            CORELANE_UINT8,
                            .row = kernels()->look_up,
                            .constants = (double *)constants,
                            .constant_count = (int64_t)MAX_COLOURS * TABLE_CONSTANTS,
                            .constants_per_channel = TABLE_CONSTANTS,
                            .cost_ns = 2 * TONE_COST_NS};
    return corelane_step_stage(editing->step, &stage, err);
}

static void stretch_like_pillow(const struct picture_measures *measures, int channel,
                                uint8_t *table) {
    double low = measures->low[channel], high = measures->high[channel];
    for (int level = 0; level < LEVELS && high > low; level++) {
        double scale = 255 / (high - low);
        table[level] = (uint8_t)max_i64(min_i64((int64_t)(level * scale - low * scale), 255), 0);
    }
}

static corelane_status plan_autocontrast(const struct editing *editing, corelane_error *err) {
    if (editing->tone.backend == BACKEND_PILLOW)
        return plan_table(editing, stretch_like_pillow, err);
    const struct picture_measures *measures = &editing->state->measures;
    float white = editing->tone.white;
    bool is_v1 = editing->tone.backend == BACKEND_V1;
    double constants[MAX_COLOURS][6];
    for (int c = 0; c < MAX_COLOURS; c++) {
        float range = measures->high[c] - measures->low[c];
        const double stretch[] = {measures->low[c],
                                  is_v1 ? 1 : range * (1 / white),
                                  is_v1 ? 1 / range * white : 1,
                                  0,
                                  0,
                                  white};
        memcpy(constants[c], range > 0 ? stretch : (const double[]){0, 1, 1, 0, 0, white},
               sizeof stretch);
    }
    corelane_stage stage = stage_make(STAGE_RANGE, editing->state->dtype, editing->state->dtype);
    stage.constants = (double *)constants;
    stage.constants_per_channel = 6;
    stage.constant_count = (int64_t)MAX_COLOURS * stage.constants_per_channel;
    return corelane_step_stage(editing->step, &stage, err);
}

/* Each level gets a share of the range that fits its count. The brightest does not count. */
static void equalize_levels(const struct picture_measures *measures, int channel, uint8_t *table) {
    const int64_t *counts = measures->counts[channel];
    int64_t below = 0, last = 0;
    for (int level = 0; level < LEVELS; level++) {
        below += counts[level];
        last = counts[level] ? counts[level] : last;
    }
    int64_t step = (below - last) / 255;
    below = step / 2;
    for (int level = 0; step > 0 && level < LEVELS; below += counts[level++])
        table[level] = (uint8_t)min_i64(below / step, 255);
}

/* Floats go by way of bytes. */
static corelane_status plan_equalize(struct editing *editing, corelane_error *err) {
    const struct edit_state *state = editing->state;
    editing->goes_on = state->dtype != CORELANE_UINT8 && state->phase < 2;
    if (state->dtype == CORELANE_UINT8 || state->phase == 1)
        return plan_table(editing, equalize_levels, err);
    return stage_plan(editing->step, STAGE_SCALE, state->phase ? state->dtype : CORELANE_UINT8,
                      &(double){state->phase ? 1 / 255.0 : 255.999}, 1, err);
}

/* ---- Each pixel by itself ---- */

static bool colour_rows(const struct channel_rows *rows) {
    const corelane_work *work = rows->work;
    const struct colouring *colouring = work->context;
    bool is_gray = colouring->kind == EDIT_GRAY;
    pixels_fn *change = is_gray                       ? kernels()->gray
                        : colouring->kind == EDIT_HUE ? kernels()->turn_hue
                                                      : kernels()->saturate;
    change(&colouring->tone, rows->in, rows->spare, rows->count);
    for (int64_t c = work->box->begin[0]; c < work->box->end[0]; c++)
        channel_rows_put(rows, c, rows->spare[is_gray ? 0 : c]);
    return true;
}

static corelane_status colour_pixels(const corelane_work *work, corelane_error *err) {
    (void)err;
    channel_rows_run(work, PIXEL_COST_NS, colour_rows);
    return CORELANE_OK;
}

static corelane_status plan_pixels(const struct editing *editing, corelane_error *err) {
    corelane_step *step = editing->step;
    const corelane_view *in = step->inputs[0];
    int64_t channels =
        editing->edit->kind == EDIT_GRAY ? (int64_t)editing->edit->amount : in->shape[0];
    if (in->shape[0] == 1) {
        corelane_map map;
        corelane_map_init(&map, sizeof map, step);
        map.matrix[0][0] = channels == 1;
        map.shape[0] = channels;
        return corelane_step_map(step, &map, err);
    }
    corelane_stencil stencil = {sizeof stencil,
                                in->dtype,
                                channels,
                                .run = colour_pixels,
                                .context = keep_colouring(editing),
                                .cost_ns = PIXEL_COST_NS,
                                .scratch_bytes = channel_rows_scratch_bytes};
    return stencil.context ? corelane_step_stencil(step, &stencil, err) : fail_memory(err);
}

/* ---- Sharpness ---- */

/* The picture's outermost pixels stay, and they are those of the band that have no neighbour. */
static void sharpen_band(const corelane_work *work, const struct band *band) {
    const struct colouring *colouring = work->context;
    int64_t first = max_i64(band->box.begin[2], band->in_box.begin[2] + 1);
    int64_t count = min_i64(band->box.end[2], band->in_box.end[2] - 1) - first;
    for (int64_t c = band->box.begin[0]; c < band->box.end[0]; c++) {
        for (int64_t y = band->box.begin[1]; y < band->box.end[1]; y++) {
            memcpy(band_output(band, c, y, band->box.begin[2]),
                   band_input(band, c, y, band->box.begin[2]),
                   (size_t)box_length(&band->box, 2) * sizeof(float));
            if (y == band->in_box.begin[1] || y == band->in_box.end[1] - 1 || count <= 0)
                continue;
            const float *rows[] = {band_input(band, c, y - 1, first), band_input(band, c, y, first),
                                   band_input(band, c, y + 1, first)};
            kernels()->sharpen(&colouring->tone, rows, band_output(band, c, y, first), count);
        }
    }
}

static corelane_status sharpen(const corelane_work *work, corelane_error *err) {
    (void)err;
    bands_run(work, 1, sharpen_band, &(struct pass){0});
    return CORELANE_OK;
}

static corelane_status plan_sharpness(const struct editing *editing, corelane_error *err) {
    corelane_stencil stencil = {sizeof stencil,
                                editing->state->dtype,
                                .halo = {0, 1, 1},
                                .run = sharpen,
                                .context = keep_colouring(editing),
                                .cost_ns = BAND_COST_NS,
                                .scratch_bytes = bands_scratch_bytes};
    return stencil.context ? corelane_step_stencil(editing->step, &stencil, err) : fail_memory(err);
}

corelane_status colour_plan(struct editing *editing, corelane_error *err) {
    TRY(check_colours(editing, err));
    switch (editing->edit->kind) {
    case EDIT_BRIGHTNESS:
        return plan_blend(editing, 0, err);
    case EDIT_CONTRAST:
        return plan_contrast(editing, err);
    case EDIT_SHARPNESS:
        return plan_sharpness(editing, err);
    case EDIT_SATURATION:
    case EDIT_HUE:
    case EDIT_GRAY:
        return plan_pixels(editing, err);
    case EDIT_POSTERIZE:
        return plan_posterize(editing, err);
    case EDIT_SOLARIZE:
        return plan_solarize(editing, err);
    case EDIT_AUTOCONTRAST:
        return plan_autocontrast(editing, err);
    case EDIT_EQUALIZE:
        return plan_equalize(editing, err);
    case EDIT_NONE:
    case EDIT_TILT:
        break;
    }
    return CORELANE_OK;
}
