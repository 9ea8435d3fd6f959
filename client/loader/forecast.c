#include "client/loader/forecast.h"

#include <stdlib.h>

#include "client/loader/loader.h"
#include "client/results.h"

#define MAX_FAILED_PROBES 8

static void forget_keys(struct forecast *forecast) {
    for (size_t i = 0; forecast->keys && i < forecast->key_count; i++)
        free(forecast->keys[i].key);
    free(forecast->keys);
    forecast->keys = NULL;
    forecast->key_count = 0;
}

static void forecast_learn_keys(struct forecast *forecast, const struct manifest *results,
                                size_t count) {
    forecast->keys = calloc(count, sizeof *forecast->keys);
    for (forecast->key_count = 0; forecast->keys && forecast->key_count < count;) {
        char *key = strdup(results->outputs[forecast->key_count].key);
        if (!key)
            return;
        forecast->keys[forecast->key_count++].key = key;
    }
}

static bool forecast_has_keys(const struct forecast *forecast, const struct manifest *results,
                              size_t count) {
    bool is_same = forecast->keys && forecast->key_count == count;
    for (size_t i = 0; is_same && i < count; i++)
        is_same = strcmp(forecast->keys[i].key, results->outputs[i].key) == 0;
    return is_same;
}

/* If memory runs out there is no forecast, which only costs time. */
static void forecast_learn(struct forecast *forecast, const struct manifest *results) {
    size_t count = results_key_count(results);
    if (!forecast_has_keys(forecast, results, count))
        forget_keys(forecast);
    if (count > 0 && !forecast->keys)
        forecast_learn_keys(forecast, results, count);
    if (!forecast->keys || forecast->key_count != count) {
        forget_keys(forecast);
        return;
    }
    forecast->patches = results->outputs[results->output_count - 1].patch + 1;
    forecast->sample_bytes = results_bytes(results);
    forecast->record_bytes = job_record_bytes(results);
    for (size_t i = 0; i < count; i++)
        forecast->keys[i].row = results->outputs[i].view;
}

void forecast_learn_batch(struct forecast *forecast, const corelane_batch *batch) {
    forecast_learn(forecast, job_results(batch->rows[batch->row_count - 1].sample->job));
    for (size_t i = 0; i < forecast->key_count; i++) {
        struct expected *expected = &forecast->keys[i];
        expected->varies = false;
        for (size_t row = 0; row < batch->row_count; row++) {
            const struct output *output = row_find(&batch->rows[row], expected->key);
            expected->varies |= !output || !rows_agree(&expected->row, &output->view);
        }
    }
}

/* ---- Probes ---- */

/* No plan can say what a Python step will give. */
static bool wants_probe(const corelane_loader *loader, int which) {
    const struct loader_program *program = &loader->program;
    if (which == PROBE_WHOLE)
        return !loader->prefetch.forecast.keys &&
               !python_steps_are_in(&program->python, 0, program->step_count);
    return loader->cache.kind != CACHE_NONE && !loader->cache.knows_size &&
           !python_steps_are_in(&program->python, 0, program->cacheable_count);
}

static void probes_abandon(struct forecast *forecast) {
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        job_abandon(forecast->probes[i]);
        forecast->probes[i] = NULL;
    }
}

static corelane_status probes_submit(corelane_loader *loader, msgpack_zone *zone,
                                     corelane_error *err) {
    struct forecast *forecast = &loader->prefetch.forecast;
    struct pick pick;
    struct item item;
    TRY(order_pick(&loader->order, loader->prefetch.next, (size_t)forecast->probes_failed, &pick,
                   err));
    TRY(loader_get_item(loader, pick, zone, &item, err));
    struct job_draft draft = {
        .zone = zone,
        .task = {.mode = TASK_PLAN},
        .keeps_warnings = true,
        .priority = 1,
        .timeout_ms = loader->timeout_ms,
    };
    TRY(items_feed(&item, &draft, err));
    draft_set_steps(&draft, &loader->program, STEPS_ALL);
    if (wants_probe(loader, PROBE_WHOLE))
        TRY(draft_submit(&draft, loader->pool, &forecast->probes[PROBE_WHOLE], err));
    draft_set_steps(&draft, &loader->program, STEPS_CACHEABLE);
    if (wants_probe(loader, PROBE_CACHEABLE))
        TRY(draft_submit(&draft, loader->pool, &forecast->probes[PROBE_CACHEABLE], err));
    return CORELANE_OK;
}

corelane_status forecast_probe(corelane_loader *loader, corelane_error *err) {
    struct forecast *forecast = &loader->prefetch.forecast;
    corelane_job **whole = &forecast->probes[PROBE_WHOLE],
                 **cacheable = &forecast->probes[PROBE_CACHEABLE];
    if (*whole || *cacheable) {
        corelane_status whole_status = *whole ? job_outcome(*whole, NULL) : CORELANE_EMPTY;
        corelane_status cacheable_status =
            *cacheable ? job_outcome(*cacheable, NULL) : CORELANE_EMPTY;
        if (whole_status == CORELANE_AGAIN || cacheable_status == CORELANE_AGAIN)
            return CORELANE_AGAIN;
        if (whole_status == CORELANE_OK)
            forecast_learn(forecast, job_results(*whole));
        if (cacheable_status == CORELANE_OK)
            cache_expect(&loader->cache, job_results(*cacheable));
        probes_abandon(forecast);
        forecast->probes_failed++;
    }
    bool is_known = !wants_probe(loader, PROBE_WHOLE) && !wants_probe(loader, PROBE_CACHEABLE);
    if (is_known || forecast->probes_failed >= MAX_FAILED_PROBES)
        return CORELANE_OK;
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    corelane_status status = probes_submit(loader, &zone, err);
    msgpack_zone_destroy(&zone);
    return status == CORELANE_OK ? CORELANE_AGAIN : status;
}

void forecast_free(struct forecast *forecast) {
    probes_abandon(forecast);
    forget_keys(forecast);
}
