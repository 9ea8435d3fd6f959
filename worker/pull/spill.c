#include "worker/pull/spill.h"

#include <errno.h>
#include <unistd.h>

#include "kernels/io/output.h"

#define BRICK_BYTES (32 << 10)
/* For a brick that is in the page cache: its system call, its bytes and its copy. */
#define BRICK_NS 6000

static int64_t brick_bytes(const struct node *node) {
    int64_t bytes = (int64_t)corelane_dtype_size(node->view.dtype);
    for (int axis = 0; axis < node->view.ndim; axis++)
        bytes *= node->store.spill.brick[axis];
    return bytes;
}

void spill_choose_bricks(struct node *node, const int64_t *tile_lengths) {
    int64_t *brick = node->store.spill.brick;
    memcpy(brick, tile_lengths, sizeof node->store.spill.brick);
    while (brick_bytes(node) > BRICK_BYTES) {
        int longest = 0;
        for (int axis = 1; axis < node->view.ndim; axis++)
            longest = brick[axis] > brick[longest] ? axis : longest;
        brick[longest] = power_of_two_below(brick[longest]);
    }
}

corelane_status spill_open(struct node *node, const char *beside, corelane_error *err) {
    if (output_open_unnamed(beside, &node->store.spill.file, err) == CORELANE_OK)
        return CORELANE_OK;
    node->store.spill.file = 0;
    error_prefix(err, "cannot keep on disk what does not fit in memory");
    return maker_blame(node->maker, err);
}

void spill_close(struct node *node) {
    if (node->store.spill.file > 0)
        close(node->store.spill.file);
    node->store.spill.file = 0;
}

/* A brick's place in the file, in which those at the ends take as much room as the others. */
static int64_t brick_offset(const struct node *node, const int *order, const corelane_box *brick) {
    const struct store *store = &node->store;
    int64_t number = 0;
    for (int i = 0; i < node->view.ndim; i++) {
        int axis = order[i];
        int64_t length = store->spill.brick[axis],
                count = (box_length(&store->box, axis) - 1) / length + 1;
        number = number * count + (brick->begin[axis] - store->box.begin[axis]) / length;
    }
    return number * brick_bytes(node);
}

static corelane_status transfer(const struct node *node, bool is_writing, char *memory,
                                size_t bytes, int64_t offset, corelane_error *err) {
    while (bytes > 0) {
        int file = node->store.spill.file;
        ssize_t done =
            is_writing ? pwrite(file, memory, bytes, offset) : pread(file, memory, bytes, offset);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0) {
            error_set_errno(err, CORELANE_IO,
                            "cannot keep on disk the %s that do not fit in memory",
                            bytes_text((uint64_t)view_bytes(&node->view)).text);
            return maker_blame(node->maker, err);
        }
        memory += done;
        offset += done;
        bytes -= (size_t)done;
    }
    return CORELANE_OK;
}

/* Moves the box between `view` and the bricks that it touches. */
static corelane_status move_bricks(struct puller *puller, const struct node *node, bool is_writing,
                                   const corelane_box *box, const corelane_view *view,
                                   corelane_error *err) {
    const struct store *store = &node->store;
    int ndim = node->view.ndim, order[CORELANE_MAX_DIMS] = {0};
    corelane_box bricks = *box;
    for (int axis = 0; axis < ndim; axis++) {
        int64_t length = store->spill.brick[axis], first = store->box.begin[axis];
        bricks.begin[axis] -= (box->begin[axis] - first) % length;
        bricks.end[axis] =
            first + (int64_t)round_up((uint64_t)(box->end[axis] - first), (uint64_t)length);
    }
    box_intersect(&bricks, &store->box, ndim);
    char *memory = puller_take(puller, BRICK_BYTES);
    puller->cost_ns += BRICK_NS * (double)box_grid_count(&bricks, ndim, store->spill.brick);
    if (puller->is_dry)
        return CORELANE_OK;
    view_axis_order(&node->view, order);
    struct box_grid grid;
    for (box_grid_start(&grid, &bricks, ndim, order, store->spill.brick); box_grid_next(&grid);) {
        corelane_view brick, part = *view;
        corelane_box shared = grid.cell;
        view_of_box(&brick, &node->view, &grid.cell, memory);
        size_t bytes = (size_t)view_bytes(&brick);
        box_intersect(&shared, box, ndim);
        view_narrow(&brick, &grid.cell, &shared);
        view_narrow(&part, box, &shared);
        if (is_writing)
            pass_copy(&part, &brick, NULL);
        TRY(transfer(node, is_writing, memory, bytes, brick_offset(node, order, &grid.cell), err));
        if (!is_writing)
            pass_copy(&brick, &part, NULL);
    }
    return CORELANE_OK;
}

static corelane_status move_box(struct puller *puller, const struct node *node, bool is_writing,
                                const corelane_box *box, const corelane_view *view,
                                corelane_error *err) {
    struct stack_mark mark = puller_mark(puller);
    uint64_t start_ns = puller->is_dry ? 0 : meter_start(puller->meter, node->maker, NULL);
    corelane_status status = move_bricks(puller, node, is_writing, box, view, err);
    if (!puller->is_dry)
        meter_stop(puller->meter, node->maker, start_ns, 0);
    puller_release(puller, mark);
    return status;
}

corelane_status spill_write(struct puller *puller, const struct node *node,
                            const corelane_box *tile, const corelane_view *view,
                            corelane_error *err) {
    return move_box(puller, node, true, tile, view, err);
}

corelane_status spill_read(struct puller *puller, const struct node *node, const corelane_box *box,
                           corelane_view *view, corelane_error *err) {
    puller_take_tile(puller, &node->view, box, view);
    return move_box(puller, node, false, box, view, err);
}
