#include "samples.h"

#include <stdlib.h>

#include "quantile.h"
#include "text.h"

void samples_add(json_t *object, const char *name, double value) {
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_array());
    json_array_append_new(json_object_get(object, name), json_real(value));
}

double samples_quantile(const json_t *samples, double fraction) {
    size_t count = json_array_size(samples);
    double *values = allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = json_number_value(json_array_get(samples, i));
    double value = count ? quantile(values, count, fraction, true) : 0;
    free(values);
    return value;
}
