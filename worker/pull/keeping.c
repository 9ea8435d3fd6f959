#include "worker/pull/keeping.h"

#include "worker/pull/spill.h"

/* Work that is repeated up to this often is cheaper than the search for a way round it. */
#define TOLERATED_REPEATS 1.25
/* Writing a byte to a store and reading it back. */
#define KEEP_NS_PER_BYTE 0.08
#define SPILL_NS_PER_BYTE 1.0
/* Stages that cost an element no more than this together are run again rather than kept. */
#define CHEAP_STAGES_NS 0.35
/* A window has room beyond its reach, so that it seldom has to move what it holds. */
#define WINDOW_SPARE_BYTES ((int64_t)16 << 20)

static size_t bytes_of(const struct node *node, const corelane_box *box) {
    return (size_t)box_count(box, node->view.ndim) * corelane_dtype_size(node->view.dtype);
}

size_t store_bytes(const struct node *node) {
    if (node->store.kind == STORE_WINDOW)
        return (size_t)node->store.window.capacity * corelane_dtype_size(node->view.dtype);
    return node->store.kind == STORE_SCRATCH ? bytes_of(node, &node->store.box) : 0;
}

void store_drop(struct node *node, struct scratch *scratch) {
    if (node->store.kind == STORE_SHARED)
        return;
    if (node->store.has_piece)
        scratch_give(scratch, &node->store.piece);
    if (node->store.kind == STORE_SPILL)
        spill_close(node);
    node->store = (struct store){0};
}

/* Stores take at most half of the room, which leaves the rest for tiles and for other jobs. */
static bool fits_in_memory(const struct schedule *schedule, const struct node *node, size_t bytes) {
    for (const struct node *other = schedule->graph->newest; other; other = other->older)
        bytes += other != node && other->keeping != KEEP_SOMEWHERE ? store_bytes(other) : 0;
    return bytes <= schedule->room_bytes / 2;
}

static bool is_shared_by_patches(const struct schedule *schedule, const struct node *node) {
    return schedule->repeats > 1 && node->number < schedule->first_own_node;
}

static corelane_box box_to_keep(const struct schedule *schedule, const struct node *node) {
    bool is_whole = node->store.is_whole || node->keeping == KEEP_IN_MEMORY ||
                    is_shared_by_patches(schedule, node);
    return is_whole ? box_whole(&node->view) : node->tally.box;
}

struct node *keeping_worth_for_survey(struct node *top) {
    struct node *base = top;
    double stages_ns = 0;
    for (; !base->store.kind && (base->kind == NODE_STRIDES || base->kind == NODE_STAGE);
         base = base->inputs[0])
        if (base->kind == NODE_STAGE)
            stages_ns += stage_cost_ns(base->stage) + (base->input_count > 1 ? CHEAP_STAGES_NS : 0);
    if (stages_ns > CHEAP_STAGES_NS)
        return top;
    if (base->store.kind || base->kind == NODE_MEMORY)
        return NULL;
    while (view_bytes(&top->view) > view_bytes(&base->view))
        top = top->inputs[0];
    return top;
}

void keeping_for_survey(const struct schedule *schedule, struct node *node) {
    node = keeping_worth_for_survey(node);
    if (node && fits_in_memory(schedule, node, (size_t)view_bytes(&node->view)))
        node->store =
            (struct store){STORE_SCRATCH, .is_whole = true, .box = box_whole(&node->view)};
}

static void make_spill(struct node *node) {
    node->store.kind = STORE_SPILL;
    node->store.spill.file = 0;
    int64_t lengths[CORELANE_MAX_DIMS] = {0};
    for (int axis = 0; axis < node->view.ndim; axis++)
        lengths[axis] = box_length(&node->store.box, axis);
    spill_choose_bricks(node, lengths);
}

