#include "worker/pull/tiles.h"

#include <math.h>

/* What one core's second cache holds, and what a byte costs for each doubling beyond that. */
#define CACHE_BYTES ((size_t)1 << 20)
#define MISS_NS_PER_BYTE 0.015
/* Bricks are no thicker than the tiles that they are cut from, so a spill wants thick ones. */
#define SPILL_TILE_BYTES ((size_t)64 << 20)

struct tile_trial {
    int64_t lengths[CORELANE_MAX_DIMS];
    size_t held_bytes;
    double cost_ns; /* if all tiles were like the middle one */
};

struct tile_search {
    const struct demand *demand;
    corelane_threads *threads;
    int64_t least[CORELANE_MAX_DIMS];
    bool is_in_order;
    size_t enough_bytes; /* tiles that hold less gain nothing more */
};

static size_t enough_bytes(const struct demand *demand, corelane_threads *threads,
                           size_t limit_bytes) {
    size_t bytes = CACHE_BYTES * (size_t)corelane_threads_count(threads);
    if (demand->goal == GOAL_SPILL)
        bytes = SPILL_TILE_BYTES;
    if (demand->goal == GOAL_SAVE && bytes < 2 * (size_t)sink_info(demand->sink)->good_slab_bytes)
        bytes = 2 * (size_t)sink_info(demand->sink)->good_slab_bytes;
    return bytes < limit_bytes ? bytes : limit_bytes;
}

/* No tile holds much more than all the values that could be computed for it. */
static bool is_small(const struct tile_search *search) {
    const struct demand *demand = search->demand;
    int64_t left_bytes = (int64_t)search->enough_bytes / 2;
    for (const struct node *node = demand->node; node && left_bytes >= 0; node = node->older)
        left_bytes -= view_bytes(&node->view);
    return left_bytes >= 0 && demand->goal != GOAL_SURVEY;
}

static void measure(const struct tile_search *search, struct tile_trial *trial) {
    const struct demand *demand = search->demand;
    int ndim = demand_ndim(demand);
    corelane_box tile = demand->box;
    for (int axis = 0; axis < ndim; axis++) {
        int64_t length = trial->lengths[axis];
        tile.begin[axis] += (box_length(&demand->box, axis) / length - 1) / 2 * length;
        tile.end[axis] = tile.begin[axis] + length;
    }
    struct puller puller = {.is_dry = true, .threads = search->threads};
    corelane_error unused;
    CHECK(demand_meet_tile(&puller, demand, &tile, &unused) == CORELANE_OK);
    trial->held_bytes = puller.peak_held_bytes;
    double doublings = trial->held_bytes > search->enough_bytes
                           ? log2((double)trial->held_bytes / (double)search->enough_bytes)
                           : 0;
    trial->cost_ns = (puller.cost_ns + puller.tile_bytes * MISS_NS_PER_BYTE * doublings) *
                     (double)box_count(&demand->box, ndim) / (double)box_count(&tile, ndim);
}

/* Tries cutting the tile in two along each axis that may be cut, and takes the cheapest way. */
static bool halve(const struct tile_search *search, struct tile_trial *trial) {
    struct tile_trial best = {.cost_ns = INFINITY};
    for (int i = 0; i < demand_ndim(search->demand); i++) {
        int axis = search->demand->order[i];
        int64_t least = search->least[axis], units = (trial->lengths[axis] - 1) / least + 1;
        if (units < 2)
            continue;
        struct tile_trial half = *trial;
        half.lengths[axis] = power_of_two_below(units) * least;
        measure(search, &half);
        /* A slower axis wins a near tie. */
        best = half.cost_ns < 0.99 * best.cost_ns ? half : best;
        if (search->is_in_order)
            break;
    }
    if (isinf(best.cost_ns))
        return false;
    *trial = best;
    return true;
}

/* Where no tile meets the limit, the cheapest may be the whole volume, and the smallest may take
 * hours. Half the memory is then worth four times the time. */
static bool is_better(const struct tile_trial *trial, const struct tile_trial *best,
                      size_t limit_bytes) {
    bool fits = trial->held_bytes <= limit_bytes;
    if (fits != (best->held_bytes <= limit_bytes))
        return fits;
    double share = fits ? 1 : (double)trial->held_bytes / (double)best->held_bytes;
    return trial->cost_ns * share * share < best->cost_ns;
}

void tiles_choose(struct demand *demand, corelane_threads *threads, size_t limit_bytes) {
    struct tile_search search = {demand, threads};
    struct tile_trial trial = {0};
    search.is_in_order = demand_rules(demand, search.least);
    for (int axis = 0; axis < CORELANE_MAX_DIMS; axis++)
        demand->lengths[axis] = trial.lengths[axis] = max_i64(box_length(&demand->box, axis), 1);
    if (demand->goal == GOAL_WHOLE || box_count(&demand->box, demand_ndim(demand)) == 0)
        return;
    search.enough_bytes = enough_bytes(demand, threads, limit_bytes);
    if (is_small(&search))
        return;
    measure(&search, &trial);
    struct tile_trial best = trial;
    while (trial.held_bytes > search.enough_bytes && halve(&search, &trial))
        if (is_better(&trial, &best, limit_bytes))
            best = trial;
    memcpy(demand->lengths, best.lengths, sizeof demand->lengths);
}
