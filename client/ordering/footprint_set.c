#include "client/ordering/footprint_set.h"

#include <stdlib.h>
#include <string.h>

#include "proto/view.h"

#define COORDINATES 4 /* the address, and the address modulo each of the three largest strides */
#define MAX_LOOSE 8   /* so few are compared sooner than they are given cells */
#define FIRST_BUCKETS 8

/* What the members of a grid have in common. Each lies in the cell where it starts. */
struct grid_shape {
    int64_t periods[COORDINATES]; /* 0 for the address itself, and after the last stride */
    int cell_bits[COORDINATES];   /* no member is longer than a cell */
};

struct footprint_grid {
    LIST_ENTRY(footprint_grid) link;
    struct grid_shape shape;
    int64_t longest[COORDINATES];
    size_t count, bucket_count;  /* a search counts as a member, so that it keeps the grid alive */
    struct member_list *buckets; /* in each, the newest member comes first */
};

/* Where a footprint lies along one coordinate. It may wrap round the period. */
struct wrapping_interval {
    int64_t start, length;
};

static struct wrapping_interval project(const struct footprint *footprint, int64_t period) {
    if (period == 0)
        return (struct wrapping_interval){footprint->start, footprint_span_bytes(footprint)};
    int64_t length = footprint->run_bytes;
    for (int i = 0; i < footprint->axis_count; i++)
        length += footprint->axes[i].stride % period * (footprint->axes[i].length - 1);
    return (struct wrapping_interval){footprint->start % period, min_i64(length, period)};
}

static int count_coordinates(const struct grid_shape *shape) {
    int count = 1;
    while (count < COORDINATES && shape->periods[count])
        count++;
    return count;
}

/* Neighbours along the last coordinate get neighbouring buckets. */
static uint64_t add_to_cell(uint64_t cell, int64_t index) {
    cell *= UINT64_C(0x9e3779b97f4a7c15);
    return (cell ^ cell >> 32) + (uint64_t)index;
}

static struct member_list *bucket_of(const struct footprint_grid *grid, uint64_t cell) {
    return &grid->buckets[cell & (grid->bucket_count - 1)];
}

/* ---- Adding and removing ---- */

/* The heads must differ. */
static void move_reversed(struct member_list *to, struct member_list *from) {
    for (struct set_member *member; (member = LIST_FIRST(from));) {
        LIST_REMOVE(member, link);
        LIST_INSERT_HEAD(to, member, link);
    }
}

static void grow(struct footprint_grid *grid) {
    struct member_list *old = grid->buckets;
    size_t old_count = grid->bucket_count;
    struct member_list *buckets = calloc(4 * old_count, sizeof *buckets);
    if (!buckets)
        return;
    grid->buckets = buckets;
    grid->bucket_count *= 4;
    for (size_t i = 0; i < old_count; i++) {
        struct member_list oldest_first = {0};
        move_reversed(&oldest_first, &old[i]);
        for (struct set_member *member; (member = LIST_FIRST(&oldest_first));) {
            LIST_REMOVE(member, link);
            LIST_INSERT_HEAD(bucket_of(grid, member->cell), member, link);
        }
    }
    free(old);
}

/* NULL if memory ran out. */
static struct footprint_grid *grid_for(struct footprint_set *set, const struct grid_shape *shape) {
    struct footprint_grid *grid;
    LIST_FOREACH(grid, &set->grids, link) {
        if (memcmp(&grid->shape, shape, sizeof *shape) == 0)
            return grid;
    }
    if (!(grid = malloc(sizeof *grid)))
        return NULL;
    *grid = (struct footprint_grid){.shape = *shape, .bucket_count = FIRST_BUCKETS};
    if (!(grid->buckets = calloc(FIRST_BUCKETS, sizeof *grid->buckets))) {
        free(grid);
        return NULL;
    }
    LIST_INSERT_HEAD(&set->grids, grid, link);
    return grid;
}

static bool move_to_grid(struct set_member *member) {
    const struct footprint *footprint = &member->footprint;
    struct grid_shape shape = {0};
    int64_t lengths[COORDINATES] = {0};
    member->cell = 0;
    for (int i = 0; i < COORDINATES && i <= footprint->axis_count; i++) {
        shape.periods[i] = i == 0 ? 0 : footprint->axes[i - 1].stride;
        struct wrapping_interval interval = project(footprint, shape.periods[i]);
        lengths[i] = interval.length;
        shape.cell_bits[i] = 64 - __builtin_clzll((uint64_t)(interval.length - 1) | 1);
        member->cell = add_to_cell(member->cell, interval.start >> shape.cell_bits[i]);
    }
    struct footprint_grid *grid = member->grid = grid_for(member->set, &shape);
    if (!grid)
        return false;
    if (++grid->count > grid->bucket_count)
        grow(grid);
    for (int i = 0; i < COORDINATES; i++)
        grid->longest[i] = max_i64(grid->longest[i], lengths[i]);
    LIST_REMOVE(member, link);
    LIST_INSERT_HEAD(bucket_of(grid, member->cell), member, link);
    return true;
}

