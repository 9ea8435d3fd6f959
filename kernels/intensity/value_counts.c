/* Counts by radix, as percentiles.c selects. Whole numbers of 16 bits have a bin each. Any other
 * value is read as float32, and its bin is its upper 16 bits. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/intensity/flat.h"
#include "kernels/intensity/measure.h"
#include "kernels/pointwise/stage.h"

#define MAX_CHANNELS 16
#define MAX_WITHIN 32

enum { MASK_KEY, NONZERO, WITHIN };
enum { COUNTS, SUMMARY };
enum { ROW_CHANNEL, ROW_VALUE, ROW_COUNT, ROW_LENGTH };
enum { FINITE, NON_FINITE, MEAN, DEVIATION, LOW, HIGH, IS_EXACT, SUMMARY_LENGTH };

/* A block of a wide type goes to the first of a channel's tables that holds all its values. */
enum { TABLE_UNSIGNED, TABLE_SIGNED, TABLE_COARSE, TABLE_COUNT };

/* What the second survey finds, which only values that are not exact need. */
struct spread {
    struct moments moments;
    struct bounds bounds;
};

struct histogram {
    enum { COUNTING, MEASURING, DONE } phase;
    int channels;
    bool is_narrow; /* every value of the type has a bin in one table */
    bool is_signed;
    int64_t channel_bins; /* a channel's part of the total, which ends with its non-finite values */
    int prefix_counts[MAX_CHANNELS];
    uint32_t prefixes[MAX_CHANNELS][MAX_WITHIN];

    double (*rows)[ROW_LENGTH];
    int64_t row_count;
    double summary[MAX_CHANNELS][SUMMARY_LENGTH];
};

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* ---- Choosing the values ---- */

struct chosen {
    _Alignas(64) union {
        uint32_t words[BLOCK_LENGTH]; /* int32, for a narrow type */
        float values[BLOCK_LENGTH];
    };
    int64_t count, non_finite_count;
    struct bounds bounds; /* for floats */
};

/* Not 0 wherever some channel is not. */
static const float *read_mask(const corelane_view *mask, const corelane_view *model, int64_t block,
                              struct block_room *room) {
    struct flat flat;
    corelane_view channel = channel_view(mask, 0);
    flat_init(&flat, &channel, model);
    const float *first = flat_read(&flat, block, CORELANE_FLOAT32, room);
    float *any = (float *)room->bytes;
    for (int64_t c = 1; c < mask->shape[0]; c++, first = any) {
        struct block_room more_room;
        channel = channel_view(mask, c);
        flat_init(&flat, &channel, model);
        const float *more = flat_read(&flat, block, CORELANE_FLOAT32, &more_room);
        for (int64_t i = 0; i < flat_block_length(&flat, block); i++)
            any[i] = fabsf(first[i]) + fabsf(more[i]);
    }
    return first;
}

static void drop_non_finite(struct chosen *chosen) {
    const struct scan_kernels *scan = scan_kernels_for(isa_current());
    chosen->bounds = scan->bounds(chosen->values, chosen->count);
    if (isfinite(chosen->bounds.low) && isfinite(chosen->bounds.high))
        return;
    int64_t kept = 0;
    for (int64_t i = 0; i < chosen->count; i++)
        if (isfinite(chosen->values[i]))
            chosen->values[kept++] = chosen->values[i];
    chosen->non_finite_count = chosen->count - kept;
    chosen->count = kept;
    if (kept > 0)
        chosen->bounds = scan->bounds(chosen->values, kept);
}

typedef void chosen_fn(const struct histogram *histogram, int64_t channel,
                       const struct chosen *chosen, void *partial);

