#include "client/step_totals.h"

#include <stdio.h>
#include <stdlib.h>

#define WORTH_REPLACING_SHARE 0.2

void step_totals_free(struct step_totals *totals) {
    free(totals->list);
}

struct step_total *step_totals_find(struct step_totals *totals, const struct step_time *step) {
    struct step_total *list = totals->list;
    for (size_t i = 0; i < totals->count; i++)
        if (list[i].is_python == step->is_python &&
            strncmp(list[i].name, step->name, sizeof list->name - 1) == 0)
            return &list[i];
    if (totals->count == MAX_STEP_TOTALS ||
        !(list = realloc(list, (totals->count + 1) * sizeof *list)))
        return NULL;
    totals->list = list;
    struct step_total *added = &list[totals->count++];
    *added = (struct step_total){.is_python = step->is_python};
    snprintf(added->name, sizeof added->name, "%s", step->name);
    return added;
}

uint64_t step_totals_ns(const struct step_totals *totals) {
    uint64_t ns = 0;
    for (size_t i = 0; i < totals->count; i++)
        ns += totals->list[i].ns;
    return ns;
}

const struct step_total *step_totals_worth_replacing(const struct step_totals *totals) {
    const struct step_total *slowest = NULL;
    for (size_t i = 0; i < totals->count; i++)
        if (totals->list[i].is_python && totals->list[i].ns > (slowest ? slowest->ns : 0))
            slowest = &totals->list[i];
    double least_ns = WORTH_REPLACING_SHARE * (double)step_totals_ns(totals);
    return slowest && (double)slowest->ns >= least_ns ? slowest : NULL;
}
