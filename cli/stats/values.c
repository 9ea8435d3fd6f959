#include "values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

#define BIN_BITS 16
#define BIN_COUNT (1 << BIN_BITS)
#define SIGN_BIT 0x80000000U

/* The bits of a float32, changed so that they rise as it does. */
static uint32_t key_of(double value) {
    uint32_t bits;
    memcpy(&bits, &(float){(float)value}, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static double value_of(uint32_t key) {
    float value;
    memcpy(&value, &(uint32_t){key & SIGN_BIT ? key ^ SIGN_BIT : ~key}, sizeof value);
    return value;
}

void values_add(struct values *values, double value, int64_t count, bool is_exact) {
    int64_t **bins = is_exact ? &values->whole : &values->coarse;
    if (!*bins)
        *bins = allocate(is_exact ? VALUES_WHOLE_COUNT : BIN_COUNT, sizeof **bins);
    (*bins)[is_exact ? (int64_t)value - VALUES_LEAST_WHOLE : key_of(value) >> BIN_BITS] += count;
    values->total += count;
}

static double position_of(const struct values *values, double percent) {
    return percent / 100 * (double)(values->total - 1);
}

static struct focus *find_focus(struct values *values, uint32_t bin) {
    for (size_t i = 0; i < values->focus_count; i++)
        if (values->focuses[i].bin == bin)
            return &values->focuses[i];
    return NULL;
}

static void focus_on_rank(struct values *values, const int64_t *bins, int64_t rank) {
    struct focus focus = {0};
    for (; focus.before + bins[focus.bin] <= rank; focus.bin++)
        focus.before += bins[focus.bin];
    if (find_focus(values, focus.bin))
        return;
    focus.missing = bins[focus.bin];
    focus.counts = allocate(BIN_COUNT, sizeof *focus.counts);
    values->focuses[values->focus_count++] = focus;
}

void values_focus(struct values *values, const double *percents, size_t count) {
    int64_t *bins = allocate(BIN_COUNT, sizeof *bins);
    if (values->coarse)
        memcpy(bins, values->coarse, BIN_COUNT * sizeof *bins);
    for (int i = 0; values->whole && i < VALUES_WHOLE_COUNT; i++)
        bins[key_of(i + VALUES_LEAST_WHOLE) >> BIN_BITS] += values->whole[i];
    for (size_t i = 0; values->total > 0 && i < count; i++) {
        focus_on_rank(values, bins, (int64_t)floor(position_of(values, percents[i])));
        focus_on_rank(values, bins, (int64_t)ceil(position_of(values, percents[i])));
    }
    free(bins);
    for (int i = 0; values->whole && i < VALUES_WHOLE_COUNT; i++)
        if (values->whole[i] > 0)
            values_refine(values, i + VALUES_LEAST_WHOLE, values->whole[i]);
}

/* The middle of the bin, which is never a zero whose sign could get lost. */
double values_of_focus(const struct values *values, size_t index) {
    return value_of(values->focuses[index].bin << BIN_BITS | BIN_COUNT / 2);
}

void values_refine(struct values *values, double value, int64_t count) {
    struct focus *focus = find_focus(values, key_of(value) >> BIN_BITS);
    if (!focus)
        return;
    focus->counts[key_of(value) % BIN_COUNT] += count;
    focus->missing -= count;
}

static double value_of_rank(const struct values *values, int64_t rank) {
    for (const struct focus *focus = values->focuses; focus < values->focuses + values->focus_count;
         focus++) {
        int64_t left = rank - focus->before;
        for (uint32_t low = 0; focus->missing == 0 && left >= 0 && low < BIN_COUNT; low++)
            if ((left -= focus->counts[low]) < 0)
                return value_of(focus->bin << BIN_BITS | low);
    }
    return NAN;
}

double values_percentile(const struct values *values, double percent) {
    double position = position_of(values, percent);
    double low = value_of_rank(values, (int64_t)floor(position));
    double high = value_of_rank(values, (int64_t)ceil(position));
    return low + (high - low) * (position - floor(position));
}

void values_free(struct values *values) {
    for (size_t i = 0; i < values->focus_count; i++)
        free(values->focuses[i].counts);
    free(values->whole);
    free(values->coarse);
}