static void visit_channel(const corelane_work *work, int64_t channel, bool takes_floats,
                          chosen_fn *visit, void *partial) {
    const struct scan_kernels *scan = scan_kernels_for(isa_current());
    corelane_view view = channel_view(work->inputs[0], channel - work->input_boxes[0]->begin[0]);
    struct flat flat;
    flat_init(&flat, &view, &view);
    for (int64_t block = 0; block < flat_block_count(&flat); block++) {
        struct block_room room, mask_room;
        struct chosen chosen;
        chosen.count = flat_block_length(&flat, block);
        chosen.non_finite_count = 0;
        const void *values =
            flat_read(&flat, block, takes_floats ? CORELANE_FLOAT32 : CORELANE_INT32, &room);
        if (work->inputs[1]) {
            const float *mask = read_mask(work->inputs[1], &view, block, &mask_room);
            chosen.count = scan->keep_where(values, mask, chosen.count, chosen.words);
        } else if (work->args[NONZERO]->flag) {
            const float *mask =
                takes_floats ? values : flat_read(&flat, block, CORELANE_FLOAT32, &mask_room);
            chosen.count = scan->keep_where(values, mask, chosen.count, chosen.words);
        } else {
            memcpy(chosen.words, values, (size_t)chosen.count * sizeof *chosen.words);
        }
        if (takes_floats && chosen.count > 0)
            drop_non_finite(&chosen);
        visit(work->context, channel, &chosen, partial);
    }
}

static void visit_block(const corelane_work *work, bool takes_floats, chosen_fn *visit,
                        void *partial) {
    for (int64_t channel = work->box->begin[0]; channel < work->box->end[0]; channel++)
        visit_channel(work, channel, takes_floats, visit, partial);
}

/* ---- Counting ---- */

static int choose_table(const struct chosen *chosen, uint32_t *whole) {
    float back[BLOCK_LENGTH];
    bool is_signed = chosen->bounds.low < 0;
    if (chosen->bounds.low < INT16_MIN ||
        chosen->bounds.high > (is_signed ? INT16_MAX : UINT16_MAX))
        return TABLE_COARSE;
    cast_row(CORELANE_FLOAT32, chosen->values, CORELANE_INT32, whole, chosen->count);
    cast_row(CORELANE_INT32, whole, CORELANE_FLOAT32, back, chosen->count);
    int differs = 0;
    for (int64_t i = 0; i < chosen->count; i++)
        differs |= back[i] != chosen->values[i];
    return differs ? TABLE_COARSE : is_signed ? TABLE_SIGNED : TABLE_UNSIGNED;
}

static void count_within(const struct histogram *histogram, int64_t channel,
                         const struct chosen *chosen, int64_t *bins) {
    for (int first = 0; first < histogram->prefix_counts[channel]; first += SCAN_PREFIXES)
        scan_kernels_for(isa_current())
            ->count_low_digits(chosen->words, chosen->count, histogram->prefixes[channel] + first,
                               bins + (int64_t)first * DIGIT_COUNT);
}

static void count_chosen(const struct histogram *histogram, int64_t channel,
                         const struct chosen *chosen, void *partial) {
    const struct scan_kernels *scan = scan_kernels_for(isa_current());
    int64_t *bins = (int64_t *)partial + channel * histogram->channel_bins;
    bins[histogram->channel_bins - 1] += chosen->non_finite_count;
    if (histogram->is_narrow) {
        scan->count_digits(chosen->words, chosen->count, 0, bins);
    } else if (histogram->prefix_counts[channel] >= 0) {
        count_within(histogram, channel, chosen, bins);
    } else if (chosen->count > 0) {
        uint32_t whole[BLOCK_LENGTH];
        int64_t table = choose_table(chosen, whole);
        scan->count_digits(table == TABLE_COARSE ? chosen->words : whole, chosen->count,
                           table == TABLE_COARSE ? DIGIT_BITS : 0, bins + table * DIGIT_COUNT);
    }
}

static corelane_status count_block(const corelane_work *work, void *partial, corelane_error *err) {
    (void)err;
    visit_block(work, !((const struct histogram *)work->context)->is_narrow, count_chosen, partial);
    return CORELANE_OK;
}

static void add_bins(const void *context, void *total, const void *partial) {
    const struct histogram *histogram = context;
    for (int64_t i = 0; i < histogram->channels * histogram->channel_bins; i++)
        ((int64_t *)total)[i] += ((const int64_t *)partial)[i];
}

/* ---- From bins to rows ---- */

static float value_of_bin(const struct histogram *histogram, int channel, int64_t bin) {
    int64_t table = bin / DIGIT_COUNT;
    uint32_t digit = (uint32_t)(bin % DIGIT_COUNT);
    if (histogram->prefix_counts[channel] >= 0)
        return float_of(histogram->prefixes[channel][table] << DIGIT_BITS | digit);
    if (table == TABLE_COARSE)
        return float_of(digit << DIGIT_BITS);
    return table == TABLE_SIGNED || histogram->is_signed ? (float)(int16_t)digit : (float)digit;
}

