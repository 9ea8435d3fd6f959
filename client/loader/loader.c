#include "client/loader/loader.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/json.h"
#include "client/options.h"
#include "client/private/corelane_python.h"
#include "client/wait.h"
#include "proto/view.h"

#define JOBS_AHEAD_PER_WORKER 2

corelane_status loader_lock(corelane_loader *loader, corelane_error *err) {
    if (!loader)
        return fail(err, CORELANE_INVALID, "the loader is NULL");
    if (loader->process != getpid())
        return fail(err, CORELANE_CLOSED,
                    "the loader belongs to the process that this one forked from");
    pthread_mutex_lock(&loader->lock);
    return CORELANE_OK;
}

/* While the first batch waits for its last sample, the others keep the workers busy. */
static void choose_prefetch_count(corelane_loader *loader) {
    int jobs = JOBS_AHEAD_PER_WORKER *
               (int)max_i64(corelane_pool_workers(loader->pool), loader->python_count);
    int32_t enough = 1 + (jobs + loader->order.batch_size - 1) / loader->order.batch_size;
    loader->prefetch.max_count = loader->given_prefetch_count ?: enough;
}

static corelane_status set_up(corelane_loader *loader, const corelane_pipeline *pipeline,
                              const corelane_loader_options *options, corelane_error *err) {
    loader->timeout_ms = options->timeout_ms;
    loader->is_unordered = options->unordered;
    loader->skips_errors = options->skip_errors;
    TRY(order_init(&loader->order, options, err));
    if (options->prefetch_batches < 0 || options->prefetch_batches > MAX_PREFETCH_BATCHES)
        return fail(err, CORELANE_INVALID, "prefetch_batches must be from 1 to %d, not %d",
                    MAX_PREFETCH_BATCHES, options->prefetch_batches);
    loader->given_prefetch_count = options->prefetch_batches;
    choose_prefetch_count(loader);
    loader->prefetch.max_bytes =
        options->prefetch_bytes ? options->prefetch_bytes : loader->pool->budget_bytes / 4;
    TRY(loader_program_init(&loader->program, pipeline, options->keep_types, loader->pool, err));
    TRY(stamps_init(&loader->stamps, loader->pool, options->cache_folder, err));
    return cache_open(&loader->cache, options, err);
}

corelane_status corelane_loader_open(corelane_pool *pool, const corelane_pipeline *pipeline,
                                     const corelane_loader_options *given, corelane_loader **loader,
                                     corelane_error *err) {
    if (loader)
        *loader = NULL;
    if (!pool || !loader)
        return fail(err, CORELANE_INVALID, "the pool or the place for the loader is NULL");
    corelane_loader_options options;
    TRY(options_read(given, &options, sizeof options, err));
    corelane_loader *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(err);
    pthread_mutex_init(&made->lock, NULL);
    made->process = getpid();
    pool_hold(made->pool = pool);
    made->cache = (struct cache){
        .pool = pool, .program = &made->program, .tally = &made->tally, .warned = &made->warned};
    corelane_status status = set_up(made, pipeline, &options, err);
    if (status == CORELANE_OK)
        *loader = made;
    else
        corelane_loader_close(made);
    return status;
}

void corelane_loader_close(corelane_loader *loader) {
    /* In a fork's child, another thread may have been changing the loader. */
    if (!loader || loader->process != getpid())
        return;
    prefetch_free(loader);
    cache_close(&loader->cache);
    loader->pool->kept_bytes -= loader->items.array_bytes;
    items_free(&loader->items);
    loader_program_free(&loader->program);
    stamps_free(&loader->stamps);
    order_free(&loader->order);
    tally_free(&loader->tally);
    warned_free(&loader->warned);
    writer_free(&loader->details);
    jobs_poll(loader->pool);
    pool_let_go(loader->pool);
    pthread_mutex_destroy(&loader->lock);
    free(loader);
}

corelane_status corelane_loader_append(corelane_loader *loader, const corelane_named *item,
                                       size_t key_count, corelane_error *err) {
    TRY(loader_lock(loader, err));
    uint64_t before = loader->items.array_bytes;
    corelane_status status =
        loader->is_sealed
            ? fail(err, CORELANE_INVALID, "items cannot be added once a loader is in use")
            : items_append(&loader->items, loader->pool, loader->items.count, item, key_count, err);
    loader->order.item_count = loader->items.count;
    loader->pool->kept_bytes += loader->items.array_bytes - before;
    pthread_mutex_unlock(&loader->lock);
    return status;
}

static corelane_status copy_items(corelane_loader *loader, const corelane_loader *from,
                                  corelane_error *err) {
    if (loader->is_sealed || loader->items.count > 0 || loader->items.arrays.size > 0)
        return fail(err, CORELANE_INVALID, "only a new loader can take another's items");
    TRY(items_copy(&loader->items, loader->pool, &from->items, err));
    loader->order.item_count = loader->items.count;
    loader->pool->kept_bytes += loader->items.array_bytes;
    return CORELANE_OK;
}

corelane_status corelane_loader_copy_items(corelane_loader *loader, corelane_loader *from,
                                           corelane_error *err) {
    if (loader == from)
        return fail(err, CORELANE_INVALID, "only a new loader can take another's items");
    TRY(loader_lock(from, err));
    corelane_status status = loader_lock(loader, err);
    if (status == CORELANE_OK) {
        status = copy_items(loader, from, err);
        pthread_mutex_unlock(&loader->lock);
    }
    pthread_mutex_unlock(&from->lock);
    return status;
}

