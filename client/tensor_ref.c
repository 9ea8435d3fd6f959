#include "client/tensor_ref.h"

#include "client/gather.h"
#include "proto/view.h"

static corelane_status refer_to_file(const corelane_tensor *tensor, msgpack_zone *zone,
                                     struct ref *ref, corelane_error *err) {
    ref->kind = REF_FILE;
    ref->path_count = tensor->path_count;
    ref->paths = zone_alloc(zone, ref->path_count, sizeof *ref->paths);
    ref->settings = (struct span){zone_text(zone, tensor->settings.data, tensor->settings.size),
                                  tensor->settings.size};
    bool is_whole = ref->paths && ref->settings.data;
    for (size_t i = 0; is_whole && i < ref->path_count; i++)
        is_whole = (ref->paths[i] = zone_text(zone, tensor->paths[i], strlen(tensor->paths[i])));
    return is_whole ? CORELANE_OK : fail_memory(err);
}

static corelane_status refer_inline(const corelane_view *view, msgpack_zone *zone, struct ref *ref,
                                    corelane_error *err) {
    char *data = zone_alloc(zone, (size_t)view_bytes(view), 1);
    if (!data)
        return fail_memory(err);
    view_gather(view, data);
    ref->kind = REF_INLINE;
    ref->view = *view;
    ref->view.data = data;
    view_set_contiguous(&ref->view);
    ref->bytes = (struct span){data, (size_t)view_bytes(view)};
    return CORELANE_OK;
}

corelane_status tensor_to_ref(corelane_pool *pool, corelane_tensor *tensor, msgpack_zone *zone,
                              struct ref *ref, corelane_tensor **shared, corelane_job **holder,
                              corelane_error *err) {
    *shared = NULL;
    *holder = NULL;
    if (!tensor)
        return fail(err, CORELANE_INVALID, "a tensor is NULL");
    ref->label = tensor->label;
    if (tensor->paths)
        return refer_to_file(tensor, zone, ref, err);
    const corelane_view *view = corelane_tensor_view(tensor);
    if (!view && tensor->job->pool != pool)
        return fail(err, CORELANE_INVALID, "wait for another pool's output before using it here");
    if (!view) {
        ref->kind = REF_OUTPUT;
        if (tensor->key && !(ref->output = zone_text(zone, tensor->key, strlen(tensor->key))))
            return fail_memory(err);
        ref->changes = tensor->changes;
        ref->change_count = tensor->change_count;
        *shared = corelane_tensor_retain(tensor);
        *holder = tensor->job;
        return CORELANE_OK;
    }
    int64_t bytes = view_bytes(view);
    if (!view->data && bytes > 0)
        return fail(err, CORELANE_INVALID,
                    "an input is not in memory: its job wrote it to a file, or was a dry run");
    const struct provenance *provenance = tensor_provenance(tensor);
    if (provenance)
        ref->provenance = *provenance;
    if (bytes > 0 && (*holder = tensor_find_holder(tensor, pool))) {
        *shared = corelane_tensor_retain(tensor);
    } else if (bytes <= INLINE_MAX_BYTES) {
        return refer_inline(view, zone, ref, err);
    } else {
        TRY(tensor_share(pool, view, shared, err));
        *holder = tensor_find_holder(*shared, pool);
    }
    CHECK(*holder);
    ref->kind = REF_SHARED;
    ref->view = (*shared)->view;
    ref->offset = (uint64_t)((char *)ref->view.data - (*holder)->block_data);
    return CORELANE_OK;
}
