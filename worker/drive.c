#include "worker/drive.h"

#include "worker/phases.h"
#include "worker/plan/plan.h"
#include "worker/pull/describe.h"
#include "worker/pull/files.h"
#include "worker/split.h"
#include "worker/survey_demand.h"

/* A sample that is being cut into patches. */
struct patch_loop {
    const struct planner *whole;
    size_t first_own_node; /* of the patch in hand */
    int32_t patch, count;
    const struct patch_loop *outer;
};

static corelane_status drive_sample(struct driver *driver, struct planner *planner,
                                    corelane_error *err);

/* ---- One leg ---- */

static bool is_first_patch(const struct driver *driver) {
    for (const struct patch_loop *loop = driver->patches; loop; loop = loop->outer)
        if (loop->patch > 0)
            return false;
    return true;
}

static void note_whole_steps(struct driver *driver, const struct schedule *schedule) {
    for (size_t i = 0; schedule->scratch->peak_bytes > SCRATCH_FREE_BYTES && i < schedule->count;
         i++) {
        size_t bytes = demand_whole_bytes(schedule->list[i]);
        if (bytes > driver->largest_whole_bytes) {
            driver->largest_whole_bytes = bytes;
            driver->largest_whole = maker_text(schedule->list[i]->maker);
        }
    }
}

static corelane_status make_schedule(struct driver *driver, struct demand *demands, size_t count,
                                     struct schedule *schedule, corelane_error *err) {
    struct job_scope *scope = driver->scope;
    *schedule =
        (struct schedule){&scope->graph,
                          driver->allowance.scratch,
                          scope->threads,
                          minus_u64(driver->dispatch->room_bytes, driver->outputs.block_bytes) /
                              (uint64_t)driver->parts,
                          scope->tile_bytes,
                          driver->parts > 1 ? (int)driver->dispatch->part : 0,
                          driver->parts};
    schedule->room_bytes = max_u64(schedule->room_bytes, SCRATCH_FREE_BYTES);
    for (const struct patch_loop *loop = driver->patches; loop; loop = loop->outer) {
        if (loop->patch == loop->count - 1)
            continue;
        planner_mark_wanted(loop->whole);
        if (schedule->repeats == 0) {
            schedule->repeats = loop->count - loop->patch;
            schedule->first_own_node = loop->first_own_node;
        }
    }
    TRY(schedule_make(schedule, demands, count, err));
    note_whole_steps(driver, schedule);
    if (driver->passes && is_first_patch(driver) &&
        !schedule_describe(schedule, scope->task.first_step, driver->passes))
        return fail_memory(err);
    return CORELANE_OK;
}

/* Spills go beside an output, where there is room for data of that size. */
static const char *find_spill_path(const struct endpoints *endpoints) {
    for (size_t i = 0; i < endpoints->destination_count; i++)
        if (endpoints->destinations[i].ref->kind == REF_FILE)
            return endpoints->destinations[i].ref->paths[0];
    return NULL;
}

static corelane_status run_schedule(struct driver *driver, const struct schedule *schedule,
                                    corelane_error *err) {
    if (!driver->allowance.is_dry)
        TRY(schedule_run(schedule, &driver->scope->meter,
                         find_spill_path(driver->outputs.endpoints), err));
    schedule_end(schedule);
    return CORELANE_OK;
}

/* A job may have been split because an earlier one like it was, and turn out not to allow that. Its
 * first part then does everything. Returns false in the other parts. */
static bool fall_back_to_one_part(struct driver *driver) {
    driver->parts = 1;
    return driver->dispatch->part == 0;
}

/* For a job that cannot be split in one go. It may ask only while it has done nothing. */
static bool asks_for_phases(struct driver *driver) {
    if (!driver->dispatch->may_have_phases || driver->has_stopped || driver->allowance.is_dry)
        return false;
    driver->phased_needs =
        phases_rehearse(driver->scope, driver->outputs.endpoints, driver->dispatch);
    if (driver->phased_needs.has_phases)
        allowance_decline(&driver->allowance);
    return driver->phased_needs.has_phases;
}

/* ---- What a leg ends with ---- */

static corelane_status pull_survey(struct driver *driver, struct planner *planner,
                                   corelane_error *err) {
    struct survey_run run;
    struct demand demand = survey_demand(&planner->call, &run);
    struct schedule schedule;
    planner_mark_wanted(planner);
    TRY(make_schedule(driver, &demand, 1, &schedule, err));
    TRY(allowance_secure(&driver->allowance, 0, 0, err));
    TRY(run_schedule(driver, &schedule, err));
    if (!driver->allowance.is_dry)
        return planner_take_survey(planner, run.total, err);
    planner_skip_survey(planner);
    driver->is_bounded |= planner->is_bounded;
    return CORELANE_OK;
}

