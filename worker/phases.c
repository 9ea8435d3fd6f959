#include "worker/phases.h"

#include "worker/plan/plan.h"
#include "worker/pull/keeping.h"
#include "worker/split.h"
#include "worker/survey_demand.h"

/* A phase's part that is shorter than this gains less than its round trip and its planning cost. */
#define MIN_PHASE_PART_NS 300e3
/* A job whose values are all smaller than this is not worth a rehearsal. */
#define MIN_VALUE_BYTES ((int64_t)512 << 10)

/* The first thing in the state. */
struct state_header {
    /* For dealing out a whole step's units. Each phase clears the one that the next will use. */
    atomic_llong next_units[2];
    struct step_time accounts[]; /* of part 0, so far */
};

struct phase_driver {
    struct outputs *outputs;
    struct job_scope *scope;
    struct allowance *allowance;
    uint64_t room_bytes;
    int part, parts;
    uint32_t phase; /* to run, from 1. Once the allowance is dry, all later ones are planned too */
    bool is_rehearsal;

    uint32_t reached; /* the phase that planning has come to */
    uint64_t state_bytes;
    double cost_ns;
    struct state_header *header;
    bool has_stopped;
    enum phase_end end;
};

/* ---- State and phases ---- */

static void check_block(struct phase_driver *driver) {
    if (driver->outputs->block_bytes + driver->state_bytes > driver->allowance->block.bytes)
        allowance_decline(driver->allowance);
}

/* The size of the outputs is known last, so the state grows down from the block's end. Gives NULL
 * once the allowance is dry. */
static char *take_state(struct phase_driver *driver, uint64_t bytes) {
    const struct allowance *allowance = driver->allowance;
    driver->state_bytes += round_up(min_u64(bytes, VIEW_MAX_BYTES), SCRATCH_ALIGNMENT);
    check_block(driver);
    return allowance->is_dry ? NULL
                             : allowance->block_data + allowance->block.bytes - driver->state_bytes;
}

static void stop(struct phase_driver *driver, enum phase_end end) {
    driver->has_stopped = true;
    driver->end = end;
}

/* Comes to the next phase. Returns false if that is over already, or not due yet. */
static bool reach_phase(struct phase_driver *driver) {
    if (!driver->has_stopped && ++driver->reached > MAX_PHASES)
        stop(driver, PHASE_UNSUITED);
    return !driver->has_stopped && driver->reached >= driver->phase;
}

/* Meets this part's demands, which ends the dispatch. With a dry allowance it only finds what they
 * need, and planning goes on. */
static corelane_status sweep(struct phase_driver *driver, struct demand *demands, size_t count,
                             corelane_error *err) {
    struct job_scope *scope = driver->scope;
    struct allowance *allowance = driver->allowance;
    uint64_t room =
        minus_u64(driver->room_bytes, driver->outputs->block_bytes + driver->state_bytes);
    struct schedule schedule = {
        &scope->graph,     allowance->scratch,
        scope->threads,    max_u64(room / (uint64_t)driver->parts, SCRATCH_FREE_BYTES),
        scope->tile_bytes, .parts = 1};
    TRY(schedule_make(&schedule, demands, count, err));
    driver->cost_ns += schedule.cost_ns;
    TRY(allowance_secure(allowance, 0, 0, err));
    if (!allowance->is_dry) {
        TRY(schedule_run(&schedule, &scope->meter, NULL, err));
        stop(driver, PHASE_CONTINUES);
    }
    schedule_end(&schedule);
    return CORELANE_OK;
}

/* ---- Values that all parts need whole ---- */

static void share_store(struct node *node, char *memory) {
    node->store = (struct store){STORE_SHARED, .is_whole = true, .is_filled = true,
                                 .box = box_whole(&node->view), .memory = memory};
}

static corelane_status keep_value(struct phase_driver *driver, struct node *node,
                                  corelane_error *err) {
    share_store(node, take_state(driver, (uint64_t)view_bytes(&node->view)));
    if (!reach_phase(driver))
        return CORELANE_OK;
    struct demand demand = {GOAL_KEEP, node, node->store.box, node->maker, .to = &node->view};
    split_narrow(&demand, 1, driver->part, driver->parts);
    return sweep(driver, &demand, 1, err);
}

