#include "worker/pull/schedule.h"

#include "worker/pull/files.h"
#include "worker/pull/keeping.h"
#include "worker/pull/spill.h"
#include "worker/pull/tiles.h"

#define NEVER_USED SIZE_MAX

static bool awaits_filling(const struct node *node) {
    return node->store.kind != STORE_NONE && node->store.kind != STORE_WINDOW &&
           !node->store.is_filled;
}

static bool is_due(const struct node *node) {
    return node->kind == NODE_WHOLE && node->whole->whole.always_runs && !node->whole->has_run;
}

/* ---- Tallying ---- */

static void tally_demand(struct schedule *schedule, struct demand *demand) {
    tiles_choose(demand, schedule->threads,
                 schedule->tile_bytes ? schedule->tile_bytes : schedule->room_bytes / 4);
    if (demand->goal == GOAL_SPILL)
        spill_choose_bricks(demand->node, demand->lengths);
    struct puller puller = {.is_dry = true, .is_tallying = true, .threads = schedule->threads};
    corelane_error unused;
    CHECK(demand_meet(&puller, demand, &unused) == CORELANE_OK);
    demand->stack_bytes = puller.peak;
    demand->file_bytes = puller.file_bytes;
    demand->is_planned = true;
    schedule->cost_ns += puller.cost_ns;
    schedule->count++;
}

/* A whole step fills all its outputs at once, so they share one demand. */
static corelane_status add_fill(struct schedule *schedule, struct node *node, corelane_error *err) {
    struct demand *fill = zone_alloc(schedule->graph->zone, 1, sizeof *fill);
    if (!fill)
        return fail_memory(err);
    node->store.fill = fill;
    for (int i = 0; node->kind == NODE_WHOLE && i < CORELANE_MAX_PORTS; i++) {
        struct node *output = node->whole->outputs[i];
        if (!output)
            continue;
        if (output->store.is_filled) {
            store_drop(output, schedule->scratch);
            output->store.kind = STORE_SCRATCH;
        }
        output->store.box = box_whole(&output->view);
        output->store.fill = fill;
    }
    return CORELANE_OK;
}

static corelane_status tally_fill(struct schedule *schedule, struct node *node,
                                  corelane_error *err) {
    if (!node->store.fill)
        TRY(add_fill(schedule, node, err));
    struct demand *fill = node->store.fill;
    if (fill->is_planned)
        return CORELANE_OK;
    enum goal goal = node->kind == NODE_WHOLE          ? GOAL_WHOLE
                     : node->store.kind == STORE_SPILL ? GOAL_SPILL
                                                       : GOAL_KEEP;
    *fill = (struct demand){
        goal, node, node->store.box, node->maker, .part = schedule->part, .parts = schedule->parts};
    tally_demand(schedule, fill);
    return CORELANE_OK;
}

/* A node is asked for only by newer ones, so its tally is complete when its turn comes. */
static corelane_status tally_all(struct schedule *schedule, struct demand *demands, size_t count,
                                 bool *is_settled, corelane_error *err) {
    schedule->count = 0;
    schedule->cost_ns = 0;
    for (struct node *node = schedule->graph->newest; node; node = node->older) {
        node->tally = (struct node_tally){0};
        if (node->store.fill)
            node->store.fill->is_planned = false;
    }
    for (size_t i = 0; i < count; i++)
        tally_demand(schedule, &demands[i]);
    *is_settled = true;
    for (struct node *node = schedule->graph->newest; node; node = node->older) {
        if (!awaits_filling(node) || (node->tally.requests == 0 && !is_due(node)))
            continue;
        if (node->tally.requests > 0)
            *is_settled &= !keeping_place(schedule, node);
        TRY(tally_fill(schedule, node, err));
    }
    return CORELANE_OK;
}

/* ---- Order and memory ---- */

static void list_demand(struct schedule *schedule, struct demand *demand);

static void list_fills(struct schedule *schedule, struct node *node) {
    if (node->tally.requests > 0 && awaits_filling(node))
        list_demand(schedule, node->store.fill);
    for (int i = 0; !node->store.kind && i < node->input_count; i++)
        list_fills(schedule, node->inputs[i]);
}

static void note_use(struct node *node, size_t place) {
    node->store.last_use = place;
    for (int i = 0; !node->store.kind && i < node->input_count; i++)
        note_use(node->inputs[i], place);
}

/* Each demand comes right after the fills that it needs, so their memory is soon free again. */
static void list_demand(struct schedule *schedule, struct demand *demand) {
    if (demand->is_listed)
        return;
    demand->is_listed = true;
    int count;
    struct node *const *inputs = demand_inputs(demand, &count);
    for (int i = 0; i < count; i++)
        list_fills(schedule, inputs[i]);
    for (int i = 0; i < count; i++)
        note_use(inputs[i], schedule->count);
    schedule->list[schedule->count++] = demand;
}

static bool is_in_use(const struct node *node) {
    const struct store *store = &node->store;
    if (store->kind == STORE_WINDOW)
        return node->tally.requests > 0;
    return store->is_filled || (store->fill && store->fill->is_listed);
}

/* What a later leg wants, it finds in the nearest stores. */
static void mark_wanted(const struct schedule *schedule) {
    for (struct node *node = schedule->graph->newest; node; node = node->older) {
        if (node->store.kind && !is_in_use(node))
            store_drop(node, schedule->scratch);
        for (int i = 0; node->is_wanted_later && !node->store.kind && i < node->input_count; i++)
            node->inputs[i]->is_wanted_later = true;
        node->is_wanted_later &= node->store.kind != STORE_WINDOW;
        if (!node->is_wanted_later && node->store.is_filled && node->store.last_use == NEVER_USED)
            store_drop(node, schedule->scratch);
    }
}

