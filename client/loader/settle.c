#include "client/loader/settle.h"

#include "client/loader/loader.h"

/* As opposed to the pool's, which would fail any item in its place. */
static bool is_fault_of_item(const struct batch_sample *sample, corelane_status status) {
    if (status == CORELANE_NO_MEMORY)
        return job_can_never_fit(sample->job);
    return status == CORELANE_INVALID || status == CORELANE_IO || status == CORELANE_FORMAT ||
           status == CORELANE_DATA || status == CORELANE_TIMEOUT || status == CORELANE_CRASHED;
}

static void name_item(const struct item *item, corelane_error *err) {
    /* That a cache splits an item's work into two jobs is no concern of the caller's. */
    static const char relayed[] = "an input failed: ";
    const char *cause = err->message + strlen(relayed);
    if (strncmp(err->message, relayed, strlen(relayed)) == 0)
        memmove(err->message, cause, strlen(cause) + 1);
    const char *path = item_path(item, NULL);
    for (size_t i = 0; path && i < item->count; i++)
        if (item->values[i].path_count > 0 && strstr(err->message, item->values[i].paths[0]))
            path = NULL;
    if (path)
        error_prefix(err, "item %" PRId64 " (%s)", item->index, path);
    else
        error_prefix(err, "item %" PRId64, item->index);
}

static corelane_status skip(corelane_batch *batch, struct batch_sample *sample,
                            corelane_error *err) {
    struct skipped_item *skipped = zone_alloc(&batch->zone, 1, sizeof *skipped),
                        **end = &batch->skipped;
    if (!skipped ||
        !(skipped->message = zone_text(&batch->zone, err->message, strlen(err->message))))
        return fail_memory(err);
    skipped->item = sample->item.index;
    while (*end)
        end = &(*end)->next;
    *end = skipped;
    sample->state = SAMPLE_SKIPPED;
    return CORELANE_OK;
}

static bool needs_stand_in(const corelane_loader *loader, const corelane_batch *batch,
                           const struct batch_sample *sample) {
    if (loader->order.drop_last)
        return true;
    for (size_t i = 0; i < batch->sample_count; i++)
        if (&batch->samples[i] != sample && batch->samples[i].state != SAMPLE_SKIPPED)
            return false;
    return true;
}

/* `err` holds the job's failure. Gives CORELANE_OK if the sample has been replaced or left out. */
static corelane_status handle_failure(corelane_loader *loader, corelane_batch *batch,
                                      struct batch_sample *sample, bool *is_item_at_fault,
                                      corelane_error *err) {
    corelane_status status = err->status;
    struct pick same = sample->pick, stand_in;
    /* Its entry was taken back just before it was named, or there is no room to make one. */
    if (status == CORELANE_EMPTY ||
        (status == CORELANE_NO_MEMORY && sample->cached.source == FROM_NEW_ENTRY)) {
        sample->cached.avoids_memory = true;
        return prefetch_submit_sample(loader, batch, sample, same, err);
    }
    if (!is_fault_of_item(sample, status))
        return status;
    if (sample->cached.source == FROM_FOLDER && !sample->was_rebuilt &&
        (status == CORELANE_IO || status == CORELANE_FORMAT || status == CORELANE_CRASHED)) {
        sample->was_rebuilt = true;
        folder_remove(&loader->cache.folder, sample->cached.hash);
        return prefetch_submit_sample(loader, batch, sample, same, err);
    }
    name_item(&sample->item, err);
    bool is_needed = needs_stand_in(loader, batch, sample);
    if (!loader->skips_errors ||
        (is_needed &&
         !order_stand_in(&loader->order, (struct batch_id){batch->epoch, batch->number},
                         (size_t)(sample - batch->samples), sample->stand_ins, &stand_in))) {
        writer_add(&loader->details, sample->job->details.data, sample->job->details.size);
        *is_item_at_fault = true;
        return status;
    }
    if (sample->stand_ins == 0)
        TRY(skip(batch, sample, err));
    if (!is_needed)
        return CORELANE_OK;
    sample->stand_ins++;
    return prefetch_submit_sample(loader, batch, sample, stand_in, err);
}

/* Samples are settled in order, so what happens does not depend on which job ends first. */
corelane_status settle_batch(corelane_loader *loader, corelane_batch *batch, corelane_job **awaited,
                             bool *is_item_at_fault, corelane_error *err) {
    for (size_t i = 0; i < batch->sample_count; i++) {
        struct batch_sample *sample = &batch->samples[i];
        while (sample->state == SAMPLE_PENDING) {
            corelane_status status = job_outcome(*awaited = sample->job, err);
            if (status == CORELANE_AGAIN)
                return status;
            if (status == CORELANE_OK)
                sample->state = SAMPLE_READY;
            else
                TRY(handle_failure(loader, batch, sample, is_item_at_fault, err));
        }
    }
    corelane_status status = batch_list_rows(batch, err);
    *is_item_at_fault = status == CORELANE_INVALID;
    return status;
}
