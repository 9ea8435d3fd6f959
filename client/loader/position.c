#include "client/loader/position.h"

bool position_is_delivered(const struct loader_position *position, int64_t batch) {
    for (size_t i = 0; i < position->early_count; i++)
        if (position->early[i] == batch)
            return true;
    return batch < position->batch;
}

void position_mark_delivered(struct loader_position *position, int64_t batch) {
    if (batch != position->batch) {
        position->early[position->early_count++] = batch;
        return;
    }
    position->batch++;
    while (position_is_delivered(position, position->batch))
        position->batch++;
    size_t kept = 0;
    for (size_t i = 0; i < position->early_count; i++)
        if (position->early[i] > position->batch)
            position->early[kept++] = position->early[i];
    position->early_count = kept;
}
