#include "nearest.h"

#include <string.h>

#include "proto/suggest.h"

void nearest_offer(struct nearest *nearest, const char *name) {
    struct suggestion suggestion = {nearest->word};
    suggestion_offer(&suggestion, name, strlen(name));
    size_t length = strlen(nearest->word);
    bool is_start = nearest->may_be_short && length >= 2 && !strncmp(name, nearest->word, length);
    if (!suggestion.hint[0] && !is_start)
        return;
    int slips = suggestion.hint[0] ? suggestion.slips : 1;
    if (!nearest->best || slips < nearest->slips) {
        nearest->best = name;
        nearest->slips = slips;
    }
}
