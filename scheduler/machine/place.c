#include "scheduler/machine/place.h"

#include <math.h>

static bool have_in_common(const struct cpu *a, const struct cpu *b, enum level level) {
    const bool same[] = {a->kind == b->kind, a->node == b->node, a->cache == b->cache,
                         a->core == b->core, a->id == b->id};
    for (enum level i = LEVEL_KIND; i <= level; i++)
        if (!same[i])
            return false;
    return true;
}

struct cpu_range range_group(struct cpu_range range, int begin, enum level level) {
    int end = begin;
    while (end < range.count && have_in_common(range.slots[begin].cpu, range.slots[end].cpu, level))
        end++;
    return (struct cpu_range){range.slots + begin, end - begin};
}

int range_count_groups(struct cpu_range range, enum level level) {
    int count = 0;
    for (int at = 0; at < range.count; at += range_group(range, at, level).count)
        count++;
    return count;
}

/* ---- Lanes of about equal width ---- */

/* The range is cut in two, again and again, with some of the lanes on each side. */
struct cut {
    int at, lanes_before;
    double width; /* of the lanes on the side that has the wider ones */
};

/* The best cut between two groups of `level`. While there are enough lanes, each group gets some
 * of its own. */
static struct cut find_cut(struct cpu_range range, int count, enum level level) {
    struct cut best = {.width = INFINITY};
    bool covers_nodes = level == LEVEL_KIND && count >= range_count_groups(range, LEVEL_NODE);
    enum level unit = covers_nodes ? LEVEL_NODE : level;
    int groups = range_count_groups(range, unit);
    for (int at = 0, before = 1; before < groups; before++) {
        at += range_group(range, at, unit).count;
        if (have_in_common(range.slots[at - 1].cpu, range.slots[at].cpu, level))
            continue;
        int after = range.count - at;
        int least = max_int(count >= groups ? before : 1, count - after);
        int most = min_int(count - (count >= groups ? groups - before : 1), at);
        int fair = (int)((int64_t)count * at / range.count);
        for (int guess = fair; least <= most && guess <= fair + 1; guess++) {
            int lanes = min_int(max_int(guess, least), most);
            double width = fmax((double)at / lanes, (double)after / (count - lanes));
            /* Among equals, a cut near the middle keeps the recursion shallow. */
            if (width < best.width || (width == best.width && 2 * at <= range.count))
                best = (struct cut){at, lanes, width};
        }
    }
    return best;
}

void place_evenly(struct cpu_range range, int count, int widest, int *lanes) {
    if (count == 1) {
        for (int i = 0; i < range.count; i++)
            range.slots[i].lane = *lanes;
        ++*lanes;
        return;
    }
    /* Kinds and nodes are kept apart at any cost in balance; caches and cores at a small one. */
    int balanced = min_int(widest, divide_up(range.count, count) * 4 / 3);
    struct cut cut = {0};
    for (enum level level = LEVEL_KIND; level <= LEVEL_CPU; level++) {
        cut = find_cut(range, count, level);
        if (cut.width <= (level <= LEVEL_NODE ? widest : balanced))
            break;
    }
    CHECK(cut.at > 0);
    place_evenly((struct cpu_range){range.slots, cut.at}, cut.lanes_before, widest, lanes);
    place_evenly((struct cpu_range){range.slots + cut.at, range.count - cut.at},
                 count - cut.lanes_before, widest, lanes);
}

/* ---- Lanes of a given width ---- */

enum tenancy { CORE_FULL, CORE_SHARED, CORE_OURS, CORE_FREE };

static enum tenancy core_tenancy(struct cpu_range core, int lane, struct cpu_slot **vacant) {
    enum tenancy tenancy = CORE_FREE;
    *vacant = NULL;
    for (int i = core.count - 1; i >= 0; i--) {
        if (core.slots[i].lane == NO_LANE)
            *vacant = &core.slots[i];
        else if (tenancy != CORE_OURS)
            tenancy = core.slots[i].lane == lane ? CORE_OURS : CORE_SHARED;
    }
    return *vacant ? tenancy : CORE_FULL;
}

/* Gives `lane` one slot on each of up to `limit` cores of that tenancy, or with NO_LANE only
 * counts them. */