static bool is_born_at(const struct schedule *schedule, const struct node *node, size_t place) {
    if (node->store.kind == STORE_WINDOW)
        return node->tally.reader == schedule->list[place];
    return node->store.kind == STORE_SCRATCH && !node->store.is_filled &&
           node->store.fill == schedule->list[place];
}

static void place_in_scratch(const struct schedule *schedule, size_t place) {
    struct demand *demand = schedule->list[place];
    for (struct node *node = schedule->graph->newest; node; node = node->older) {
        if (!is_born_at(schedule, node, place))
            continue;
        scratch_take(schedule->scratch, &node->store.piece, store_bytes(node));
        node->store.has_piece = true;
    }
    scratch_take(schedule->scratch, &demand->piece, demand->stack_bytes);
    scratch_give(schedule->scratch, &demand->piece);
    for (struct node *node = schedule->graph->newest; node; node = node->older) {
        struct store *store = &node->store;
        if (store->has_piece && !node->is_wanted_later &&
            (store->last_use <= place || store->last_use == NEVER_USED)) {
            scratch_give(schedule->scratch, &store->piece);
            store->has_piece = false;
        }
    }
}

/* A whole step whose output has the layout of its place writes straight there. */
static void prepare_demand(const struct schedule *schedule, const struct demand *demand) {
    struct node *node = demand->node;
    if (demand->goal == GOAL_DELIVER && node->kind == NODE_WHOLE &&
        node->store.kind == STORE_SCRATCH && !node->store.is_filled &&
        view_same_strides(&node->view, demand->to)) {
        node->store.kind = STORE_OUTPUT;
        node->store.output = demand->to;
    }
    for (int i = 0; demand->goal == GOAL_SURVEY && i < demand->survey->node_count; i++)
        keeping_for_survey(schedule, demand->survey->nodes[i]);
}

corelane_status schedule_make(struct schedule *schedule, struct demand *demands, size_t count,
                              corelane_error *err) {
    for (struct node *node = schedule->graph->newest; node; node = node->older)
        if (node->keeping != KEEP_IF_IT_PAYS && node->store.kind == STORE_NONE)
            node->store.kind = STORE_SCRATCH;
    for (size_t i = 0; i < count; i++)
        prepare_demand(schedule, &demands[i]);
    for (bool is_settled = false; !is_settled;) {
        TRY(tally_all(schedule, demands, count, &is_settled, err));
        is_settled = is_settled && !keeping_review(schedule);
    }
    if (!(schedule->list =
              zone_alloc(schedule->graph->zone, schedule->count, sizeof(struct demand *))))
        return fail_memory(err);
    for (struct node *node = schedule->graph->newest; node; node = node->older)
        node->store.last_use = NEVER_USED;
    schedule->count = 0;
    for (size_t i = 0; i < count; i++)
        list_demand(schedule, &demands[i]);
    for (struct node *node = schedule->graph->newest; node; node = node->older)
        if (is_due(node) && node->store.fill)
            list_demand(schedule, node->store.fill);
    mark_wanted(schedule);
    for (size_t place = 0; place < schedule->count; place++)
        place_in_scratch(schedule, place);
    return CORELANE_OK;
}

/* ---- Running ---- */

/* No file appears before all are complete, and the checksums of what has been read have passed. */
static corelane_status publish(const struct schedule *schedule, const struct meter *meter,
                               corelane_error *err) {
    for (size_t place = 0; place < schedule->count; place++) {
        const struct demand *demand = schedule->list[place];
        if (demand->goal != GOAL_SAVE)
            continue;
        TRY(files_verify(meter, schedule->graph->newest, err));
        uint64_t start_ns = meter_start(meter, demand->maker, NULL);
        TRY(sink_publish(demand->sink, err));
        meter_stop(meter, demand->maker, start_ns, 0);
    }
    return CORELANE_OK;
}

static corelane_status run_demand(const struct schedule *schedule, size_t place,
                                  const struct meter *meter, const char *spill_path,
                                  corelane_error *err) {
    struct demand *demand = schedule->list[place];
    char *scratch = schedule->scratch->base;
    struct puller puller = {.threads = schedule->threads,
                            .meter = meter,
                            .scratch = scratch,
                            .stack = scratch + demand->piece.offset,
                            .stack_bytes = demand->stack_bytes};
    scratch_poison(puller.stack, puller.stack_bytes);
    if (demand->goal == GOAL_SPILL)
        TRY(spill_open(demand->node, spill_path, err));
    corelane_status status = demand_meet(&puller, demand, err);
    scratch_unpoison(puller.stack, puller.stack_bytes);
    return status;
}

corelane_status schedule_run(const struct schedule *schedule, const struct meter *meter,
                             const char *spill_path, corelane_error *err) {
    for (size_t place = 0; place < schedule->count; place++)
        TRY(run_demand(schedule, place, meter, spill_path, err));
    return publish(schedule, meter, err);
}

void schedule_end(const struct schedule *schedule) {
    for (struct node *node = schedule->graph->newest; node; node = node->older) {
        if (node->kind == NODE_WHOLE && node->store.fill)
            node->whole->has_run = true;
        if (node->store.kind && !node->is_wanted_later)
            store_drop(node, schedule->scratch);
        node->store.is_filled = node->store.kind != STORE_NONE;
        node->store.fill = NULL;
        node->is_wanted_later = false;
    }
}

void graph_cut_back(struct graph *graph, struct scratch *scratch, struct node *last_kept) {
    for (; graph->newest != last_kept; graph->newest = graph->newest->older)
        if (graph->newest->store.kind)
            store_drop(graph->newest, scratch);
}