static corelane_status pull_outputs(struct driver *driver, const struct sample *sample,
                                    struct delivery *delivery, corelane_error *err) {
    struct outputs *outputs = &driver->outputs;
    struct allowance *allowance = &driver->allowance;
    uint64_t placed_before = outputs->block_bytes + outputs->inline_bytes;
    TRY(outputs_place(outputs, sample, driver->parts > 1, delivery, err));
    bool may_split = driver->parts > 1 || (driver->dispatch->max_parts > 1 &&
                                           !driver->has_stopped && !allowance->is_dry);
    may_split = may_split && split_is_possible(delivery->demands, delivery->count);
    if (!may_split && (asks_for_phases(driver) || !fall_back_to_one_part(driver)))
        return CORELANE_OK;
    if (driver->parts > 1)
        split_narrow(delivery->demands, delivery->count, (int)driver->dispatch->part,
                     driver->parts);
    struct schedule schedule;
    TRY(make_schedule(driver, delivery->demands, delivery->count, &schedule, err));
    if (may_split && driver->parts == 1)
        driver->wanted_parts = split_parts_worth_having(
            delivery->demands, delivery->count, schedule.cost_ns,
            corelane_threads_count(schedule.threads), driver->dispatch->max_parts);
    if (driver->wanted_parts > 1)
        allowance_decline(allowance);
    /* The later patches will likely be as large as this one. */
    uint64_t each_bytes = outputs->block_bytes + outputs->inline_bytes - placed_before;
    uint64_t later_bytes =
        each_bytes * (uint64_t)(sample->patch < 0 ? 0 : sample->patch_count - sample->patch - 1);
    TRY(allowance_secure(allowance, outputs->block_bytes, outputs->block_bytes + later_bytes, err));
    TRY(outputs_list(outputs, delivery, allowance->block, allowance->block_data, err));
    allowance->is_block_in_use = outputs->block_bytes > 0;
    return run_schedule(driver, &schedule, err);
}

static corelane_status deliver(struct driver *driver, const struct sample *sample,
                               corelane_error *err) {
    struct delivery delivery;
    corelane_status status = pull_outputs(driver, sample, &delivery, err);
    delivery_close(&delivery);
    return status;
}

/* A job that turned dry stops planning once its shapes are only upper bounds, since those would ask
 * for memory that it does not need. A dry run goes on. */
static bool has_counted_enough(const struct driver *driver) {
    return driver->is_bounded && driver->scope->task.mode == TASK_RUN;
}

/* Each patch goes through the rest of the steps before the next is cut, so it stays in cache. */
static corelane_status cut_patches(struct driver *driver, const struct planner *whole,
                                   corelane_error *err) {
    struct graph *graph = &driver->scope->graph;
    const struct graph before = *graph;
    struct planner *part = zone_alloc(graph->zone, 1, sizeof *part);
    msgpack_zone zone;
    if (!part || !msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    struct patch_loop loop = {whole, graph->newest->number + 1, 0, whole->call.step.patch_count,
                              driver->patches};
    corelane_status status = CORELANE_OK;
    driver->patches = &loop;
    graph->zone = &zone;
    for (; status == CORELANE_OK && loop.patch < loop.count && !has_counted_enough(driver);
         loop.patch++) {
        status = planner_cut_patch(whole, loop.patch, part, err);
        status = status == CORELANE_OK ? drive_sample(driver, part, err) : status;
        graph_cut_back(graph, driver->allowance.scratch, before.newest);
        msgpack_zone_clear(&zone);
    }
    graph->zone = before.zone;
    driver->patches = loop.outer;
    msgpack_zone_destroy(&zone);
    return status;
}

static corelane_status drive_sample(struct driver *driver, struct planner *planner,
                                    corelane_error *err) {
    while (!has_counted_enough(driver)) {
        enum plan_stop stop;
        TRY(planner_advance(planner, &stop, err));
        if (stop == PLAN_DONE)
            return deliver(driver, &planner->sample, err);
        if (stop == PLAN_SURVEY && asks_for_phases(driver))
            break;
        driver->has_stopped = true;
        if (!fall_back_to_one_part(driver))
            break;
        if (stop == PLAN_PATCHES)
            return cut_patches(driver, planner, err);
        TRY(pull_survey(driver, planner, err));
    }
    return CORELANE_OK;
}

corelane_status drive(struct driver *driver, const struct binding *binding, corelane_error *err) {
    struct job_scope *scope = driver->scope;
    struct planner planner;
    planner_init(&planner, scope, binding);
    driver->parts = (int)driver->dispatch->parts;
    driver->has_stopped |= binding->sample.patch >= 0;
    bool has_work = !driver->has_stopped || fall_back_to_one_part(driver);
    corelane_status status = has_work ? drive_sample(driver, &planner, err) : CORELANE_OK;
    /* Values that have no result may only be those of a damaged file. */
    if (!driver->allowance.is_dry && (status == CORELANE_OK || status == CORELANE_DATA)) {
        corelane_status verdict = files_verify(&scope->meter, scope->graph.newest, err);
        status = verdict == CORELANE_OK ? status : verdict;
    }
    graph_cut_back(&scope->graph, driver->allowance.scratch, NULL);
    return status;
}