int64_t corelane_loader_length(corelane_loader *loader) {
    return loader ? order_batch_count(&loader->order) : 0;
}

/* ---- Python steps ---- */

corelane_status corelane_python_loader_use(corelane_loader *loader,
                                           const corelane_python_service *service,
                                           corelane_error *err) {
    TRY(loader_lock(loader, err));
    prefetch_restart(loader);
    cache_drop_unfinished(&loader->cache);
    loader->python_count = service->worker_count;
    choose_prefetch_count(loader);
    corelane_status status = loader_program_use(
        &loader->program, service->group,
        (struct span){service->program.data, service->program.size}, service->cacheable_count,
        (struct span){service->digest.data, service->digest.size}, err);
    pthread_mutex_unlock(&loader->lock);
    return status;
}

corelane_bytes corelane_python_loader_take_details(corelane_loader *loader) {
    if (loader_lock(loader, NULL) != CORELANE_OK)
        return (corelane_bytes){0};
    struct writer details = loader->details;
    loader->details = (struct writer){0};
    pthread_mutex_unlock(&loader->lock);
    return (corelane_bytes){details.data, details.failed ? 0 : details.size};
}

/* ---- The position ---- */

void loader_move(corelane_loader *loader, struct batch_id next) {
    bool keeps_work = next.epoch != loader->position.epoch;
    loader->position.epoch = next.epoch;
    loader->position.batch = next.batch;
    loader->position.early_count = 0;
    loader->is_started = false;
    tally_pause(&loader->tally);
    stamps_begin_round(&loader->stamps);
    if (keeps_work)
        prefetch_follow(loader);
    else
        prefetch_restart(loader);
    queue_clear(&loader->order.queue);
}

uint64_t corelane_loader_epoch(corelane_loader *loader) {
    if (loader_lock(loader, NULL) != CORELANE_OK)
        return 0;
    uint64_t epoch = loader->position.epoch;
    pthread_mutex_unlock(&loader->lock);
    return epoch;
}

void corelane_loader_set_epoch(corelane_loader *loader, uint64_t epoch) {
    if (loader_lock(loader, NULL) != CORELANE_OK)
        return;
    if (epoch != loader->position.epoch || loader->is_started)
        loader_move(loader, (struct batch_id){epoch, 0});
    pthread_mutex_unlock(&loader->lock);
}

corelane_status corelane_loader_set_rank(corelane_loader *loader, int32_t rank, int32_t world_size,
                                         corelane_error *err) {
    TRY(loader_lock(loader, err));
    struct order *order = &loader->order, before = *order;
    corelane_status status = order_set_rank(order, rank, world_size, err);
    if (order->rank != before.rank || order->world_size != before.world_size) {
        loader->has_announced_rank = false;
        loader_move(loader, (struct batch_id){loader->position.epoch, 0});
    }
    pthread_mutex_unlock(&loader->lock);
    return status;
}

/* ---- Pushed batches ---- */

static corelane_status push(corelane_loader *loader, const corelane_pick *picks, size_t count,
                            corelane_error *err) {
    struct push_queue *queue = &loader->order.queue;
    if (!loader->order.is_pushed)
        return fail(err, CORELANE_INVALID, "only a loader with the option `pushed` takes batches");
    if (queue->has_ended)
        return fail(err, CORELANE_INVALID, "this epoch's end has been pushed already");
    if (count > MAX_BATCH_SIZE)
        return fail(err, CORELANE_INVALID, "a batch has at most %d items, not %zu", MAX_BATCH_SIZE,
                    count);
    if (count > 0) {
        REQUIRE(picks);
        int64_t number = queue->batch_count;
        TRY(queue_push(queue, loader->pool, loader->items.count, picks, count, err));
        if (position_is_delivered(&loader->position, number))
            queue_drop(queue, number);
    }
    queue->has_ended = count == 0;
    loader->is_sealed = loader->is_started = true;
    prefetch_fill(loader, NULL); /* whatever goes wrong comes up again when the batch is next */
    return CORELANE_OK;
}

corelane_status corelane_loader_push(corelane_loader *loader, const corelane_pick *picks,
                                     size_t count, corelane_error *err) {
    TRY(loader_lock(loader, err));
    corelane_status status = push(loader, picks, count, err);
    pthread_mutex_unlock(&loader->lock);
    jobs_poll(loader->pool); /* sends what was just submitted */
    return status;
}

int64_t corelane_loader_wanted(corelane_loader *loader) {
    if (loader_lock(loader, NULL) != CORELANE_OK)
        return 0;
    const struct push_queue *queue = &loader->order.queue;
    bool is_open = loader->order.is_pushed && !queue->has_ended;
    int64_t count = is_open ? max_i64(loader->prefetch.max_count - queue->waiting_count, 0) : 0;
    pthread_mutex_unlock(&loader->lock);
    return count;
}

int64_t corelane_loader_waiting(corelane_loader *loader) {
    if (loader_lock(loader, NULL) != CORELANE_OK)
        return 0;
    int64_t count = loader->order.queue.waiting_count;
    pthread_mutex_unlock(&loader->lock);
    return count;
}

/* ---- Stats ---- */

corelane_status corelane_loader_stats(corelane_loader *loader, char **json, corelane_error *err) {
    if (json)
        *json = NULL;
    TRY(loader_lock(loader, err));
    json_t *report = tally_report(&loader->tally);
    json_object_set_new(report, "cache", cache_report(&loader->cache));
    pthread_mutex_unlock(&loader->lock);
    return json_hand_over(report, json, err);
}
