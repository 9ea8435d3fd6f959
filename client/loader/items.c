#include "client/loader/items.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/tensor_ref.h"
#include "proto/view.h"

/* In a record, a shared value's `dependency` is its place in `arrays`. Its offset and strides are
 * that array's, and no longer the record's once the items have been copied to another pool. */
struct array {
    struct table_entry entry; /* by the tensor's address */
    uint32_t place;
    corelane_tensor *tensor;
    corelane_job *holder;
    bool has_digest;
    XXH128_hash_t digest;
};

static struct array *array_at(const struct items *items, size_t place) {
    return ((struct array **)items->arrays.data)[place];
}

static struct span record_at(const struct items *items, int64_t index) {
    const size_t *ends = (const size_t *)items->ends.data;
    size_t begin = index > 0 ? ends[index - 1] : 0;
    return (struct span){items->records.data + begin, ends[index] - begin};
}

static corelane_status keep_array(struct items *items, corelane_tensor *tensor,
                                  corelane_job *holder, uint32_t *place, corelane_error *err) {
    uint64_t id = (uintptr_t)tensor / sizeof(max_align_t);
    struct array *array = (struct array *)table_find(&items->arrays_by_address, id);
    if (!array) {
        if (!writer_reserve(&items->arrays, sizeof array) || !(array = malloc(sizeof *array)))
            return fail_memory(err);
        *array = (struct array){.entry.id = id,
                                .place = (uint32_t)(items->arrays.size / sizeof array),
                                .tensor = corelane_tensor_retain(tensor),
                                .holder = holder};
        writer_add(&items->arrays, &array, sizeof array);
        table_add(&items->arrays_by_address, &array->entry);
        items->array_bytes += (uint64_t)view_bytes(corelane_tensor_view(tensor));
    }
    *place = array->place;
    return CORELANE_OK;
}

static corelane_status describe_value(struct items *items, corelane_pool *pool,
                                      const corelane_named *value, msgpack_zone *zone,
                                      struct ref *ref, corelane_error *err) {
    corelane_tensor *shared;
    corelane_job *holder;
    /* An item outlasts any one job, so it cannot name an output that does not exist yet. */
    if (!corelane_tensor_view(value->tensor))
        TRY(corelane_tensor_wait(value->tensor, -1, err));
    TRY(tensor_to_ref(pool, value->tensor, zone, ref, &shared, &holder, err));
    ref->key = value->key;
    ref->provenance = (struct provenance){0}; /* an item's history starts here */
    corelane_status status =
        shared ? keep_array(items, shared, holder, &ref->dependency, err) : CORELANE_OK;
    corelane_tensor_release(shared);
    return status;
}

static const corelane_named *find_key(const corelane_named *item, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(item[i].key, key) == 0)
            return &item[i];
    return NULL;
}

static corelane_status check_keys(const corelane_named *item, size_t count, corelane_error *err) {
    if (!item || count < 1 || count > MAX_KEYS)
        return fail(err, CORELANE_INVALID, "it must have from 1 to %d keys", MAX_KEYS);
    for (size_t i = 0; i < count; i++) {
        if (!item[i].key || !item[i].tensor)
            return fail(err, CORELANE_INVALID, "value %zu has no key or no tensor", i);
        if (find_key(item, i, item[i].key))
            return fail(err, CORELANE_INVALID, "it has the key '%s' twice", item[i].key);
    }
    return CORELANE_OK;
}

static void forget_keys(struct items *items, size_t kept_count) {
    while (items->key_count > kept_count)
        free(items->keys[--items->key_count]);
    if (kept_count == 0) {
        free(items->keys);
        items->keys = NULL;
    }
}

static corelane_status learn_key(struct items *items, const char *key, corelane_error *err) {
    for (size_t i = 0; i < items->key_count; i++)
        if (strcmp(items->keys[i], key) == 0)
            return CORELANE_OK;
    if (items->key_count == MAX_KEYS)
        return fail(err, CORELANE_INVALID, "with '%s', the items have more than %d keys in all",
                    key, MAX_KEYS);
    if (!items->keys && !(items->keys = calloc(MAX_KEYS, sizeof *items->keys)))
        return fail_memory(err);
    if (!(items->keys[items->key_count] = strdup(key)))
        return fail_memory(err);
    items->key_count++;
    return CORELANE_OK;
}

static corelane_status encode_item(struct items *items, corelane_pool *pool,
                                   const corelane_named *item, size_t count, msgpack_zone *zone,
                                   corelane_error *err) {
    TRY(check_keys(item, count, err));
    for (size_t i = 0; i < count; i++)
        TRY(learn_key(items, item[i].key, err));
    struct task task = {.inputs = zone_alloc(zone, count, sizeof(struct ref))};
    if (!task.inputs)
        return fail_memory(err);
    for (size_t i = 0; i < items->key_count; i++) {
        const corelane_named *value = find_key(item, count, items->keys[i]);
        if (value)
            TRY(describe_value(items, pool, value, zone, &task.inputs[task.input_count++], err));
    }
    codec_write(&items->records, task_fields, &task);
    writer_add(&items->ends, &items->records.size, sizeof items->records.size);
    if (items->records.failed || items->ends.failed)
        return fail_memory(err);
    items->count++;
    return CORELANE_OK;
}

corelane_status items_append(struct items *items, corelane_pool *pool, int64_t index,
                             const corelane_named *item, size_t key_count, corelane_error *err) {
    size_t known_count = items->key_count;
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    corelane_status status = encode_item(items, pool, item, key_count, &zone, err);
    msgpack_zone_destroy(&zone);
    if (status != CORELANE_OK) {
        error_prefix(err, "item %" PRId64, index);
        forget_keys(items, known_count);
    }
    return status;
}

