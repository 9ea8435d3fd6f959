#include "proto/suggest.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define MAX_NAME 64

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Levenshtein distance. Ignoring bit 5 makes letters equal in either case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t row[MAX_NAME + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replace = diagonal + ((a[i - 1] | 0x20) != (b[j - 1] | 0x20));
            diagonal = row[j];
            row[j] = smaller(replace, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name, size_t length) {
    length = smaller(length, MAX_NAME);
    size_t wrong_length = strnlen(suggestion->wrong, MAX_NAME);
    size_t distance = edit_distance(suggestion->wrong, wrong_length, name, length);
    bool is_unrelated = 3 * distance > 2 * (wrong_length > length ? wrong_length : length);
    if (is_unrelated || (suggestion->hint[0] && distance >= suggestion->distance))
        return;
    suggestion->distance = distance;
    snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%.*s'?", (int)length,
             name);
}
