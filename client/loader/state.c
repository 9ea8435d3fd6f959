/* A loader's position as JSON. Numbers of 64 bits are text, which every JSON reader keeps exact. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/json.h"
#include "client/loader/loader.h"
#include "proto/view.h"

#define STATE_VERSION 1

static corelane_status take_fingerprint(corelane_loader *loader, corelane_error *err) {
    msgpack_zone zone;
    if (loader->has_fingerprint)
        return CORELANE_OK;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    corelane_status status = CORELANE_OK;
    loader->fingerprint = (XXH128_hash_t){0};
    for (int64_t index = 0; index < loader->items.count; index++) {
        struct item item;
        if ((status = items_get(&loader->items, index, &zone, &item, err)) != CORELANE_OK)
            break;
        XXH128_hash_t digest = items_digest(&item);
        hash_mix(&loader->fingerprint, &digest, sizeof digest);
        msgpack_zone_clear(&zone);
    }
    msgpack_zone_destroy(&zone);
    loader->is_sealed = true;
    loader->has_fingerprint = status == CORELANE_OK;
    return status;
}

/* NULL for the loader's own order, with or without `shuffle`. */
static json_t *describe_order(const struct order *order) {
    if (order->is_pushed)
        return json_string("the caller's");
    if (!order->weight_sums)
        return NULL;
    return json_sprintf(
        "%" PRId64 " by weights %016" PRIx64, order->epoch_length,
        XXH3_64bits(order->weight_sums, (size_t)order->weight_count * sizeof *order->weight_sums));
}

/* What a position means nothing without. */
static json_t *conditions(const corelane_loader *loader) {
    static const char *const shardings[] = {"pad", "drop", "exact"};
    const struct order *order = &loader->order;
    return json_pack(
        "{s:I, s:o, s:i, s:b, s:b, s:i, s:s, s:o*}", "item_count", (json_int_t)order->item_count,
        "items", json_sprintf("%016" PRIx64, loader->fingerprint.low64), "batch_size",
        order->batch_size, "shuffle", order->shuffle, "drop_last", order->drop_last, "world_size",
        order->world_size, "sharding", shardings[order->sharding], "order", describe_order(order));
}

static json_t *describe(const corelane_loader *loader) {
    json_t *early = json_array();
    for (size_t i = 0; i < loader->position.early_count; i++)
        if (json_array_append_new(early, json_integer(loader->position.early[i])) != 0) {
            json_decref(early);
            return NULL;
        }
    return json_pack("{s:i, s:o, s:I, s:o, s:o, s:i, s:o}", "version", STATE_VERSION, "epoch",
                     loader->position.epoch <= INT32_MAX
                         ? json_integer((json_int_t)loader->position.epoch)
                         : json_sprintf("%" PRIu64, loader->position.epoch),
                     "batch", (json_int_t)loader->position.batch, "early", early, "seed",
                     json_sprintf("%" PRIu64, loader->order.seed), "rank", loader->order.rank,
                     "conditions", conditions(loader));
}

corelane_status corelane_loader_state(corelane_loader *loader, char **json, corelane_error *err) {
    if (json)
        *json = NULL;
    TRY(loader_lock(loader, err));
    corelane_status status = take_fingerprint(loader, err);
    if (status == CORELANE_OK)
        status = json_hand_over(describe(loader), json, err);
    pthread_mutex_unlock(&loader->lock);
    return status;
}

static corelane_status fail_damaged(corelane_error *err) {
    return fail(err, CORELANE_INVALID, "this is not the state of a corelane loader");
}

