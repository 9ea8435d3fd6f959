/* Finds the valid name that a mistyped one meant. Only a slip of the fingers counts: a name that
 * merely looks alike does something else, as `bmm` does for `sum`. */
#pragma once

#include <stddef.h>

/* Start it with `wrong` set, offer every valid name, then read `hint`. */
struct suggestion {
    const char *wrong;
    int slips;
    char hint[96]; /* "" or "; did you mean 'zoom'?" */
};

void suggestion_offer(struct suggestion *suggestion, const char *name, size_t length);
