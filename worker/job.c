/* Runs one dispatch: a dry pass where that is needed, a real one if the allowance suffices, and
 * then the manifest, or else the needs with which the job should come back. */
#include "proto/clock.h"
#include "worker/chain.h"

/* A part shorter than this gains less than its round trip costs. */
#define MIN_PART_NS 120e3

static size_t account_count(const struct chain *chain) {
    return account_of_step(chain, chain->task.end_step);
}

static const char *account_name(const struct chain *chain, size_t account) {
    if (account < ACCOUNT_STEPS)
        return account == ACCOUNT_LOAD ? op_load.name : op_save.name;
    return chain->program->steps[account - ACCOUNT_STEPS + chain->task.first_step].op->name;
}

static void copy_text(char *to, size_t bytes, const char *text) {
    size_t length = strnlen(text, bytes - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

void job_note_progress(struct chain *chain, size_t account, const struct value *value) {
    struct progress *progress = chain->shop->progress;
    copy_text(progress->step, sizeof progress->step, account_name(chain, account));
    copy_text(progress->path, sizeof progress->path, value && value->path ? value->path : "");
    progress->dtype = value ? value->view.dtype : 0;
    if (value) {
        progress->ndim = value->view.ndim;
        memcpy(progress->shape, value->view.shape, sizeof progress->shape);
    }
}

void job_charge(struct chain *chain, size_t account, uint64_t since_ns, int64_t bytes) {
    chain->tour.accounts[account].ns += clock_now_ns() - since_ns;
    chain->tour.accounts[account].bytes += (uint64_t)(bytes / chain->parts);
}

static uint32_t parts_worth_having(const struct chain *chain) {
    const struct tour *tour = &chain->tour;
    double parts = tour->cost_ns / MIN_PART_NS / corelane_threads_count(chain->shop->threads);
    int64_t most = min_i64(tour->extent, chain->dispatch->max_parts);
    if (tour->is_indivisible || !(parts >= 2) || most < 2)
        return 1;
    return parts < (double)most ? (uint32_t)parts : (uint32_t)most;
}

bool job_admits_work(struct chain *chain, int64_t extent, double cost_ns) {
    struct tour *tour = &chain->tour;
    tour->extent = max_i64(tour->extent, extent);
    tour->cost_ns += extent > 1 ? cost_ns : 0;
    tour->is_dry |= tour->may_ask_to_split && parts_worth_having(chain) > 1;
    return !tour->is_dry;
}

static corelane_status make_pass(struct chain *chain, bool is_dry, bool may_ask_to_split,
                                 corelane_error *err) {
    struct writer outputs = chain->tour.outputs;
    writer_clear(&outputs);
    chain->tour = (struct tour){is_dry, .may_ask_to_split = may_ask_to_split, .outputs = outputs};
    chain->tour.accounts = zone_alloc(chain->zone, account_count(chain), sizeof(struct step_time));
    if (!chain->tour.accounts)
        return fail_memory(err);
    scratch_reset(&chain->shop->scratch);
    struct sample sample;
    TRY(endpoints_to_sample(chain, &sample, err));
    corelane_status status = steps_run(chain, &sample, chain->task.first_step, err);
    /* An error about upper bounds may not hold for the real shapes. If it does, it comes again. */
    return chain->tour.is_bounded && chain->task.mode == TASK_RUN ? CORELANE_OK : status;
}

static void raise_needs(const struct chain *chain, struct needs *needs) {
    const struct tour *tour = &chain->tour;
    uint64_t block_bytes = tour->block_bytes + (needs->parts > 1 ? tour->inline_bytes : 0);
    uint64_t peak_bytes = chain->shop->scratch.peak_bytes;
    if (block_bytes > needs->block_bytes)
        needs->block_bytes = block_bytes;
    if (peak_bytes > SCRATCH_FREE_BYTES && peak_bytes > needs->scratch_bytes)
        needs->scratch_bytes = peak_bytes;
}

/* Only a lone operation on memory is sure to ask for all its memory before it does any work. */
static bool must_plan_first(const struct chain *chain) {
    const struct task *task = &chain->task;
    bool must = !chain->program->text.is_single || task->mode == TASK_PLAN || chain->parts > 1;
    for (size_t i = 0; i < task->input_count + task->destination_count; i++)
        must |= chain->inputs[i].ref->kind == REF_FILE;
    return must;
}

static corelane_status make_passes(struct chain *chain, struct needs *needs, corelane_error *err) {
    const struct dispatch *dispatch = chain->dispatch;
    TRY(make_pass(chain, must_plan_first(chain), true, err));
    if (chain->tour.is_dry)
        needs->parts = parts_worth_having(chain);
    raise_needs(chain, needs);
    if (!chain->tour.is_dry || chain->task.mode == TASK_PLAN)
        return CORELANE_OK;
    if (needs->parts > 1 || needs->block_bytes > dispatch->block.bytes ||
        needs->scratch_bytes > chain->shop->scratch.bytes)
        return CORELANE_AGAIN;
    /* It was split because an earlier job like it was, but it has to run whole. */
    if (chain->tour.is_indivisible && chain->part > 0)
        return CORELANE_OK;
    if (chain->tour.is_indivisible)
        chain->parts = 1;
    TRY(make_pass(chain, false, false, err));
    raise_needs(chain, needs);
    return chain->tour.is_dry ? CORELANE_AGAIN : CORELANE_OK;
}

static corelane_status write_manifest(struct chain *chain, const struct needs *needs,
                                      struct writer *bytes, corelane_error *err) {
    struct tour *tour = &chain->tour;
    struct manifest manifest = {
        .outputs = (struct output *)tour->outputs.data,
        .output_count = tour->outputs.size / sizeof(struct output),
        .steps = tour->accounts,
        .block_bytes = tour->block_bytes,
        .scratch_bytes = needs->scratch_bytes,
        .warnings = chain->warnings.texts,
        .warning_count = chain->warnings.count,
    };
    if (manifest.output_count > MAX_OUTPUTS)
        return fail(err, CORELANE_INVALID, "a job can have at most %d outputs", MAX_OUTPUTS);
    for (size_t i = 0; !tour->is_dry && i < account_count(chain); i++) {
        tour->accounts[i].name = account_name(chain, i);
        if (i >= ACCOUNT_STEPS || tour->accounts[i].ns > 0)
            manifest.steps[manifest.step_count++] = tour->accounts[i];
    }
    codec_write(bytes, manifest_fields, &manifest);
    return bytes->failed ? fail_memory(err) : CORELANE_OK;
}

static corelane_status run_chain(struct chain *chain, struct writer *manifest, struct needs *needs,
                                 corelane_error *err) {
    struct workshop *shop = chain->shop;
    const struct dispatch *dispatch = chain->dispatch;
    struct task *task = &chain->task;
    TRY(codec_read(dispatch->task, chain->zone, task_fields, task, err));
    TRY(programs_get(&shop->programs, &shop->catalogue, task->program, &chain->program, err));
    if (task->mode == TASK_CHECK) {
        codec_write(manifest, manifest_fields, &(struct manifest){0});
        return CORELANE_OK;
    }
    TRY(mappings_reach(&shop->mappings, dispatch->block, &chain->block, err));
    if (task->first_step > task->end_step || task->end_step > chain->program->text.step_count ||
        (dispatch->block.bytes > 0 && !chain->block))
        return fail(err, CORELANE_INVALID, "the job names steps or memory that it does not have");
    TRY(scratch_resize(&shop->scratch, dispatch->scratch_bytes, err));
    TRY(endpoints_open(chain, err));
    TRY(make_passes(chain, needs, err));
    return write_manifest(chain, needs, manifest, err);
}

void job_run(struct workshop *shop, const struct dispatch *dispatch, msgpack_zone *zone,
             struct writer *manifest, struct result *result, corelane_error *err) {
    struct chain chain = {shop,
                          zone,
                          dispatch,
                          .part = (int)dispatch->part,
                          .parts = (int)dispatch->parts,
                          .tour.outputs = shop->outputs,
                          .warnings.zone = zone};
    *result = (struct result){dispatch->token, .needs.parts = 1, .start_ns = clock_now_ns()};
    shop->progress->token = dispatch->token;
    copy_text(shop->progress->step, sizeof shop->progress->step, "a job");
    shop->progress->path[0] = '\0';
    shop->progress->dtype = 0;
    writer_clear(manifest);
    corelane_status status = run_chain(&chain, manifest, &result->needs, err);
    endpoints_close(&chain);
    shop->outputs = chain.tour.outputs;
    shop->progress->token = 0;
    if (chain.task.mode != TASK_RUN)
        result->needs = (struct needs){.parts = 1};
    else
        result->used_block_bytes = chain.tour.block_bytes;
    bool has_message = status != CORELANE_OK && status != CORELANE_AGAIN;
    result->outcome = (struct outcome){status, has_message ? err->message : NULL};
    result->manifest = status == CORELANE_OK ? writer_span(manifest) : (struct span){0};
    result->end_ns = clock_now_ns();
}