static corelane_status copy_array(struct items *items, corelane_pool *pool,
                                  const struct array *array, corelane_error *err) {
    corelane_tensor *copy = NULL;
    if (array->holder->pool != pool)
        TRY(tensor_share(pool, corelane_tensor_view(array->tensor), &copy, err));
    uint32_t place;
    corelane_status status =
        keep_array(items, copy ?: array->tensor,
                   copy ? tensor_find_holder(copy, pool) : array->holder, &place, err);
    corelane_tensor_release(copy);
    return status;
}

static corelane_status copy_all(struct items *items, corelane_pool *pool, const struct items *from,
                                corelane_error *err) {
    for (size_t place = 0; place < from->arrays.size / sizeof(struct array *); place++)
        TRY(copy_array(items, pool, array_at(from, place), err));
    for (size_t i = 0; i < from->key_count; i++)
        TRY(learn_key(items, from->keys[i], err));
    writer_add(&items->records, from->records.data, from->records.size);
    writer_add(&items->ends, from->ends.data, from->ends.size);
    items->count = from->count;
    return items->records.failed || items->ends.failed ? fail_memory(err) : CORELANE_OK;
}

corelane_status items_copy(struct items *items, corelane_pool *pool, const struct items *from,
                           corelane_error *err) {
    corelane_status status = from->count > 0 ? copy_all(items, pool, from, err) : CORELANE_OK;
    if (status != CORELANE_OK)
        items_free(items);
    return status;
}

void items_free(struct items *items) {
    table_free(&items->arrays_by_address);
    for (size_t place = 0; place < items->arrays.size / sizeof(struct array *); place++) {
        corelane_tensor_release(array_at(items, place)->tensor);
        free(array_at(items, place));
    }
    forget_keys(items, 0);
    writer_free(&items->arrays);
    writer_free(&items->ends);
    writer_free(&items->records);
    *items = (struct items){0};
}

corelane_status items_get(const struct items *items, int64_t index, msgpack_zone *zone,
                          struct item *item, corelane_error *err) {
    struct span record = record_at(items, index);
    struct task task = {0};
    if (!(record.data = zone_text(zone, record.data, record.size)))
        return fail_memory(err);
    TRY(codec_read(record, zone, task_fields, &task, err));
    *item = (struct item){index, task.inputs, task.input_count, items, index};
    return CORELANE_OK;
}

corelane_status items_feed(const struct item *item, struct job_draft *job, corelane_error *err) {
    TRY(draft_make_inputs(job, item->count, err));
    for (size_t i = 0; i < item->count; i++) {
        struct ref *input = &job->task.inputs[i];
        *input = item->values[i];
        if (input->kind != REF_SHARED)
            continue;
        const struct array *array = array_at(item->owner, input->dependency);
        const corelane_view *view = corelane_tensor_view(array->tensor);
        memcpy(input->view.strides, view->strides, sizeof view->strides);
        input->offset = (uint64_t)((char *)view->data - (char *)job_block_data(array->holder));
        input->dependency = draft_depend(job, array->holder);
    }
    return CORELANE_OK;
}

XXH128_hash_t items_identity(const struct item *item) {
    struct span record = record_at(item->owner, item->record);
    return XXH3_128bits(record.data, record.size);
}

static void mix_text(XXH128_hash_t *hash, const char *text) {
    hash_mix(hash, text, strlen(text));
}

static void mix_elements(XXH128_hash_t *hash, corelane_view view) {
    if (view_is_contiguous(&view)) {
        hash_mix(hash, view.data, (size_t)view_bytes(&view));
        return;
    }
    int axis = 0;
    while (view.shape[axis] == 1)
        axis++;
    int64_t length = view.shape[axis];
    view.shape[axis] = 1;
    for (int64_t i = 0; i < length; i++, view.data = (char *)view.data + view.strides[axis])
        mix_elements(hash, view);
}

static void mix_value(XXH128_hash_t *hash, const struct items *items, const struct ref *value) {
    const corelane_view *view = &value->view;
    int64_t facts[] = {value->kind, value->label, view->dtype, view->is_label, view->space};
    mix_text(hash, value->key);
    hash_mix(hash, facts, sizeof facts);
    hash_mix(hash, view->shape, (size_t)view->ndim * sizeof *view->shape);
    hash_mix(hash, view->affine, view->has_affine ? sizeof view->affine : 0);
    hash_mix(hash, value->bytes.data, value->bytes.size);
    hash_mix(hash, value->settings.data, value->settings.size);
    for (size_t i = 0; i < value->path_count; i++)
        mix_text(hash, value->paths[i]);
    if (value->kind != REF_SHARED)
        return;
    struct array *array = array_at(items, value->dependency);
    if (!array->has_digest)
        mix_elements(&array->digest, *corelane_tensor_view(array->tensor));
    array->has_digest = true;
    hash_mix(hash, &array->digest, sizeof array->digest);
}

XXH128_hash_t items_digest(const struct item *item) {
    XXH128_hash_t hash = {0};
    for (size_t i = 0; i < item->count; i++)
        mix_value(&hash, item->owner, &item->values[i]);
    return hash;
}

const char *item_path(const struct item *item, const char *key) {
    for (size_t i = 0; i < item->count; i++)
        if (item->values[i].path_count > 0 && (!key || strcmp(key, item->values[i].key) == 0))
            return item->values[i].paths[0];
    return NULL;
}
