#include "worker/split.h"

/* A part shorter than this gains less than its round trip costs. */
#define MIN_PART_NS 120e3
/* With this many elements of an axis for each part, the parts are nearly equal. */
#define EVEN_SHARE 8

static bool is_direct_whole(const struct demand *demand) {
    const struct node *node = demand->node;
    bool is_direct = node->kind == NODE_WHOLE && node->whole->whole.phase_count == 1 &&
                     node->whole->whole.shared_bytes == 0 &&
                     view_same_strides(&node->view, demand->to);
    for (int i = 0; is_direct && i < node->input_count; i++)
        is_direct = node->inputs[i]->kind == NODE_MEMORY;
    return is_direct;
}

bool split_is_possible(const struct demand *demands, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (demands[i].goal != GOAL_DELIVER ||
            (!demands[i].node->is_from_memory && !is_direct_whole(&demands[i])))
            return false;
        for (size_t j = 0; j < i && demands[i].node->kind == NODE_WHOLE; j++)
            if (demands[j].node == demands[i].node)
                return false;
    }
    return true;
}

static int64_t count_units(const struct node *node) {
    if (node->kind == NODE_WHOLE)
        return whole_extent(&node->whole->whole, 0);
    int64_t longest = 1;
    for (int axis = 0; axis < node->view.ndim; axis++)
        longest = max_i64(longest, node->view.shape[axis]);
    return longest;
}

uint32_t split_parts_worth_having(const struct demand *demands, size_t count, double cost_ns,
                                  int thread_count, uint32_t max_parts) {
    double parts = cost_ns / MIN_PART_NS / thread_count;
    int64_t most = 1;
    for (size_t i = 0; parts >= 2 && i < count; i++)
        most = max_i64(most, min_i64(count_units(demands[i].node), max_parts));
    return parts >= (double)most ? (uint32_t)most : parts >= 2 ? (uint32_t)parts : 1;
}

static int fastest_axis(const corelane_view *view) {
    int order[CORELANE_MAX_DIMS] = {0}, i = view->ndim - 1;
    view_axis_order(view, order);
    while (i > 0 && view->shape[order[i]] == 1)
        i--;
    return order[i];
}

/* The slowest axis that shares out evenly and cuts no row, of the source or of the output; or else
 * the longest. */
static int choose_axis(const struct demand *demand, int parts) {
    const corelane_view *view = &demand->node->view;
    int order[CORELANE_MAX_DIMS] = {0}, longest = 0;
    view_axis_order(view, order);
    for (int i = 0; i < view->ndim; i++) {
        int axis = order[i];
        int64_t length = view->shape[axis];
        if ((length % parts == 0 || length >= (int64_t)EVEN_SHARE * parts) &&
            axis != fastest_axis(view) && axis != fastest_axis(demand->to))
            return axis;
        longest = length > view->shape[longest] ? axis : longest;
    }
    return longest;
}

void split_narrow(struct demand *demands, size_t count, int part, int parts) {
    for (struct demand *demand = demands; demand < demands + count; demand++) {
        if ((demand->node->kind == NODE_WHOLE && demand->node->store.kind != STORE_SHARED) ||
            demand->node->view.ndim == 0)
            continue;
        int axis = choose_axis(demand, parts);
        int64_t length = demand->node->view.shape[axis];
        demand->box.begin[axis] = piece_start(length, parts, part);
        demand->box.end[axis] = piece_start(length, parts, part + 1);
    }
}
