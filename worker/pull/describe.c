#include "worker/pull/describe.h"

#include "worker/pull/keeping.h"

struct plan_summary {
    const struct maker *steps[MAX_STEPS + 1]; /* by their place in the task */
    json_t *files;
    int64_t whole_file_bytes;
};

/* A path or a key need not be UTF-8. */
static json_t *text_or_null(const char *text) {
    json_t *string = text ? json_string(text) : NULL;
    return string ? string : json_null();
}

static void add_maker(struct plan_summary *contents, const struct maker *maker) {
    for (; maker; maker = maker->merged)
        if (maker->account >= ACCOUNT_STEPS)
            contents->steps[maker->account - ACCOUNT_STEPS] = maker;
}

static void add_node(struct plan_summary *contents, const struct node *node, bool is_filled_here) {
    if (!is_filled_here && node->store.kind != STORE_NONE && node->store.kind != STORE_WINDOW)
        return;
    add_maker(contents, node->maker);
    if (node->kind == NODE_FILE) {
        corelane_box whole = box_whole(&node->view);
        contents->whole_file_bytes += source_plan_read(node->source, &whole).file_bytes;
        json_array_append_new(contents->files, text_or_null(node->maker->path));
    }
    for (int i = 0; i < node->input_count; i++)
        add_node(contents, node->inputs[i], false);
}

static json_t *describe_steps(const struct plan_summary *contents, size_t first_step) {
    json_t *steps = json_array();
    for (size_t i = 0; i < COUNT_OF(contents->steps); i++)
        if (contents->steps[i])
            json_array_append_new(steps, json_pack("{sI ss}", "step",
                                                   (json_int_t)first_step + (json_int_t)i + 1,
                                                   "operation", contents->steps[i]->operation));
    return steps;
}

static json_t *describe_lengths(const int64_t *lengths, int ndim) {
    json_t *list = json_array();
    for (int axis = 0; axis < ndim; axis++)
        json_array_append_new(list, json_integer(lengths[axis]));
    return list;
}

static json_t *describe(const struct demand *demand, size_t first_step) {
    static const char *const goals[] = {"deliver", "save", "survey", "keep", "spill", "whole"};
    struct plan_summary contents = {.files = json_array()};
    int count, ndim = demand_ndim(demand);
    struct node *const *inputs = demand_inputs(demand, &count);
    if (demand->goal >= GOAL_KEEP)
        add_node(&contents, demand->node, true);
    for (int i = 0; demand->goal < GOAL_KEEP && i < count; i++)
        add_node(&contents, inputs[i], false);
    if (demand->goal == GOAL_SURVEY)
        add_maker(&contents, demand->maker);
    int64_t shape[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < ndim; axis++)
        shape[axis] = box_length(&demand->box, axis);
    size_t scratch_bytes =
        demand->stack_bytes + (demand->goal >= GOAL_KEEP ? store_bytes(demand->node) : 0);
    return json_pack(
        "{ss so so so so sI so sI sI sI}", "purpose", goals[demand->goal], "key",
        text_or_null(demand->maker->key), "steps", describe_steps(&contents, first_step), "shape",
        describe_lengths(shape, ndim), "tile", describe_lengths(demand->lengths, ndim), "tiles",
        (json_int_t)box_grid_count(&demand->box, ndim, demand->lengths), "files", contents.files,
        "read_bytes", (json_int_t)demand->file_bytes, "file_bytes",
        (json_int_t)contents.whole_file_bytes, "scratch_bytes", (json_int_t)scratch_bytes);
}

bool schedule_describe(const struct schedule *schedule, size_t first_step, json_t *passes) {
    for (size_t i = 0; i < schedule->count; i++) {
        const struct demand *demand = schedule->list[i];
        bool is_done_already =
            demand->goal == GOAL_DELIVER && demand->node->store.output == demand->to;
        if (!is_done_already && json_array_append_new(passes, describe(demand, first_step)) != 0)
            return false;
    }
    return true;
}
