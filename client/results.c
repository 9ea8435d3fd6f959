#include "client/results.h"

#include <stdlib.h>

#include "proto/view.h"

#define DATA_ALIGNMENT _Alignof(max_align_t)

/* Lays things side by side. With no memory yet, it only adds up their size. */
struct shelf {
    char *memory;
    size_t bytes;
};

static void *shelve(struct shelf *shelf, const void *data, size_t bytes) {
    char *copy = shelf->memory ? shelf->memory + shelf->bytes : NULL;
    if (copy && bytes > 0)
        memcpy(copy, data, bytes);
    shelf->bytes += round_up(bytes + (bytes == 0), DATA_ALIGNMENT);
    return copy;
}

static void shelve_manifest(struct shelf *shelf, const struct manifest *from, struct manifest *to) {
    *to = *from;
    to->outputs = shelve(shelf, from->outputs, from->output_count * sizeof *to->outputs);
    to->steps = shelve(shelf, from->steps, from->step_count * sizeof *to->steps);
    for (size_t i = 0; i < from->output_count; i++) {
        const struct output *output = &from->outputs[i];
        const char *key = shelve(shelf, output->key, strlen(output->key) + 1);
        char *data = shelve(shelf, output->bytes.data, output->bytes.size);
        struct span notes = output->provenance.notes;
        notes.data = shelve(shelf, notes.data, notes.size);
        if (!shelf->memory)
            continue;
        to->outputs[i].provenance.notes = notes;
        to->outputs[i].key = key;
        to->outputs[i].bytes.data = data;
        if (output->place == PLACE_INLINE)
            to->outputs[i].view.data = data;
    }
    for (size_t i = 0; i < from->step_count; i++) {
        const char *name = shelve(shelf, from->steps[i].name, strlen(from->steps[i].name) + 1);
        if (shelf->memory)
            to->steps[i].name = name;
    }
    to->warnings = shelve(shelf, from->warnings, from->warning_count * sizeof *to->warnings);
    for (size_t i = 0; i < from->warning_count; i++) {
        const char *text = shelve(shelf, from->warnings[i], strlen(from->warnings[i]) + 1);
        if (shelf->memory)
            to->warnings[i] = text;
    }
    if (from->plan_json)
        to->plan_json = shelve(shelf, from->plan_json, strlen(from->plan_json) + 1);
}

corelane_status job_keep_results(corelane_job *job, const struct done *done, corelane_error *err) {
    corelane_pool *pool = job->pool;
    job->block = done->block;
    if (done->block.bytes > 0)
        TRY(mappings_reach(&pool->mappings, done->block, &job->block_data, err));
    if (job->is_block)
        return CORELANE_OK;
    struct manifest manifest = {0}, sized;
    TRY(codec_read(done->manifest, &pool->zone, manifest_fields, &manifest, err));
    for (size_t i = 0; i < manifest.output_count; i++) {
        struct output *output = &manifest.outputs[i];
        if (output->place != PLACE_SHARED)
            continue;
        int64_t low, high;
        view_span(&output->view, &low, &high);
        char *start = mappings_find(&pool->mappings, output->block);
        if (!start || (uint64_t)(high - low) > output->block.bytes)
            return fail(err, CORELANE_INVALID, "a worker put an output outside shared memory");
        output->view.data = start - low;
    }
    struct shelf shelf = {0};
    shelve_manifest(&shelf, &manifest, &sized);
    if (!(job->storage = malloc(shelf.bytes)))
        return fail_memory(err);
    shelve_manifest(&(struct shelf){job->storage}, &manifest, &job->results);
    for (size_t i = 0; !job->keeps_warnings && i < manifest.warning_count; i++)
        pool_add_warning(pool, manifest.warnings[i]);
    return CORELANE_OK;
}

uint64_t results_bytes(const struct manifest *results) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < results->output_count; i++)
        bytes += (uint64_t)view_bytes(&results->outputs[i].view);
    return bytes > INLINE_MAX_BYTES ? round_up(bytes, BLOCK_PAGE_BYTES) : bytes;
}

uint64_t job_record_bytes(const struct manifest *results) {
    struct shelf shelf = {0};
    struct manifest sized;
    shelve_manifest(&shelf, results, &sized);
    /* The coordinator's record is about as large as ours. */
    return 2 * (sizeof(corelane_job) + shelf.bytes);
}
