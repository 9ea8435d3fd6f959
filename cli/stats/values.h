/* The values of one channel in a whole dataset, merged from the rows of `value_counts`.
 *
 * Some samples give exact counts, and others only count by a value's upper 16 bits. Those bins
 * place every percentile. A second look at those samples, inside just these bins, makes it exact.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VALUES_LEAST_WHOLE INT16_MIN
#define VALUES_WHOLE_COUNT (UINT16_MAX + 1 - VALUES_LEAST_WHOLE)
#define MAX_PERCENTILES 16

/* Starts as zero. The order in which counts are added does not matter. */
struct values {
    int64_t total;
    int64_t *whole;  /* the exact counts, from VALUES_LEAST_WHOLE on; or NULL */
    int64_t *coarse; /* the others by their bins, in rising order; or NULL */
    size_t focus_count;
    struct focus {
        uint32_t bin;
        int64_t before;  /* values in lower bins */
        int64_t missing; /* values in this bin that `counts` lacks */
        int64_t *counts; /* of each value in the bin, in rising order */
    } focuses[2 * MAX_PERCENTILES];
};

void values_add(struct values *values, double value, int64_t count, bool is_exact);

/* Once all are added: chooses the bins that hold these percentiles. */
void values_focus(struct values *values, const double *percents, size_t count);

/* A value that lies in one of those bins, for the parameter `within`. */
double values_of_focus(const struct values *values, size_t index);

/* Takes an exact count of values that were added as coarse. */
void values_refine(struct values *values, double value, int64_t count);

/* One of the percentiles in focus, interpolated as NumPy does. It is NaN if there are no values, or
 * if the counts of the second look do not match those of the first. */
double values_percentile(const struct values *values, double percent);

void values_free(struct values *values);
