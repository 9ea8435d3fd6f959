#include "client/loader/program.h"

#include "client/pipeline.h"
#include "client/submit.h"
#include "proto/view.h"

static void forget_positions(struct step_text *step) {
    step->position = (struct position){0};
    for (size_t i = 0; i < step->setting_count; i++)
        step->settings[i].position = (struct position){0};
}

/* Cuts `text` down to what decides a cache entry. Where a step was written is no part of that. */
static bool digest(struct program_text *text, const struct manifest *checked, XXH128_hash_t *hash) {
    text->name = NULL;
    text->step_count = checked->cacheable_steps;
    forget_positions(&text->load);
    for (size_t i = 0; i < text->step_count; i++)
        forget_positions(&text->steps[i]);
    struct writer bytes = {0};
    codec_write(&bytes, program_text_fields, text);
    hash_mix(hash, bytes.data, bytes.size);
    hash_mix(hash, &checked->attachment_tag, sizeof checked->attachment_tag);
    hash_mix(hash, CORELANE_VERSION, strlen(CORELANE_VERSION));
    bool is_whole = !bytes.failed;
    writer_free(&bytes);
    return is_whole;
}

static corelane_status derive(struct loader_program *program, const corelane_pipeline *pipeline,
                              bool keeps_types, const struct manifest *checked, msgpack_zone *zone,
                              corelane_error *err) {
    struct program_text text;
    TRY(pipeline_copy_program(pipeline, zone, &text, err));
    if (checked->cacheable_steps > text.step_count)
        return fail(err, CORELANE_INVALID, "a worker would cache %" PRIu32 " steps of %zu",
                    checked->cacheable_steps, text.step_count);
    struct step_text *steps = zone_alloc(zone, text.step_count + 1, sizeof *steps);
    if (!steps)
        return fail_memory(err);
    for (size_t i = 0; i < text.step_count; i++)
        steps[i] = text.steps[i];
    if (!keeps_types)
        steps[text.step_count++] = (struct step_text){.operation = DELIVERY_STEP};
    text.steps = steps;
    text.save = (struct step_text){.operation = "save"}; /* a loader writes only its cache */
    codec_write(&program->text, program_text_fields, &text);
    python_steps_find(&program->python, &text);
    program->cacheable_count = program->own_cacheable_count = checked->cacheable_steps;
    program->step_count = (uint32_t)text.step_count;
    bool is_whole = !program->text.failed && digest(&text, checked, &program->cache_digest);
    program->own_digest = program->cache_digest;
    return is_whole ? CORELANE_OK : fail_memory(err);
}

corelane_status loader_program_init(struct loader_program *program,
                                    const corelane_pipeline *pipeline, bool keeps_types,
                                    corelane_pool *pool, corelane_error *err) {
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    corelane_job *check;
    corelane_status status = check_pipeline(pool, pipeline, &check, err);
    if (status == CORELANE_OK)
        status = derive(program, pipeline, keeps_types, job_results(check), &zone, err);
    job_let_go(check);
    msgpack_zone_destroy(&zone);
    return status;
}

void loader_program_free(struct loader_program *program) {
    writer_free(&program->text);
    writer_free(&program->python_program);
}

corelane_status loader_program_use(struct loader_program *program, uint64_t group,
                                   struct span python_program, uint32_t cacheable_count,
                                   struct span digest, corelane_error *err) {
    writer_clear(&program->python_program);
    writer_add(&program->python_program, python_program.data, python_program.size);
    program->python.group = program->python_program.failed ? 0 : group;
    program->python.program = writer_span(&program->python_program);
    program->cacheable_count = (uint32_t)min_u64(program->own_cacheable_count, cacheable_count);
    program->cache_digest = program->own_digest;
    hash_mix(&program->cache_digest, &program->cacheable_count, sizeof program->cacheable_count);
    hash_mix(&program->cache_digest, digest.data, digest.size);
    return program->python.group ? CORELANE_OK : fail_memory(err);
}

void draft_set_steps(struct job_draft *job, const struct loader_program *program,
                     enum step_range range) {
    job->task.program = writer_span(&program->text);
    job->task.first_step = range == STEPS_NONE          ? program->step_count
                           : range == STEPS_AFTER_CACHE ? program->cacheable_count
                                                        : 0;
    job->task.end_step = range == STEPS_CACHEABLE ? program->cacheable_count : program->step_count;
}