static int compare_rows(const void *one, const void *other) {
    double first = ((const double *)one)[ROW_VALUE], second = ((const double *)other)[ROW_VALUE];
    return first != second ? (first > second) - (first < second)
                           : !signbit(first) - !signbit(second);
}

/* Sorts the rows from `first` on, and joins those of one value. */
static void settle_rows(struct histogram *histogram, int64_t first, bool is_exact) {
    double(*rows)[ROW_LENGTH] = histogram->rows;
    for (int64_t i = first; !is_exact && i < histogram->row_count; i++) {
        uint32_t bits;
        memcpy(&bits, &(float){(float)rows[i][ROW_VALUE]}, sizeof bits);
        rows[i][ROW_VALUE] = float_of(bits >> DIGIT_BITS << DIGIT_BITS);
    }
    qsort(rows + first, (size_t)(histogram->row_count - first), sizeof *rows, compare_rows);
    int64_t kept = first;
    for (int64_t i = first; i < histogram->row_count; i++) {
        if (kept > first && compare_rows(rows[kept - 1], rows[i]) == 0)
            rows[kept - 1][ROW_COUNT] += rows[i][ROW_COUNT];
        else
            memmove(rows[kept++], rows[i], sizeof *rows);
    }
    histogram->row_count = kept;
}

static void summarise(double *summary, struct spread spread) {
    bool is_empty = spread.moments.count == 0;
    summary[FINITE] = spread.moments.count;
    summary[MEAN] = is_empty ? NAN : spread.moments.mean;
    summary[DEVIATION] = is_empty ? NAN : sqrt(spread.moments.squares / spread.moments.count);
    summary[LOW] = is_empty ? NAN : spread.bounds.low;
    summary[HIGH] = is_empty ? NAN : spread.bounds.high;
}

static void add_spread(struct spread *total, struct spread more) {
    if (more.moments.count == 0)
        return;
    struct bounds old = total->moments.count > 0 ? total->bounds : more.bounds;
    total->bounds =
        (struct bounds){fminf(old.low, more.bounds.low), fmaxf(old.high, more.bounds.high)};
    total->moments = moments_merge(total->moments, more.moments);
}

/* Returns whether the rows' values are exact. */
static bool add_rows(struct histogram *histogram, int channel, const int64_t *bins) {
    int64_t first = histogram->row_count;
    bool is_exact = true;
    for (int64_t bin = 0; bin < histogram->channel_bins - 1; bin++) {
        if (bins[bin] == 0)
            continue;
        double *row = histogram->rows[histogram->row_count++];
        row[ROW_CHANNEL] = channel;
        row[ROW_VALUE] = value_of_bin(histogram, channel, bin);
        row[ROW_COUNT] = (double)bins[bin];
        is_exact &= histogram->prefix_counts[channel] >= 0 || bin / DIGIT_COUNT != TABLE_COARSE;
    }
    settle_rows(histogram, first, is_exact);
    struct spread spread = {0};
    for (int64_t i = first; i < histogram->row_count; i++) {
        float value = (float)histogram->rows[i][ROW_VALUE];
        add_spread(&spread,
                   (struct spread){{histogram->rows[i][ROW_COUNT], value}, {value, value}});
    }
    summarise(histogram->summary[channel], spread);
    histogram->summary[channel][NON_FINITE] = (double)bins[histogram->channel_bins - 1];
    histogram->summary[channel][IS_EXACT] = is_exact;
    return is_exact;
}

static corelane_status keep_rows(corelane_step *step, const void *total, corelane_error *err) {
    struct histogram *histogram = step->state;
    const int64_t *bins = total;
    size_t used = 1;
    for (int64_t i = 0; i < histogram->channels * histogram->channel_bins; i++)
        used += bins[i] != 0;
    if (!(histogram->rows = corelane_step_memory(step, used * sizeof *histogram->rows)))
        return fail_memory(err);
    bool is_exact = true;
    for (int channel = 0; channel < histogram->channels; channel++)
        is_exact &= add_rows(histogram, channel, bins + channel * histogram->channel_bins);
    histogram->phase = is_exact ? DONE : MEASURING;
    return CORELANE_OK;
}

