/* Selects by radix. One histogram of 16 bits places each rank of an integer type that narrow. Other
 * types are read as float32, and a second histogram settles the low 16 bits. */
#include "kernels/intensity/percentiles.h"

#include <math.h>
#include <string.h>

#include "kernels/box.h"
#include "kernels/intensity/flat.h"

#define SIGN_DIGIT 0x8000
#define INFINITY_DIGIT 0x7f80

/* How the order of digits follows from the order of values. */
enum digit_order { ORDER_RISING, ORDER_FALLING, ORDER_SIGNED, ORDER_FLOAT };

static bool has_one_digit(corelane_dtype dtype) {
    return dtype <= CORELANE_UINT16;
}

static int64_t bin_count(const struct selection *selection) {
    return max_i64(selection->prefix_count, 1) * DIGIT_COUNT;
}

static corelane_status count_block(const corelane_work *block, void *bins, corelane_error *err) {
    (void)err;
    const struct selection *selection = &((const struct measures *)block->context)->selection;
    const struct scan_kernels *scan = scan_kernels_for(isa_current());
    bool is_narrow = has_one_digit(selection->dtype);
    struct flat flat;
    struct block_room room;
    flat_init(&flat, block->inputs[0], block->inputs[0]);
    for (int64_t i = 0; i < flat_block_count(&flat); i++) {
        const uint32_t *words =
            flat_read(&flat, i, is_narrow ? CORELANE_INT32 : CORELANE_FLOAT32, &room);
        int64_t count = flat_block_length(&flat, i);
        if (selection->prefix_count)
            scan->count_low_digits(words, count, selection->prefixes, bins);
        else
            scan->count_digits(words, count, is_narrow ? 0 : DIGIT_BITS, bins);
    }
    return CORELANE_OK;
}

static void add_bins(const void *measures, void *total, const void *partial) {
    int64_t count = bin_count(&((const struct measures *)measures)->selection);
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)total)[i] += ((const int64_t *)partial)[i];
}

static uint32_t digit_in_place(enum digit_order order, uint32_t place) {
    if (order == ORDER_FALLING || (order == ORDER_FLOAT && place < SIGN_DIGIT))
        return DIGIT_COUNT - 1 - place;
    return order == ORDER_RISING ? place : place ^ SIGN_DIGIT;
}

/* The digit of the value that has `rank` others before it. Makes that its rank within the bin. */
static uint32_t find_digit(const int64_t *bins, enum digit_order order, int64_t *rank) {
    enum { GROUP = 64 };
    uint32_t place = 0;
    /* The places of a group are adjacent bins in every order, so they sum quickly. */
    for (;; place += GROUP) {
        const int64_t *group = bins + (digit_in_place(order, place) & -(uint32_t)GROUP);
        int64_t sum = 0;
        for (int i = 0; i < GROUP; i++)
            sum += group[i];
        if (*rank < sum)
            break;
        *rank -= sum;
    }
    for (; *rank >= bins[digit_in_place(order, place)]; place++)
        *rank -= bins[digit_in_place(order, place)];
    return digit_in_place(order, place);
}

/* Where percentile i lies among the sorted values. */
static double position_of(const struct selection *selection, int i) {
    return selection->percents[i] / 100 * (double)(selection->count - 1);
}

static void interpolate(struct measures *measures, const double values[SCAN_PREFIXES]) {
    for (int i = 0; i < 2; i++) {
        double position = position_of(&measures->selection, i);
        double low = values[2 * (size_t)i], high = values[2 * (size_t)i + 1];
        measures->percentiles[i] =
            low == high ? low : low + (high - low) * (position - floor(position));
    }
    measures->has_percentiles = true;
}

static bool has_nan(const int64_t *bins) {
    for (int digit = INFINITY_DIGIT + 1; digit < SIGN_DIGIT; digit++)
        if (bins[digit] || bins[SIGN_DIGIT + digit])
            return true;
    return false;
}

/* Lists the high digits of the floats that the ranks name, for the second histogram. */
static void choose_prefixes(struct selection *selection, const int64_t *bins) {
    for (int i = 0; i < SCAN_PREFIXES; i++) {
        uint32_t prefix = find_digit(bins, ORDER_FLOAT, &selection->ranks[i]);
        int64_t place = 0;
        while (place < selection->prefix_count && selection->prefixes[place] != prefix)
            place++;
        if (place == selection->prefix_count)
            selection->prefixes[selection->prefix_count++] = prefix;
        selection->places[i] = place;
    }
    for (int i = selection->prefix_count; i < SCAN_PREFIXES; i++)
        selection->prefixes[i] = DIGIT_COUNT;
}

static double find_value(struct selection *selection, const int64_t *bins, int i) {
    if (has_one_digit(selection->dtype)) {
        bool is_signed = selection->dtype == CORELANE_INT8 || selection->dtype == CORELANE_INT16;
        uint32_t digit =
            find_digit(bins, is_signed ? ORDER_SIGNED : ORDER_RISING, &selection->ranks[i]);
        return is_signed ? (double)(int16_t)digit : digit;
    }
    uint32_t prefix = selection->prefixes[selection->places[i]];
    uint32_t bits =
        prefix << DIGIT_BITS | find_digit(bins + selection->places[i] * DIGIT_COUNT,
                                          prefix & SIGN_DIGIT ? ORDER_FALLING : ORDER_RISING,
                                          &selection->ranks[i]);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int64_t sum_of(const int64_t *bins) {
    int64_t sum = 0;
    for (int64_t i = 0; i < DIGIT_COUNT; i++)
        sum += bins[i];
    return sum;
}

static corelane_status read_bins(corelane_step *step, const void *total, corelane_error *err) {
    struct measures *measures = measures_finish(step);
    struct selection *selection = &measures->selection;
    const int64_t *bins = total;
    bool has_high_digits = !has_one_digit(selection->dtype) && !selection->prefix_count;
    double values[SCAN_PREFIXES] = {NAN, NAN, NAN, NAN};
    if (selection->count == 0 || (has_high_digits && has_nan(bins))) {
        interpolate(measures, values);
    } else if (has_high_digits) {
        choose_prefixes(selection, bins);
    } else {
        for (int i = 0; i < SCAN_PREFIXES; i++) {
            if (selection->ranks[i] >= sum_of(bins + selection->places[i] * DIGIT_COUNT))
                return fail(err, CORELANE_IO, "the input changed while it was being read");
            values[i] = find_value(selection, bins, i);
        }
        interpolate(measures, values);
    }
    return CORELANE_OK;
}

corelane_status measure_percentiles(corelane_step *step, const corelane_box *box,
                                    const double percents[2], corelane_error *err) {
    struct selection *selection = &((struct measures *)step->state)->selection;
    if (!selection->prefix_count) {
        *selection = (struct selection){{percents[0], percents[1]},
                                        box_count(box, step->inputs[0]->ndim),
                                        .dtype = step->inputs[0]->dtype};
        for (int i = 0; i < SCAN_PREFIXES; i++)
            selection->ranks[i] = (int64_t)(i % 2 ? ceil : floor)(position_of(selection, i / 2));
    }
    corelane_survey survey = {sizeof survey,
                              .flags = CORELANE_SURVEY_ANY_ORDER,
                              .total_bytes = (size_t)bin_count(selection) * sizeof(int64_t),
                              .partial = count_block,
                              .merge = add_bins,
                              .finish = read_bins};
    return measures_declare(step, box, survey, err);
}
