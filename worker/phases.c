#include "worker/phases.h"

#include "worker/plan/plan.h"
#include "worker/pull/keeping.h"
#include "worker/split.h"
#include "worker/survey_demand.h"

/* A phase's part that is shorter than this gains less than its round trip and its planning cost. */
#define MIN_PART_NS 300e3
/* A job whose values are all smaller than this is not worth a rehearsal. */
#define MIN_VALUE_BYTES ((int64_t)512 << 10)

/* The first of the state. */
struct state_header {
    /* For dealing out a whole step's units. Each phase clears the one that the next will use. */
    atomic_llong next_units[2];
    struct step_time accounts[]; /* of part 0, so far */
};

struct phaser {
    struct outputs *outputs;
    struct job_scope *scope;
    struct allowance *allowance;
    uint64_t room_bytes;
    int part, parts;
    uint32_t phase; /* to run, from 1. Once the allowance is dry, all later ones are planned too */

    uint32_t reached; /* the phase that planning has come to */
    uint64_t state_bytes;
    double cost_ns;
    struct state_header *header;
    bool has_stopped;
    enum phase_end end;
};

/* ---- State and phases ---- */

static void check_block(struct phaser *phaser) {
    if (phaser->outputs->block_bytes + phaser->state_bytes > phaser->allowance->block.bytes)
        allowance_decline(phaser->allowance);
}

/* The size of the outputs is known last, so the state grows down from the block's end. Gives NULL
 * once the allowance is dry. */
static char *take_state(struct phaser *phaser, uint64_t bytes) {
    const struct allowance *allowance = phaser->allowance;
    phaser->state_bytes += round_up(min_u64(bytes, VIEW_MAX_BYTES), SCRATCH_ALIGNMENT);
    check_block(phaser);
    return allowance->is_dry ? NULL
                             : allowance->block_data + allowance->block.bytes - phaser->state_bytes;
}

static void stop(struct phaser *phaser, enum phase_end end) {
    phaser->has_stopped = true;
    phaser->end = end;
}

/* Comes to the next phase. Returns false if that is over already, or not due yet. */
static bool reach_phase(struct phaser *phaser) {
    if (!phaser->has_stopped && ++phaser->reached > MAX_PHASES)
        stop(phaser, PHASE_UNSUITED);
    return !phaser->has_stopped && phaser->reached >= phaser->phase;
}

/* Meets this part's demands, and stops if they were met for real. */
static corelane_status sweep(struct phaser *phaser, struct demand *demands, size_t count,
                             corelane_error *err) {
    struct job_scope *scope = phaser->scope;
    struct allowance *allowance = phaser->allowance;
    uint64_t room =
        minus_u64(phaser->room_bytes, phaser->outputs->block_bytes + phaser->state_bytes);
    struct schedule schedule = {
        &scope->graph,     allowance->scratch,
        scope->threads,    max_u64(room / (uint64_t)phaser->parts, SCRATCH_FREE_BYTES),
        scope->tile_bytes, .parts = 1};
    TRY(schedule_make(&schedule, demands, count, err));
    phaser->cost_ns += schedule.cost_ns;
    TRY(allowance_secure(allowance, 0, 0, err));
    if (!allowance->is_dry) {
        TRY(schedule_run(&schedule, &scope->meter, NULL, err));
        stop(phaser, PHASE_CONTINUES);
    }
    schedule_end(&schedule);
    return CORELANE_OK;
}

/* ---- Values that all parts need whole ---- */

static void share_store(struct node *node, char *memory) {
    node->store = (struct store){STORE_SHARED, .is_whole = true, .is_filled = true,
                                 .box = box_whole(&node->view), .memory = memory};
}

static corelane_status keep_value(struct phaser *phaser, struct node *node, corelane_error *err) {
    share_store(node, take_state(phaser, (uint64_t)view_bytes(&node->view)));
    if (!reach_phase(phaser))
        return CORELANE_OK;
    struct demand demand = {GOAL_KEEP, node, node->store.box, node->maker, .to = &node->view};
    split_narrow(&demand, 1, phaser->part, phaser->parts);
    return sweep(phaser, &demand, 1, err);
}

/* An output that has the layout of its place is written straight there, and needs no delivery. */
static char *place_output(struct phaser *phaser, const struct node *node,
                          struct delivery *delivery) {
    for (struct demand *it = delivery->demands; it < delivery->demands + delivery->count; it++) {
        if (it->node == node && view_same_strides(&node->view, it->to)) {
            it->node = NULL;
            return it->to->data;
        }
    }
    return take_state(phaser, (uint64_t)view_bytes(&node->view));
}

