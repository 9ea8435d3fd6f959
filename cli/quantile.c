#include "quantile.h"

#include <math.h>
#include <stdlib.h>

#include "text.h"

static int compare_numbers(const void *one, const void *other) {
    double first = *(const double *)one, second = *(const double *)other;
    return (first > second) - (first < second);
}

double quantile(const double *numbers, size_t count, double share, bool interpolates) {
    double *sorted = allocate(count + 1, sizeof *sorted), value = NAN;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(numbers[i]))
            sorted[kept++] = numbers[i];
    qsort(sorted, kept, sizeof *sorted, compare_numbers);
    if (kept > 0) {
        double position = share * (double)(kept - 1);
        size_t low = (size_t)position;
        value = sorted[low];
        if (interpolates && position > (double)low)
            value += (sorted[low + 1] - value) * (position - (double)low);
    }
    free(sorted);
    return value;
}