static int take_cores(struct cpu_range range, enum tenancy tenancy, int limit, int lane) {
    int taken = 0;
    for (int at = 0; at < range.count && taken < limit;) {
        struct cpu_range core = range_group(range, at, LEVEL_CORE);
        struct cpu_slot *vacant;
        if (core_tenancy(core, lane, &vacant) == tenancy) {
            vacant->lane = lane;
            taken++;
        }
        at += core.count;
    }
    return taken;
}

/* A lane takes its part of the free cores first, and then their siblings. It takes the siblings of
 * another lane's cores last. */
static void take_lanes(struct cpu_range range, int count, int width, int *lanes) {
    for (; count > 0; count--) {
        int lane = (*lanes)++;
        int part = take_cores(range, CORE_FREE, range.count, NO_LANE) / count;
        int needed = width - take_cores(range, CORE_FREE, min_int(part, width), lane);
        while (needed > 0) {
            int taken = take_cores(range, CORE_OURS, needed, lane);
            if (!taken)
                taken = take_cores(range, CORE_FREE, 1, lane);
            if (!taken)
                taken = take_cores(range, CORE_SHARED, 1, lane);
            CHECK(taken > 0);
            needed -= taken;
        }
    }
}

#define MAX_GROUPS 256

struct cpu_group {
    struct cpu_range range;
    int cores, room, lanes;
};

/* The group for one more lane, or NULL: the least crowded, but the fastest kind for as long as it
 * has whole cores. */
static struct cpu_group *choose_group(struct cpu_group *groups, int count, int width,
                                      enum level level) {
    struct cpu_group *best = NULL;
    double best_load = INFINITY;
    for (struct cpu_group *group = groups; group < groups + count; group++) {
        double load = (double)(group->lanes + 1) * width / group->cores;
        if (level == LEVEL_KIND && load <= 1)
            load = 0;
        if (group->lanes < group->room && load < best_load) {
            best = group;
            best_load = load;
        }
    }
    return best;
}

/* How many lanes fit with none crossing a boundary of `level`. */
static int count_fitting(struct cpu_range range, int width, enum level level) {
    int count = 0;
    for (int at = 0; at < range.count; at += range_group(range, at, level).count)
        count += range_group(range, at, level).count / width;
    return count;
}

static void deal_lanes(struct cpu_range range, int count, int width, enum level level, int *lanes) {
    int group_count = level == LEVEL_CORE ? 0 : range_count_groups(range, level);
    if (group_count == 0 || group_count > MAX_GROUPS) {
        take_lanes(range, count, width, lanes);
        return;
    }
    /* A whole core is worth more than a shared cache. */
    bool wants_cores =
        level == LEVEL_CACHE && count * width <= range_count_groups(range, LEVEL_CORE);
    bool fits_nodes = count_fitting(range, width, LEVEL_NODE) >= count;
    struct cpu_group groups[MAX_GROUPS];
    int room = 0;
    for (int i = 0, at = 0; i < group_count; at += groups[i++].range.count) {
        struct cpu_range part = range_group(range, at, level);
        groups[i] =
            (struct cpu_group){part, range_count_groups(part, LEVEL_CORE), part.count / width};
        if (wants_cores)
            groups[i].room = groups[i].cores / width;
        else if (level == LEVEL_KIND && fits_nodes)
            groups[i].room = count_fitting(part, width, LEVEL_NODE);
        room += groups[i].room;
    }
    int dealt = level == LEVEL_CACHE && room < count ? 0 : min_int(room, count);
    for (int i = 0; i < dealt; i++)
        choose_group(groups, group_count, width, level)->lanes++;
    for (int i = 0; i < group_count; i++)
        deal_lanes(groups[i].range, groups[i].lanes, width, level + 1, lanes);
    take_lanes(range, count - dealt, width, lanes);
}

void place_exactly(struct cpu_range range, int count, int width, int *lanes) {
    deal_lanes(range, count, width, LEVEL_KIND, lanes);
}

void place_filling(struct cpu_range range, int width, int *lanes) {
    int fitting = count_fitting(range, width, LEVEL_NODE);
    place_exactly(range, fitting ? fitting : range.count / width, width, lanes);
    for (int at = 0; at < range.count;) {
        struct cpu_range node = range_group(range, at, LEVEL_NODE);
        int rest = 0;
        for (int i = 0; i < node.count; i++)
            rest += node.slots[i].lane == NO_LANE;
        CHECK(rest < width);
        if (rest)
            take_lanes(node, 1, rest, lanes);
        at += node.count;
    }
}
