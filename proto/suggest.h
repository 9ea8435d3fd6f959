/* Finds the valid name that a mistyped one most likely meant. */
#pragma once

#include <stddef.h>

/* Start it with `wrong` set, offer every valid name, then read `hint`. */
struct suggestion {
    const char *wrong;
    size_t distance;
    char hint[96]; /* "" or "; did you mean 'zoom'?" */
};

void suggestion_offer(struct suggestion *suggestion, const char *name, size_t length);
