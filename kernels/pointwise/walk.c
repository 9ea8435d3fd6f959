#include "kernels/pointwise/walk.h"

#include <stdlib.h>

#include "proto/view.h"

void walk_init(struct walk *walk, const corelane_view *view) {
    walk->ndim = view->ndim;
    walk->port_count = 0;
    for (int i = 0; i < view->ndim; i++)
        walk->axes[i].length = view->shape[i];
    walk_add_port(walk, view->strides);
}

int walk_add_port(struct walk *walk, const int64_t *steps) {
    CHECK(walk->port_count < WALK_MAX_PORTS);
    for (int i = 0; i < walk->ndim; i++)
        walk->axes[i].steps[walk->port_count] = steps[i];
    return walk->port_count++;
}

void walk_move_axis(struct walk *walk, int from, int to) {
    if (from == to)
        return;
    struct walk_axis moved = walk->axes[from];
    for (int step = to > from ? 1 : -1; from != to; from += step)
        walk->axes[from] = walk->axes[from + step];
    walk->axes[to] = moved;
}

static bool can_join(const struct walk_axis *outer, const struct walk_axis *inner, int port_count) {
    for (int port = 0; port < port_count; port++)
        if (outer->steps[port] != inner->steps[port] * inner->length)
            return false;
    return true;
}

void walk_simplify(struct walk *walk) {
    struct walk_axis *axes = walk->axes;
    for (int i = 1; i < walk->ndim; i++) {
        int place = i;
        while (place > 0 && llabs(axes[place - 1].steps[0]) < llabs(axes[i].steps[0]))
            place--;
        walk_move_axis(walk, i, place);
    }
    int kept = 0;
    for (int i = 0; i < walk->ndim; i++) {
        if (axes[i].length == 1)
            continue;
        if (kept > 0 && can_join(&axes[kept - 1], &axes[i], walk->port_count))
            axes[i].length *= axes[--kept].length;
        axes[kept++] = axes[i];
    }
    for (; kept < 2; kept++) {
        axes[kept] = (struct walk_axis){.length = 1};
        walk_move_axis(walk, kept, 0);
    }
    walk->ndim = kept;
}