/* An output that has the layout of its place is written straight there, and needs no delivery. */
static char *place_output(struct phase_driver *driver, const struct node *node,
                          struct delivery *delivery) {
    for (struct demand *it = delivery->demands; it < delivery->demands + delivery->count; it++) {
        if (it->node == node && view_same_strides(&node->view, it->to)) {
            it->node = NULL;
            return it->to->data;
        }
    }
    return take_state(driver, (uint64_t)view_bytes(&node->view));
}

static corelane_status run_whole(struct phase_driver *driver, struct node *node,
                                 struct delivery *delivery, corelane_error *err) {
    const struct whole_call *call = node->whole;
    for (int i = 0; i < CORELANE_MAX_PORTS; i++)
        if (call->outputs[i])
            share_store(call->outputs[i], place_output(driver, call->outputs[i], delivery));
    struct whole_phase phase = {.shared = take_state(driver, call->whole.shared_bytes)};
    for (; phase.number < call->whole.phase_count && !driver->has_stopped; phase.number++) {
        if (!reach_phase(driver))
            continue;
        /* No counter has been cleared for the job's first phase. */
        if (call->whole.phase_count > 1 && driver->reached > 1 && driver->header)
            phase.next_unit = &driver->header->next_units[driver->reached % 2];
        struct demand demand = {GOAL_WHOLE,           node,
                                node->store.box,      node->maker,
                                .part = driver->part, .parts = driver->parts,
                                .phase = &phase};
        TRY(sweep(driver, &demand, 1, err));
    }
    return CORELANE_OK;
}

/* Files are read and written by one worker, and a step that always runs would run in every part. */
static bool suits_phases(const struct graph *graph, const struct endpoints *endpoints) {
    for (size_t i = 0; i < endpoints->destination_count; i++)
        if (endpoints->destinations[i].ref->kind == REF_FILE)
            return false;
    for (const struct node *node = graph->newest; node; node = node->older)
        if (node->kind == NODE_FILE || (node->kind == NODE_WHOLE && node->whole->whole.always_runs))
            return false;
    return true;
}

/* Runs the whole steps that `wanted` nodes come from, and keeps their inputs, the oldest first.
 * `wanted` has a place for each node's number. */
static corelane_status share_wholes(struct phase_driver *driver, struct node **wanted,
                                    struct delivery *delivery, corelane_error *err) {
    const struct node *newest = driver->scope->graph.newest;
    CHECK(newest);
    for (const struct node *node = newest; node; node = node->older)
        for (int i = 0; wanted[node->number] && !node->store.kind && i < node->input_count; i++)
            wanted[node->inputs[i]->number] = node->inputs[i];
    for (size_t number = 0; number <= newest->number && !driver->has_stopped; number++) {
        struct node *node = wanted[number];
        if (!node || node->keeping != KEEP_IN_MEMORY || node->store.kind == STORE_SHARED)
            continue;
        TRY(node->kind == NODE_WHOLE ? run_whole(driver, node, delivery, err)
                                     : keep_value(driver, node, err));
    }
    return CORELANE_OK;
}

static struct node **list_for_nodes(const struct graph *graph) {
    return zone_alloc(graph->zone, graph->newest->number + 1, sizeof(struct node *));
}

/* ---- What a leg ends with ---- */

static corelane_status finish_survey(struct phase_driver *driver, struct planner *planner,
                                     const struct survey_run *run, corelane_error *err) {
    struct allowance *allowance = driver->allowance;
    struct piece piece;
    scratch_take(allowance->scratch, &piece, run->survey.total_bytes);
    corelane_status status = allowance_secure(allowance, 0, 0, err);
    if (status == CORELANE_OK && allowance->is_dry) {
        planner_skip_survey(planner);
        /* Upper bounds may fail where the true shapes do not, so ask for what is known so far. */
        if (planner->is_bounded && !driver->is_rehearsal)
            stop(driver, PHASE_LAST);
    } else if (status == CORELANE_OK) {
        char *total = allowance->scratch->base + piece.offset;
        survey_merge_parts(run, total);
        status = planner_take_survey(planner, total, err);
    }
    scratch_give(allowance->scratch, &piece);
    return status;
}

