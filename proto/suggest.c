#include "proto/suggest.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define MAX_NAME 64

/* A name in lower case and without its separators, so that RandFlip is rand_flip. */
struct letters {
    char text[MAX_NAME];
    size_t length;
};

static struct letters letters_of(const char *name, size_t length) {
    struct letters letters = {0};
    for (size_t i = 0; i < length && letters.length < MAX_NAME; i++)
        if (!strchr("_- ", name[i]))
            letters.text[letters.length++] = (char)(name[i] | 0x20);
    return letters;
}

/* Whether at most `slips` letters are wrong, missing, added, or swapped with the next. */
static bool is_within(const char *a, size_t a_length, const char *b, size_t b_length, int slips) {
    for (; a_length > 0 && b_length > 0 && *a == *b; a++, b++, a_length--, b_length--) {
    }
    if (a_length == 0 || b_length == 0)
        return a_length + b_length <= (size_t)slips;
    if (slips-- == 0)
        return false;
    bool is_swap = a_length > 1 && b_length > 1 && a[0] == b[1] && a[1] == b[0];
    return is_within(a + 1, a_length - 1, b + 1, b_length - 1, slips) ||
           is_within(a + 1, a_length - 1, b, b_length, slips) ||
           is_within(a, a_length, b + 1, b_length - 1, slips) ||
           (is_swap && is_within(a + 2, a_length - 2, b + 2, b_length - 2, slips));
}

void suggestion_offer(struct suggestion *suggestion, const char *name, size_t length) {
    struct letters wrong = letters_of(suggestion->wrong, strlen(suggestion->wrong));
    struct letters right = letters_of(name, length);
    /* A name that only goes on further is another word, as rand_rotate90 is to rand_rotate. */
    bool is_start = strncmp(wrong.text, right.text, wrong.length) == 0;
    int most = wrong.length < 3 ? 0 : wrong.length < 8 || is_start ? 1 : 2;
    for (int slips = 0; slips <= most && (!suggestion->hint[0] || slips < suggestion->slips);
         slips++) {
        if (!is_within(wrong.text, wrong.length, right.text, right.length, slips))
            continue;
        suggestion->slips = slips;
        snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%.*s'?",
                 length < MAX_NAME ? (int)length : MAX_NAME, name);
    }
}