static corelane_status run_whole(struct phaser *phaser, struct node *node,
                                 struct delivery *delivery, corelane_error *err) {
    const struct whole_call *call = node->whole;
    for (int i = 0; i < CORELANE_MAX_PORTS; i++)
        if (call->outputs[i])
            share_store(call->outputs[i], place_output(phaser, call->outputs[i], delivery));
    struct whole_phase phase = {.shared = take_state(phaser, call->whole.shared_bytes)};
    for (; phase.number < call->whole.phase_count && !phaser->has_stopped; phase.number++) {
        if (!reach_phase(phaser))
            continue;
        /* No counter has been cleared for the job's first phase. */
        if (call->whole.phase_count > 1 && phaser->reached > 1 && phaser->header)
            phase.next_unit = &phaser->header->next_units[phaser->reached % 2];
        struct demand demand = {GOAL_WHOLE,           node,
                                node->store.box,      node->maker,
                                .part = phaser->part, .parts = phaser->parts,
                                .phase = &phase};
        TRY(sweep(phaser, &demand, 1, err));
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
static corelane_status share_wholes(struct phaser *phaser, struct node **wanted,
                                    struct delivery *delivery, corelane_error *err) {
    const struct node *newest = phaser->scope->graph.newest;
    CHECK(newest);
    for (const struct node *node = newest; node; node = node->older)
        for (int i = 0; wanted[node->number] && !node->store.kind && i < node->input_count; i++)
            wanted[node->inputs[i]->number] = node->inputs[i];
    for (size_t number = 0; number <= newest->number && !phaser->has_stopped; number++) {
        struct node *node = wanted[number];
        if (!node || node->keeping != KEEP_IN_MEMORY || node->store.kind == STORE_SHARED)
            continue;
        TRY(node->kind == NODE_WHOLE ? run_whole(phaser, node, delivery, err)
                                     : keep_value(phaser, node, err));
    }
    return CORELANE_OK;
}

static struct node **list_for_nodes(const struct graph *graph) {
    return zone_alloc(graph->zone, graph->newest->number + 1, sizeof(struct node *));
}

/* ---- What a stretch ends with ---- */

static corelane_status finish_survey(struct phaser *phaser, struct planner *planner,
                                     const struct survey_run *run, corelane_error *err) {
    struct allowance *allowance = phaser->allowance;
    struct piece piece;
    scratch_take(allowance->scratch, &piece, run->survey.total_bytes);
    corelane_status status = allowance_secure(allowance, 0, 0, err);
    if (status == CORELANE_OK && allowance->is_dry) {
        planner_skip_survey(planner);
    } else if (status == CORELANE_OK) {
        char *total = allowance->scratch->base + piece.offset;
        survey_merge_parts(run, total);
        status = planner_take_survey(planner, total, err);
    }
    scratch_give(allowance->scratch, &piece);
    return status;
}

static corelane_status run_survey(struct phaser *phaser, struct planner *planner,
                                  corelane_error *err) {
    struct survey_run run;
    struct demand demand = survey_demand(&planner->call, &run);
    struct node **wanted = list_for_nodes(&phaser->scope->graph);
    if (!wanted)
        return fail_memory(err);
    for (int i = 0; i < run.node_count; i++)
        wanted[run.nodes[i]->number] = run.nodes[i];
    TRY(share_wholes(phaser, wanted, &(struct delivery){0}, err));
    for (int i = 0; i < run.node_count && !phaser->has_stopped; i++) {
        struct node *kept = keeping_worth_for_survey(run.nodes[i]);
        if (kept)
            TRY(keep_value(phaser, kept, err));
    }
    size_t bytes = survey_share(&run, &demand.box, phaser->part, phaser->parts);
    run.share.partials = take_state(phaser, bytes);
    if (reach_phase(phaser))
        TRY(sweep(phaser, &demand, phaser->part == 0 || !survey_has_one_block(&run), err));
    return phaser->has_stopped ? CORELANE_OK : finish_survey(phaser, planner, &run, err);
}

static corelane_status fill_outputs(struct phaser *phaser, struct delivery *delivery,
                                    corelane_error *err) {
    struct node **wanted = list_for_nodes(&phaser->scope->graph);
    if (!wanted)
        return fail_memory(err);
    for (size_t i = 0; i < delivery->count; i++)
        wanted[delivery->demands[i].node->number] = delivery->demands[i].node;
    TRY(share_wholes(phaser, wanted, delivery, err));
    if (!reach_phase(phaser))
        return CORELANE_OK;
    size_t count = 0;
    for (size_t i = 0; i < delivery->count; i++)
        if (delivery->demands[i].node)
            delivery->demands[count++] = delivery->demands[i];
    split_narrow(delivery->demands, count, phaser->part, phaser->parts);
    TRY(sweep(phaser, delivery->demands, count, err));
    stop(phaser, PHASE_LAST);
    return CORELANE_OK;
}

static corelane_status deliver(struct phaser *phaser, const struct sample *sample,
                               corelane_error *err) {
    const struct allowance *allowance = phaser->allowance;
    struct delivery delivery;
    TRY(outputs_place(phaser->outputs, sample, true, &delivery, err));
    check_block(phaser);
    TRY(outputs_list(phaser->outputs, &delivery, allowance->block, allowance->block_data, err));
    return fill_outputs(phaser, &delivery, err);
}

static corelane_status drive_phases(struct phaser *phaser, corelane_error *err) {
    struct binding binding;
    struct planner planner;
    TRY(bind_task(phaser->scope, phaser->outputs->endpoints, &binding, err));
    planner_init(&planner, phaser->scope, &binding);
    while (!phaser->has_stopped) {
        enum plan_stop reason;
        TRY(planner_advance(&planner, &reason, err));
        if (reason == PLAN_PATCHES || planner.sample.saved ||
            !suits_phases(&phaser->scope->graph, phaser->outputs->endpoints))
            stop(phaser, PHASE_UNSUITED);
        else if (reason == PLAN_SURVEY)
            TRY(run_survey(phaser, &planner, err));
        else
            TRY(deliver(phaser, &planner.sample, err));
        if (reason == PLAN_DONE && !phaser->has_stopped)
            return fail(err, CORELANE_INVALID, "a step planned fewer phases than it did before");
    }
    return CORELANE_OK;
}

static corelane_status run_phaser(struct phaser *phaser, corelane_error *err) {
    struct job_scope *scope = phaser->scope;
    size_t account_bytes = scope_account_count(scope) * sizeof(struct step_time);
    struct state_header *header =
        (struct state_header *)take_state(phaser, sizeof *header + account_bytes);
    phaser->header = header;
    bool keeps_header = header && phaser->part == 0;
    if (keeps_header)
        header->next_units[(phaser->phase + 1) % 2] = 0;
    if (keeps_header && phaser->phase > 1)
        memcpy(scope->meter.accounts, header->accounts, account_bytes);
    corelane_status status = drive_phases(phaser, err);
    if (keeps_header)
        memcpy(header->accounts, scope->meter.accounts, account_bytes);
    graph_cut_back(&scope->graph, phaser->allowance->scratch, NULL);
    return status;
}

corelane_status phases_run(struct outputs *outputs, const struct dispatch *dispatch,
                           struct allowance *allowance, enum phase_end *end, uint64_t *state_bytes,
                           corelane_error *err) {
    struct phaser phaser = {outputs,
                            outputs->scope,
                            allowance,
                            dispatch->room_bytes,
                            (int)dispatch->part,
                            (int)dispatch->parts,
                            dispatch->phase};
    TRY(run_phaser(&phaser, err));
    *end = phaser.end;
    *state_bytes = phaser.state_bytes;
    return CORELANE_OK;
}

/* ---- Rehearsing ---- */

struct rehearsal {
    struct needs needs; /* with no `has_phases` if the job does not suit them */
    double phase_ns;    /* the mean */
};

/* As the middle one of the parts, whose halos are the largest. A failure is left for the real run
 * to report. */
static struct rehearsal rehearse(const struct job_scope *real, const struct endpoints *endpoints,
                                 uint64_t room_bytes, int parts) {
    struct job_scope scope = *real;
    scope.graph.newest = NULL;
    scope.warnings = (struct warnings){.zone = scope.zone};
    struct writer list = {0}, notes = {0};
    struct scratch scratch = {0};
    struct outputs outputs = {&scope, endpoints, &list, &notes};
    struct allowance allowance = {&scratch, .is_dry = true};
    struct phaser phaser = {&outputs, &scope, &allowance, room_bytes, (parts - 1) / 2, parts, 1};
    corelane_error unused;
    bool suits = run_phaser(&phaser, &unused) == CORELANE_OK && phaser.end == PHASE_LAST;
    writer_free(&list);
    writer_free(&notes);
    /* The other parts, and the true plans after each survey, may need somewhat more. */
    uint64_t scratch_bytes = scratch.peak_bytes + scratch.peak_bytes / 2;
    return (struct rehearsal){{outputs.block_bytes + phaser.state_bytes,
                               scratch_bytes > SCRATCH_FREE_BYTES ? scratch_bytes : 0,
                               (uint32_t)parts, suits},
                              suits ? phaser.cost_ns / phaser.reached : 0};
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
    double worth = alone.phase_ns / MIN_PART_NS / corelane_threads_count(scope->threads);
    uint32_t parts = worth < dispatch->max_parts ? (uint32_t)worth : dispatch->max_parts;
    /* Like a worker's own stores, they take at most half of the room. */
    for (; parts >= 2; parts /= 2) {
        struct needs needs = rehearse(scope, endpoints, dispatch->room_bytes, (int)parts).needs;
        if (needs.block_bytes + needs.scratch_bytes * parts <= dispatch->room_bytes / 2)
            return needs;
    }
    return (struct needs){0};
}