static corelane_status run_survey(struct phase_driver *driver, struct planner *planner,
                                  corelane_error *err) {
    struct survey_run run;
    struct demand demand = survey_demand(&planner->call, &run);
    struct node **wanted = list_for_nodes(&driver->scope->graph);
    if (!wanted)
        return fail_memory(err);
    for (int i = 0; i < run.node_count; i++)
        wanted[run.nodes[i]->number] = run.nodes[i];
    TRY(share_wholes(driver, wanted, &(struct delivery){0}, err));
    for (int i = 0; i < run.node_count && !driver->has_stopped; i++) {
        struct node *kept = keeping_worth_for_survey(run.nodes[i]);
        if (kept)
            TRY(keep_value(driver, kept, err));
    }
    size_t bytes = survey_share(&run, &demand.box, driver->part, driver->parts);
    run.share.partials = take_state(driver, bytes);
    if (reach_phase(driver))
        TRY(sweep(driver, &demand, driver->part == 0 || !survey_has_one_block(&run), err));
    return driver->has_stopped ? CORELANE_OK : finish_survey(driver, planner, &run, err);
}

static corelane_status fill_outputs(struct phase_driver *driver, struct delivery *delivery,
                                    corelane_error *err) {
    struct node **wanted = list_for_nodes(&driver->scope->graph);
    if (!wanted)
        return fail_memory(err);
    for (size_t i = 0; i < delivery->count; i++)
        wanted[delivery->demands[i].node->number] = delivery->demands[i].node;
    TRY(share_wholes(driver, wanted, delivery, err));
    if (!reach_phase(driver))
        return CORELANE_OK;
    size_t count = 0;
    for (size_t i = 0; i < delivery->count; i++)
        if (delivery->demands[i].node)
            delivery->demands[count++] = delivery->demands[i];
    split_narrow(delivery->demands, count, driver->part, driver->parts);
    TRY(sweep(driver, delivery->demands, count, err));
    stop(driver, PHASE_LAST);
    return CORELANE_OK;
}

static corelane_status deliver(struct phase_driver *driver, const struct sample *sample,
                               corelane_error *err) {
    const struct allowance *allowance = driver->allowance;
    struct delivery delivery;
    TRY(outputs_place(driver->outputs, sample, true, &delivery, err));
    check_block(driver);
    TRY(outputs_list(driver->outputs, &delivery, allowance->block, allowance->block_data, err));
    return fill_outputs(driver, &delivery, err);
}

static corelane_status drive_phases(struct phase_driver *driver, corelane_error *err) {
    struct binding binding;
    struct planner planner;
    TRY(bind_task(driver->scope, driver->outputs->endpoints, &binding, err));
    planner_init(&planner, driver->scope, &binding);
    while (!driver->has_stopped) {
        enum plan_stop reason;
        TRY(planner_advance(&planner, &reason, err));
        if (reason == PLAN_PATCHES || planner.sample.saved ||
            !suits_phases(&driver->scope->graph, driver->outputs->endpoints))
            stop(driver, PHASE_UNSUITED);
        else if (reason == PLAN_SURVEY)
            TRY(run_survey(driver, &planner, err));
        else
            TRY(deliver(driver, &planner.sample, err));
        if (reason == PLAN_DONE && !driver->has_stopped)
            return fail(err, CORELANE_INVALID, "a step planned fewer phases than it did before");
    }
    return CORELANE_OK;
}

