/* Where the workers' time went, by the steps' names. A pool and each loader have such totals. */
#pragma once

#include "proto/task.h"

#define MAX_STEP_TOTALS 1024

struct step_total {
    char name[64];
    bool is_python;
    uint64_t ns;
    uint64_t calls, queue_ns, bytes, retries; /* only a pool counts these */
};

/* Starts as zero. */
struct step_totals {
    struct step_total *list;
    size_t count;
};

void step_totals_free(struct step_totals *totals);

/* The step's total, which starts at zero. NULL if there is no room for one more. */
struct step_total *step_totals_find(struct step_totals *totals, const struct step_time *step);

uint64_t step_totals_ns(const struct step_totals *totals);

/* The slowest Python step, if it takes at least a fifth of all steps' time; else NULL. */
const struct step_total *step_totals_worth_replacing(const struct step_totals *totals);
