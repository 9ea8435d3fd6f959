#include "place.h"

#include <math.h>

static bool have_in_common(const struct cpu *a, const struct cpu *b, enum level level) {
    const bool same[] = {a->kind == b->kind, a->node == b->node, a->cache == b->cache,
                         a->core == b->core, a->id == b->id};
    for (enum level i = LEVEL_KIND; i <= level; i++)
        if (!same[i])
            return false;
    return true;
}

struct span span_group(struct span span, int begin, enum level level) {
    int end = begin;
    while (end < span.count && have_in_common(span.slots[begin].cpu, span.slots[end].cpu, level))
        end++;
    return (struct span){span.slots + begin, end - begin};
}

int span_count_groups(struct span span, enum level level) {
    int count = 0;
    for (int at = 0; at < span.count; at += span_group(span, at, level).count)
        count++;
    return count;
}

/* ---- Lanes of about equal width ---- */

/* The span is cut in two, again and again, with some of the lanes on each side. */
struct cut {
    int at, lanes_before;
    double width; /* of the lanes on the side that has the wider ones */
};

/* The best cut between two groups of `level`. While there are enough lanes, each group gets some
 * of its own. */
static struct cut find_cut(struct span span, int count, enum level level) {
    struct cut best = {.width = INFINITY};
    bool covers_nodes = level == LEVEL_KIND && count >= span_count_groups(span, LEVEL_NODE);
    enum level unit = covers_nodes ? LEVEL_NODE : level;
    int groups = span_count_groups(span, unit);
    for (int at = 0, before = 1; before < groups; before++) {
        at += span_group(span, at, unit).count;
        if (have_in_common(span.slots[at - 1].cpu, span.slots[at].cpu, level))
            continue;
        int after = span.count - at;
        int least = max_int(count >= groups ? before : 1, count - after);
        int most = min_int(count - (count >= groups ? groups - before : 1), at);
        int fair = (int)((int64_t)count * at / span.count);
        for (int guess = fair; least <= most && guess <= fair + 1; guess++) {
            int lanes = min_int(max_int(guess, least), most);
            double width = fmax((double)at / lanes, (double)after / (count - lanes));
            /* Among equals, a cut near the middle keeps the recursion shallow. */
            if (width < best.width || (width == best.width && 2 * at <= span.count))
                best = (struct cut){at, lanes, width};
        }
    }
    return best;
}

void place_evenly(struct span span, int count, int widest, int *lanes) {
    if (count == 1) {
        for (int i = 0; i < span.count; i++)
            span.slots[i].lane = *lanes;
        ++*lanes;
        return;
    }
    /* Kinds and nodes are kept apart at any cost in balance; caches and cores at a small one. */
    int balanced = min_int(widest, divide_up(span.count, count) * 4 / 3);
    struct cut cut = {0};
    for (enum level level = LEVEL_KIND; level <= LEVEL_CPU; level++) {
        cut = find_cut(span, count, level);
        if (cut.width <= (level <= LEVEL_NODE ? widest : balanced))
            break;
    }
    CHECK(cut.at > 0);
    place_evenly((struct span){span.slots, cut.at}, cut.lanes_before, widest, lanes);
    place_evenly((struct span){span.slots + cut.at, span.count - cut.at}, count - cut.lanes_before,
                 widest, lanes);
}

/* ---- Lanes of a given width ---- */

enum tenancy { CORE_FULL, CORE_SHARED, CORE_OURS, CORE_FREE };

static enum tenancy core_tenancy(struct span core, int lane, struct cpu_slot **vacant) {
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
static int take_cores(struct span span, enum tenancy tenancy, int limit, int lane) {
    int taken = 0;
    for (int at = 0; at < span.count && taken < limit;) {
        struct span core = span_group(span, at, LEVEL_CORE);
        struct cpu_slot *vacant;
        if (core_tenancy(core, lane, &vacant) == tenancy) {
            vacant->lane = lane;
            taken++;
        }
        at += core.count;
    }
    return taken;
}

/* A lane takes its part of the free cores, then their siblings, and another lane's siblings last.
 */
static void take_lanes(struct span span, int count, int width, int *lanes) {
    for (; count > 0; count--) {
        int lane = (*lanes)++;
        int part = take_cores(span, CORE_FREE, span.count, NO_LANE) / count;
        int needed = width - take_cores(span, CORE_FREE, min_int(part, width), lane);
        while (needed > 0) {
            int taken = take_cores(span, CORE_OURS, needed, lane);
            if (!taken)
                taken = take_cores(span, CORE_FREE, 1, lane);
            if (!taken)
                taken = take_cores(span, CORE_SHARED, 1, lane);
            CHECK(taken > 0);
            needed -= taken;
        }
    }
}

#define MAX_GROUPS 256

struct group {
    struct span span;
    int cores, room, lanes;
};

/* The group for one more lane, or NULL: the least crowded, but the fastest kind for as long as it
 * has whole cores. */
static struct group *choose_group(struct group *groups, int count, int width, enum level level) {
    struct group *best = NULL;
    double best_load = INFINITY;
    for (struct group *group = groups; group < groups + count; group++) {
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
static int count_fitting(struct span span, int width, enum level level) {
    int count = 0;
    for (int at = 0; at < span.count; at += span_group(span, at, level).count)
        count += span_group(span, at, level).count / width;
    return count;
}

static void deal_lanes(struct span span, int count, int width, enum level level, int *lanes) {
    int group_count = level == LEVEL_CORE ? 0 : span_count_groups(span, level);
    if (group_count == 0 || group_count > MAX_GROUPS) {
        take_lanes(span, count, width, lanes);
        return;
    }
    /* A whole core is worth more than a shared cache. */
    bool wants_cores = level == LEVEL_CACHE && count * width <= span_count_groups(span, LEVEL_CORE);
    bool fits_nodes = count_fitting(span, width, LEVEL_NODE) >= count;
    struct group groups[MAX_GROUPS];
    int room = 0;
    for (int i = 0, at = 0; i < group_count; at += groups[i++].span.count) {
        struct span part = span_group(span, at, level);
        groups[i] = (struct group){part, span_count_groups(part, LEVEL_CORE), part.count / width};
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
        deal_lanes(groups[i].span, groups[i].lanes, width, level + 1, lanes);
    take_lanes(span, count - dealt, width, lanes);
}

void place_exactly(struct span span, int count, int width, int *lanes) {
    deal_lanes(span, count, width, LEVEL_KIND, lanes);
}

void place_filling(struct span span, int width, int *lanes) {
    int fitting = count_fitting(span, width, LEVEL_NODE);
    place_exactly(span, fitting ? fitting : span.count / width, width, lanes);
    for (int at = 0; at < span.count;) {
        struct span node = span_group(span, at, LEVEL_NODE);
        int rest = 0;
        for (int i = 0; i < node.count; i++)
            rest += node.slots[i].lane == NO_LANE;
        CHECK(rest < width);
        if (rest)
            take_lanes(node, 1, rest, lanes);
        at += node.count;
    }
}
