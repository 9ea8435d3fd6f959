#include "kernels/params.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

corelane_status arg_per_axis(const corelane_arg *arg, const char *name, int count, double *out,
                             corelane_error *err) {
    if (arg->count != 1 && arg->count != (size_t)count)
        return fail(err, CORELANE_INVALID, "%s has %zu values but the input has %d spatial %s",
                    name, arg->count, count, count == 1 ? "axis" : "axes");
    for (int i = 0; i < count; i++)
        out[i] = arg->numbers[arg->count == 1 ? 0 : i];
    return CORELANE_OK;
}

corelane_status arg_check_range(const corelane_arg *arg, const char *name, bool may_be_one,
                                corelane_error *err) {
    if (arg->count == 2 || (arg->count == 1 && may_be_one))
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%s must be %s[low, high], but has %zu values", name,
                may_be_one ? "one number or " : "", arg->count);
}

/* Where rounding leaves something over, the last place that has any weight takes it. */
int64_t draw_weighted(corelane_step *step, const double *weights, int64_t count) {
    double total = 0;
    for (int64_t place = 0; place < count; place++)
        total += weights[place];
    double rest = corelane_step_uniform(step) * total;
    int64_t found = 0;
    for (int64_t place = 0; place < count && rest >= 0; rest -= weights[place++])
        found = weights[place] > 0 ? place : found;
    return found;
}

corelane_edge arg_edge(const corelane_arg *padding_mode) {
    static const struct {
        const char *name;
        corelane_edge edge;
    } edges[] = {
        {"border", CORELANE_EDGE_REPLICATE},
        {"edge", CORELANE_EDGE_REPLICATE},
        {"replicate", CORELANE_EDGE_REPLICATE},
        {"zeros", CORELANE_EDGE_CONSTANT},
        {"constant", CORELANE_EDGE_CONSTANT},
        {"reflection", CORELANE_EDGE_SYMMETRIC},
        {"symmetric", CORELANE_EDGE_SYMMETRIC},
        {"reflect", CORELANE_EDGE_REFLECT},
        {"wrap", CORELANE_EDGE_WRAP},
        {"circular", CORELANE_EDGE_WRAP},
        {"mean", CORELANE_EDGE_MEAN},
        {"median", CORELANE_EDGE_MEDIAN},
        {"minimum", CORELANE_EDGE_MINIMUM},
        {"maximum", CORELANE_EDGE_MAXIMUM},
        {"cut", CORELANE_EDGE_CUT},
    };
    size_t i = 0;
    while (i < COUNT_OF(edges) && strcmp(padding_mode->text, edges[i].name) != 0)
        i++;
    CHECK(i < COUNT_OF(edges));
    return edges[i].edge;
}

void step_warn(corelane_step *step, const char *format, ...) {
    char text[CORELANE_MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    corelane_step_warn(step, text);
}