/* ---- Measuring what the bins do not tell ---- */

static void measure_chosen(const struct histogram *histogram, int64_t channel,
                           const struct chosen *chosen, void *partial) {
    (void)histogram;
    if (chosen->count == 0)
        return;
    struct moments moments =
        scan_kernels_for(isa_current())->moments(chosen->values, chosen->count, false);
    add_spread((struct spread *)partial + channel, (struct spread){moments, chosen->bounds});
}

static corelane_status measure_block(const corelane_work *work, void *partial,
                                     corelane_error *err) {
    (void)err;
    visit_block(work, true, measure_chosen, partial);
    return CORELANE_OK;
}

static void add_spreads(const void *context, void *total, const void *partial) {
    for (int i = 0; i < ((const struct histogram *)context)->channels; i++)
        add_spread((struct spread *)total + i, ((const struct spread *)partial)[i]);
}

static corelane_status keep_spreads(corelane_step *step, const void *total, corelane_error *err) {
    (void)err;
    struct histogram *histogram = step->state;
    for (int i = 0; i < histogram->channels; i++)
        summarise(histogram->summary[i], ((const struct spread *)total)[i]);
    histogram->phase = DONE;
    return CORELANE_OK;
}

/* ---- Planning ---- */

static corelane_status take_prefixes(struct histogram *histogram, int channel,
                                     const corelane_arg *values, corelane_error *err) {
    if (values->count > MAX_WITHIN)
        return fail(err, CORELANE_INVALID, "within has at most %d values a channel", MAX_WITHIN);
    uint32_t *prefixes = histogram->prefixes[channel];
    int count = 0;
    for (size_t i = 0; i < values->count; i++) {
        uint32_t bits;
        memcpy(&bits, &(float){(float)values->numbers[i]}, sizeof bits);
        int place = 0;
        while (place < count && prefixes[place] != bits >> DIGIT_BITS)
            place++;
        prefixes[place] = bits >> DIGIT_BITS;
        count += place == count;
    }
    histogram->prefix_counts[channel] = count;
    histogram->channel_bins = max_i64(histogram->channel_bins, (int64_t)count * DIGIT_COUNT + 1);
    for (; count < MAX_WITHIN; count++)
        prefixes[count] = DIGIT_COUNT;
    return CORELANE_OK;
}

static corelane_status start(corelane_step *step, corelane_error *err) {
    struct histogram *histogram = step->state;
    const corelane_view *input = step->inputs[0], *mask = step->args[MASK_KEY]->tensor;
    const corelane_arg *within = step->args[WITHIN];
    if (input->ndim == 0)
        return fail(err, CORELANE_INVALID, "it needs an input with a channel axis");
    if (mask && (!view_same_spatial_shape(input, mask) || mask->shape[0] == 0))
        return fail(err, CORELANE_INVALID, "the mask's shape is %s, and the input's %s",
                    shape_text(mask->ndim, mask->shape).text,
                    shape_text(input->ndim, input->shape).text);
    histogram->channels = (int)min_i64(input->shape[0], MAX_CHANNELS);
    histogram->is_narrow = input->dtype <= CORELANE_UINT16 && !within->is_set;
    histogram->is_signed = input->dtype == CORELANE_INT8 || input->dtype == CORELANE_INT16;
    int64_t bins = within->is_set                   ? 0
                   : !histogram->is_narrow          ? TABLE_COUNT * DIGIT_COUNT
                   : input->dtype == CORELANE_UINT8 ? UINT8_MAX + 1
                                                    : DIGIT_COUNT;
    histogram->channel_bins = bins + 1;
    for (int channel = 0; channel < histogram->channels; channel++) {
        histogram->prefix_counts[channel] = -1;
        bool is_listed = within->is_list && (size_t)channel < within->count;
        if (within->is_set)
            TRY(take_prefixes(histogram, channel,
                              is_listed ? within->items[channel]
                              : within->is_list
                                  ? &(corelane_arg){0}
                                  : &(corelane_arg){.count = 1, .numbers = &within->number},
                              err));
    }
    return CORELANE_OK;
}

