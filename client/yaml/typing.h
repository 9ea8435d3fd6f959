/* Marks that come with pasted or word-processed text. They are hard to see, and YAML either refuses
 * them in the words of its grammar or takes them for part of a name. */
#pragma once

#include "proto/writer.h"

struct typing_hint {
    char text[128]; /* "" or "; line 3 has a no-break space; replace it with a plain one" */
};

/* The likely cause of a fault that was found in line `last`, in something that starts in line
 * `first`. Lines count from 0. */
struct typing_hint typing_explain(struct span text, size_t first, size_t last);

/* What is wrong with an unquoted word, such as "a no-break space; replace it...". NULL if nothing.
 */
const char *typing_check_word(const char *word);
