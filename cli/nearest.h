/* The name that a mistyped word meant, by the rule that workers follow too. */
#pragma once

#include <stdbool.h>

/* Set `word`, offer every valid name, and read `best`. That stays NULL if none is near. */
struct nearest {
    const char *word;
    bool may_be_short; /* the start of a name counts too */
    const char *best;
    int slips;
};

void nearest_offer(struct nearest *nearest, const char *name);
