#include "samples.h"

#include <stdlib.h>

#include "text.h"

void samples_add(json_t *object, const char *name, double value) {
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_array());
    json_array_append_new(json_object_get(object, name), json_real(value));
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double samples_quantile(const json_t *samples, double fraction) {
    size_t count = json_array_size(samples);
    double *values = allocate(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = json_number_value(json_array_get(samples, i));
    qsort(values, count, sizeof *values, compare);
    double place = count ? fraction * (double)(count - 1) : 0;
    size_t below = (size_t)place;
    double value = values[below] + (place - (double)below) * (values[below + 1] - values[below]);
    free(values);
    return value;
}