bool keeping_place(const struct schedule *schedule, struct node *node) {
    struct store *store = &node->store;
    store->box = box_to_keep(schedule, node);
    if (store->kind != STORE_SCRATCH || node->keeping == KEEP_IN_MEMORY || store->is_whole ||
        fits_in_memory(schedule, node, store_bytes(node)))
        return false;
    make_spill(node);
    return true;
}

static void start_keeping(const struct schedule *schedule, struct node *node) {
    node->store = (struct store){STORE_SCRATCH};
    keeping_place(schedule, node);
}

/* A sequential source gets a window if one demand reads it nearly in order. Otherwise it is kept,
 * in scratch or on disk. */
static bool review_sequential(const struct schedule *schedule, struct node *node) {
    const struct node_tally *tally = &node->tally;
    struct store *store = &node->store;
    bool is_read_once = !tally->has_several_readers && !is_shared_by_patches(schedule, node);
    if (is_read_once && !tally->goes_back && store->kind != STORE_WINDOW)
        return false;
    int64_t size = (int64_t)corelane_dtype_size(node->view.dtype);
    int64_t capacity = tally->reach + min_i64(3 * tally->reach, WINDOW_SPARE_BYTES / size);
    if (!is_read_once || capacity >= box_count(&tally->box, node->view.ndim) ||
        !fits_in_memory(schedule, node, (size_t)(capacity * size))) {
        capacity = tally->reach; /* the least that serves, if the alternative is a spill */
        if (!is_read_once || fits_in_memory(schedule, node, bytes_of(node, &tally->box)) ||
            !fits_in_memory(schedule, node, (size_t)(capacity * size))) {
            start_keeping(schedule, node);
            return true;
        }
    }
    bool is_new = store->kind != STORE_WINDOW;
    *store = (struct store){STORE_WINDOW, .window = {tally->reach, capacity}};
    return is_new;
}

static bool review_repeats(const struct schedule *schedule, struct node *node) {
    double repeats = is_shared_by_patches(schedule, node) ? (double)schedule->repeats : 1;
    if (repeats == 1 && node->tally.requests == 1)
        return false;
    corelane_box box = box_to_keep(schedule, node);
    size_t bytes = bytes_of(node, &box);
    double waste_ns = node->tally.cost_ns * repeats - TOLERATED_REPEATS * node_cost_ns(node, &box);
    if (waste_ns <= KEEP_NS_PER_BYTE * (double)bytes ||
        (!fits_in_memory(schedule, node, bytes) && waste_ns <= SPILL_NS_PER_BYTE * (double)bytes))
        return false;
    start_keeping(schedule, node);
    return true;
}

static bool review(const struct schedule *schedule, struct node *node) {
    const struct store *store = &node->store;
    if (store->is_filled) {
        corelane_box box =
            node->keeping == KEEP_IN_MEMORY ? box_whole(&node->view) : node->tally.box;
        if (box_contains(&store->box, &box, node->view.ndim) &&
            (store->kind != STORE_SPILL || node->keeping != KEEP_IN_MEMORY))
            return false;
        store_drop(node, schedule->scratch);
        if (node->keeping != KEEP_IF_IT_PAYS)
            start_keeping(schedule, node);
        return true;
    }
    if (node->kind == NODE_MEMORY || (store->kind != STORE_NONE && store->kind != STORE_WINDOW))
        return false;
    if (node->kind == NODE_FILE && source_info(node->source)->is_sequential)
        return review_sequential(schedule, node);
    return review_repeats(schedule, node);
}

bool keeping_review(const struct schedule *schedule) {
    bool has_changed = false;
    for (struct node *node = schedule->graph->newest; node; node = node->older) {
        /* A node behind a change will be asked for other boxes, so it waits a round. */
        bool changes =
            node->is_behind_change || (node->tally.requests > 0 && review(schedule, node));
        has_changed |= changes;
        node->is_behind_change = false;
        for (int i = 0; changes && i < node->input_count; i++)
            node->inputs[i]->is_behind_change |=
                !node->inputs[i]->store.kind || node->inputs[i]->store.kind == STORE_WINDOW;
    }
    return has_changed;
}