static corelane_status declare_survey(corelane_step *step, corelane_error *err) {
    const struct histogram *histogram = step->state;
    const corelane_view *mask = step->args[MASK_KEY]->tensor;
    corelane_box box = box_whole(step->inputs[0]);
    box.end[0] = histogram->channels;
    corelane_survey survey = {sizeof survey,
                              {step->inputs[0], mask},
                              &box,
                              CORELANE_SURVEY_SETS_SHAPE |
                                  (mask ? CORELANE_SURVEY_ALL_CHANNELS : 0),
                              sizeof(struct spread) * MAX_CHANNELS,
                              histogram,
                              measure_block,
                              add_spreads,
                              keep_spreads};
    if (histogram->phase == COUNTING) {
        survey.flags |= CORELANE_SURVEY_ANY_ORDER;
        survey.total_bytes =
            (size_t)(histogram->channels * histogram->channel_bins + 1) * sizeof(int64_t);
        survey.partial = count_block;
        survey.merge = add_bins;
        survey.finish = keep_rows;
    }
    return corelane_step_survey(step, &survey, err);
}

struct tables {
    const void *data[2];
};

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct tables *tables = work->context;
    for (int i = COUNTS; i <= SUMMARY; i++)
        if (work->outputs[i] && view_bytes(work->outputs[i]) > 0)
            memcpy(work->outputs[i]->data, tables->data[i], (size_t)view_bytes(work->outputs[i]));
    return CORELANE_OK;
}

static corelane_status declare_tables(corelane_step *step, corelane_error *err) {
    const struct histogram *histogram = step->state;
    int64_t most_rows = min_i64(corelane_view_count(step->inputs[0]),
                                histogram->channels * histogram->channel_bins);
    int64_t shapes[2][2] = {{step->is_estimate ? most_rows : histogram->row_count, ROW_LENGTH},
                            {histogram->channels, SUMMARY_LENGTH}};
    for (int i = COUNTS; i <= SUMMARY; i++) {
        corelane_view *view;
        TRY(corelane_step_output(step, i, CORELANE_FLOAT64, 2, shapes[i], &view, err));
        if (view)
            view_copy_marks(view, &(corelane_view){0});
    }
    struct tables *tables = corelane_step_memory(step, sizeof *tables + sizeof histogram->summary);
    if (!tables)
        return fail_memory(err);
    *tables = (struct tables){
        {histogram->rows, memcpy(tables + 1, histogram->summary, sizeof histogram->summary)}};
    return corelane_step_whole(
        step, &(corelane_whole){sizeof(corelane_whole), run, tables, .reads_no_input = true}, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const struct histogram *histogram = step->state;
    if (histogram->phase == COUNTING)
        TRY(start(step, err));
    return histogram->phase == DONE || step->is_estimate ? declare_tables(step, err)
                                                         : declare_survey(step, err);
}

const corelane_operation op_value_counts = {
    .size = sizeof(corelane_operation),
    .name = "value_counts",
    .help =
        "Counts the finite values of each of the first 16 channels, a tile at a time. A "
        "channel of whole numbers that fit 16 bits is counted exactly. In any other, each value "
        "is read as float32 and cut to its upper 16 bits, and `within` then tells them apart.",
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_SURVEYS,
    .inputs = (const corelane_port[]){{"input", "Channels first."}, {0}},
    .outputs =
        (const corelane_port[]){
            [COUNTS] = {"counts", "float64 rows of channel, value and count, in rising order."},
            [SUMMARY] = {"summary",
                         "A float64 row for each channel: how many values are finite and how many "
                         "are not, their mean, standard deviation, least and greatest, and 1 if "
                         "the counts are exact.",
                         true},
            {0},
        },
    .params =
        (const corelane_arg_info[]){
            [MASK_KEY] = {"mask_key", CORELANE_ARG_KEY, "null",
                          "Counts only where some channel of this key is not 0."},
            [NONZERO] = {"nonzero", CORELANE_ARG_BOOL, "false",
                         "With no mask, counts only the values that are not 0."},
            [WITHIN] = {"within", CORELANE_ARG_NESTED, "null",
                        "For each channel, up to 32 numbers. Only values with the upper 16 bits "
                        "of one of them are counted, and exactly."},
            {0},
        },
    .state_bytes = sizeof(struct histogram),
    .plan = plan,
};