static void settle_loose(struct footprint_set *set) {
    struct set_member *member = LIST_FIRST(&set->loose);
    for (int i = 0; member && i < MAX_LOOSE && LIST_EMPTY(&set->grids); i++)
        member = LIST_NEXT(member, link);
    if (!member)
        return;
    struct member_list oldest_first = {0};
    move_reversed(&oldest_first, &set->loose);
    while ((member = LIST_FIRST(&oldest_first)) && move_to_grid(member))
        continue;
    move_reversed(&set->loose, &oldest_first);
}

static void leave_grid(struct footprint_grid *grid) {
    if (--grid->count > 0)
        return;
    LIST_REMOVE(grid, link);
    free(grid->buckets);
    free(grid);
}

void footprint_set_add(struct footprint_set *set, struct set_member *member) {
    member->set = set;
    member->grid = NULL;
    LIST_INSERT_HEAD(&set->loose, member, link);
}

void footprint_set_remove(struct set_member *member) {
    LIST_REMOVE(member, link);
    member->set = NULL;
    if (member->grid)
        leave_grid(member->grid);
}

/* ---- Finding ---- */

struct query {
    const struct footprint *footprint; /* NULL for all */
    uint64_t least_number;
    member_fn *visit;
    void *context;
};

/* `cell` is NULL for the members of any. */
static void visit_list(const struct query *query, struct member_list *list, const uint64_t *cell) {
    for (struct set_member *member = LIST_FIRST(list), *next;
         member && member->number >= query->least_number; member = next) {
        next = LIST_NEXT(member, link);
        if ((!cell || member->cell == *cell) &&
            (!query->footprint || footprints_overlap(&member->footprint, query->footprint)))
            query->visit(member, query->context);
    }
}

/* Along one coordinate: `count` cells from `first`, after which cell `wrap` is cell 0 again. */
struct cell_range {
    int64_t first, count, wrap;
};

/* The cells in which a member that overlaps the footprint can start. */
static struct cell_range find_cells(const struct footprint_grid *grid, int coordinate,
                                    const struct footprint *footprint) {
    int64_t period = grid->shape.periods[coordinate];
    int bits = grid->shape.cell_bits[coordinate];
    struct wrapping_interval interval = project(footprint, period);
    int64_t low = interval.start - grid->longest[coordinate] + 1;
    int64_t high = interval.start + interval.length - 1;
    if (period == 0) {
        int64_t first = max_i64(low, 0) >> bits;
        return (struct cell_range){first, (high >> bits) - first + 1, INT64_MAX};
    }
    int64_t wrap = ((period - 1) >> bits) + 1;
    if (high - low >= period)
        return (struct cell_range){0, wrap, wrap};
    low = (low + period) % period;
    high %= period;
    int64_t count = (high >> bits) - (low >> bits) + 1 + (high < low ? wrap : 0);
    return (struct cell_range){low >> bits, min_i64(count, wrap), wrap};
}

static void visit_cells(const struct query *query, const struct footprint_grid *grid,
                        const struct cell_range *ranges, int range_count, uint64_t cell) {
    if (range_count == 0) {
        visit_list(query, bucket_of(grid, cell), &cell);
        return;
    }
    for (int64_t i = ranges->first; i < ranges->first + ranges->count; i++)
        visit_cells(query, grid, ranges + 1, range_count - 1,
                    add_to_cell(cell, i < ranges->wrap ? i : i - ranges->wrap));
}

static void visit_grid(const struct query *query, const struct footprint_grid *grid) {
    struct cell_range ranges[COORDINATES];
    int range_count = count_coordinates(&grid->shape);
    double cell_count = 1;
    for (int i = 0; query->footprint && i < range_count; i++) {
        ranges[i] = find_cells(grid, i, query->footprint);
        cell_count *= (double)ranges[i].count;
    }
    if (query->footprint && cell_count < (double)grid->bucket_count)
        visit_cells(query, grid, ranges, range_count, 0);
    else
        for (size_t i = 0; i < grid->bucket_count; i++)
            visit_list(query, &grid->buckets[i], NULL);
}

static void visit_set(const struct query *query, struct footprint_set *set) {
    visit_list(query, &set->loose, NULL);
    for (struct footprint_grid *grid = LIST_FIRST(&set->grids), *next; grid; grid = next) {
        grid->count++;
        visit_grid(query, grid);
        next = LIST_NEXT(grid, link);
        leave_grid(grid);
    }
}

void footprint_set_find(struct footprint_set *set, const struct footprint *footprint,
                        uint64_t least_number, member_fn *visit, void *context) {
    if (footprint->run_bytes == 0)
        return;
    settle_loose(set);
    visit_set(&(struct query){footprint, least_number, visit, context}, set);
}

void footprint_set_each(struct footprint_set *set, member_fn *visit, void *context) {
    visit_set(&(struct query){NULL, 0, visit, context}, set);
}