static corelane_status drive_with_header(struct phase_driver *driver, corelane_error *err) {
    struct job_scope *scope = driver->scope;
    size_t account_bytes = scope_account_count(scope) * sizeof(struct step_time);
    struct state_header *header =
        (struct state_header *)take_state(driver, sizeof *header + account_bytes);
    driver->header = header;
    bool keeps_header = header && driver->part == 0;
    if (keeps_header)
        header->next_units[(driver->phase + 1) % 2] = 0;
    if (keeps_header && driver->phase > 1)
        memcpy(scope->meter.accounts, header->accounts, account_bytes);
    corelane_status status = drive_phases(driver, err);
    if (keeps_header)
        memcpy(header->accounts, scope->meter.accounts, account_bytes);
    graph_cut_back(&scope->graph, driver->allowance->scratch, NULL);
    return status;
}

corelane_status phases_run(struct outputs *outputs, const struct dispatch *dispatch,
                           struct allowance *allowance, enum phase_end *end, uint64_t *state_bytes,
                           corelane_error *err) {
    struct phase_driver driver = {outputs,
                                  outputs->scope,
                                  allowance,
                                  dispatch->room_bytes,
                                  (int)dispatch->part,
                                  (int)dispatch->parts,
                                  dispatch->phase};
    TRY(drive_with_header(&driver, err));
    /* A dry plan went on with estimates, so the other parts may have come to another end. */
    *end = allowance->is_dry ? PHASE_LAST : driver.end;
    *state_bytes = driver.state_bytes;
    return CORELANE_OK;
}

/* ---- Rehearsing ---- */

struct rehearsal {
    struct needs needs; /* with no `has_phases` if the job does not suit them */
    double phase_ns;    /* the mean */
};

/* Plans the middle part, whose halos are the largest. A failure is left for the real run to
 * report. */
static struct rehearsal rehearse(const struct job_scope *real, const struct endpoints *endpoints,
                                 uint64_t room_bytes, int parts) {
    struct job_scope scope = *real;
    scope.graph.newest = NULL;
    scope.warnings = (struct warnings){.zone = scope.zone};
    struct writer list = {0}, notes = {0};
    struct scratch scratch = {0};
    struct outputs outputs = {&scope, endpoints, &list, &notes};
    struct allowance allowance = {&scratch, .is_dry = true};
    struct phase_driver driver = {&outputs,        &scope, &allowance, room_bytes,
                                  (parts - 1) / 2, parts,  1,          .is_rehearsal = true};
    corelane_error unused;
    bool suits = drive_with_header(&driver, &unused) == CORELANE_OK && driver.end == PHASE_LAST;
    writer_free(&list);
    writer_free(&notes);
    /* The other parts, and the true plans after each survey, may need somewhat more. */
    uint64_t scratch_bytes = scratch.peak_bytes + scratch.peak_bytes / 2;
    return (struct rehearsal){{outputs.block_bytes + driver.state_bytes,
                               scratch_bytes > SCRATCH_FREE_BYTES ? scratch_bytes : 0,
                               (uint32_t)parts, suits},
                              suits ? driver.cost_ns / driver.reached : 0};
}

static bool may_pay(const struct job_scope *scope, const struct endpoints *endpoints) {
    for (const struct node *node = scope->graph.newest; node; node = node->older)
        if (view_bytes(&node->view) >= MIN_VALUE_BYTES)
            return suits_phases(&scope->graph, endpoints);
    return false;
}

struct needs phases_rehearse(const struct job_scope *scope, const struct endpoints *endpoints,
                             const struct dispatch *dispatch) {
    if (!may_pay(scope, endpoints))
        return (struct needs){0};
    struct rehearsal alone = rehearse(scope, endpoints, dispatch->room_bytes, 1);
    double worth = alone.phase_ns / MIN_PHASE_PART_NS / corelane_threads_count(scope->threads);
    uint32_t parts = worth < dispatch->max_parts ? (uint32_t)worth : dispatch->max_parts;
    /* Like a worker's own stores, they take at most half of the room. */
    for (; parts >= 2; parts /= 2) {
        struct needs needs = rehearse(scope, endpoints, dispatch->room_bytes, (int)parts).needs;
        if (needs.block_bytes + needs.scratch_bytes * parts <= dispatch->room_bytes / 2)
            return needs;
    }
    return (struct needs){0};
}