static corelane_status fail_condition(const char *name, json_t *saved, json_t *own,
                                      corelane_error *err) {
    char texts[2][64] = {{0}};
    json_dumpb(saved, texts[0], sizeof texts[0] - 1, JSON_ENCODE_ANY);
    json_dumpb(own, texts[1], sizeof texts[1] - 1, JSON_ENCODE_ANY);
    if (!saved)
        return fail_damaged(err);
    if (strcmp(name, "items") == 0)
        return fail(err, CORELANE_INVALID,
                    "the state was saved with other items, or another order of them");
    if (strcmp(name, "item_count") == 0)
        return fail(err, CORELANE_INVALID, "the state was saved with other items: %s, not %s",
                    texts[0], texts[1]);
    return fail(err, CORELANE_INVALID, "the state was saved with %s %s, not %s", name, texts[0],
                texts[1]);
}

static corelane_status check_conditions(const corelane_loader *loader, json_t *saved,
                                        corelane_error *err) {
    json_t *own = conditions(loader), *value;
    corelane_status status = own ? CORELANE_OK : fail_memory(err);
    const char *name;
    json_t *own_order = json_object_get(own, "order"), *order = json_object_get(saved, "order");
    if (own && (own_order || order) && !json_equal(own_order, order))
        status = fail(err, CORELANE_INVALID,
                      "the state was saved with other weights, or another kind of order");
    json_object_foreach(own, name, value) {
        if (status == CORELANE_OK && !json_equal(value, json_object_get(saved, name)))
            status = fail_condition(name, json_object_get(saved, name), value, err);
    }
    json_decref(own);
    return status;
}

static bool read_u64(json_t *json, uint64_t *number) {
    const char *text = json_string_value(json);
    char *end = NULL;
    errno = 0;
    *number = text ? strtoull(text, &end, 10) : (uint64_t)json_integer_value(json);
    return text ? *text >= '0' && *text <= '9' && !*end && errno == 0
                : json_is_integer(json) && json_integer_value(json) >= 0;
}

static corelane_status restore(corelane_loader *loader, json_t *state, corelane_error *err) {
    json_t *epoch, *early, *seed_json, *saved;
    json_int_t batch, version = json_integer_value(json_object_get(state, "version"));
    int rank;
    uint64_t seed;
    struct batch_id next;
    if (version > STATE_VERSION)
        return fail(err, CORELANE_INVALID, "the state has version %lld, from a later corelane",
                    version);
    if (version < 1 ||
        json_unpack(state, "{s:o, s:I, s:o, s:o, s:i, s:o}", "epoch", &epoch, "batch", &batch,
                    "early", &early, "seed", &seed_json, "rank", &rank, "conditions",
                    &saved) != 0 ||
        !read_u64(epoch, &next.epoch) || !read_u64(seed_json, &seed) || !json_is_array(early) ||
        json_array_size(early) > MAX_EARLY_BATCHES)
        return fail_damaged(err);
    TRY(take_fingerprint(loader, err));
    TRY(check_conditions(loader, saved, err));
    /* With exact shards, the rank that saved may have had one batch more. */
    int64_t count = loader->order.is_pushed ? INT64_MAX - 1 : order_batch_count(&loader->order);
    if (batch < 0 || batch > count + 1)
        return fail_damaged(err);
    if (json_array_size(early) > 0 && rank != loader->order.rank)
        return fail(err, CORELANE_INVALID,
                    "the state is that of rank %d, whose batches came out of order", rank);
    for (size_t i = 0; i < json_array_size(early); i++) {
        json_int_t number = json_integer_value(json_array_get(early, i));
        if (number <= batch || number >= count)
            return fail_damaged(err);
    }
    next.batch = min_i64(batch, count);
    loader->order.seed = seed;
    loader_move(loader, next);
    prefetch_restart(loader);
    for (size_t i = 0; i < json_array_size(early); i++)
        position_mark_delivered(&loader->position, json_integer_value(json_array_get(early, i)));
    return CORELANE_OK;
}

corelane_status corelane_loader_restore(corelane_loader *loader, const char *json,
                                        corelane_error *err) {
    TRY(loader_lock(loader, err));
    json_t *state = json_loads(json, 0, NULL);
    corelane_status status = restore(loader, state, err);
    json_decref(state);
    pthread_mutex_unlock(&loader->lock);
    return status;
}
