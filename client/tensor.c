/* Tensors in memory: shared, the caller's, or promised by a job. */
#include "client/tensor.h"

#include <math.h>
#include <stdlib.h>

#include "client/draft.h"
#include "client/gather.h"
#include "client/options.h"
#include "client/private/corelane_python.h"
#include "client/receive.h"
#include "client/wait.h"
#include "proto/clock.h"
#include "proto/view.h"

corelane_status tensor_make(const corelane_view *view, corelane_tensor **tensor,
                            corelane_error *err) {
    if (!(*tensor = malloc(sizeof **tensor)))
        return fail_memory(err);
    **tensor = (corelane_tensor){.references = 1, .has_view = view != NULL};
    if (view)
        (*tensor)->view = *view;
    return CORELANE_OK;
}

corelane_tensor *corelane_tensor_retain(corelane_tensor *tensor) {
    if (tensor)
        tensor->references++;
    return tensor;
}

void corelane_tensor_release(corelane_tensor *tensor) {
    if (!tensor || --tensor->references > 0)
        return;
    job_let_go(tensor->job);
    corelane_tensor_release(tensor->base);
    if (tensor->dispose)
        tensor->dispose(tensor->owned);
    free(tensor->key);
    free(tensor->changes);
    free(tensor);
}

corelane_status tensor_over(corelane_job *job, const corelane_view *view, corelane_tensor **tensor,
                            corelane_error *err) {
    TRY(tensor_make(view, tensor, err));
    (*tensor)->job = job_hold(job);
    return CORELANE_OK;
}

corelane_status tensor_promise(corelane_job *job, const char *key, corelane_tensor **tensor,
                               corelane_error *err) {
    char *copy = key ? strdup(key) : NULL;
    if ((key && !copy) || tensor_over(job, NULL, tensor, err) != CORELANE_OK) {
        free(copy);
        return fail_memory(err);
    }
    (*tensor)->key = copy;
    return CORELANE_OK;
}

corelane_status tensor_private(const corelane_view *view, corelane_tensor **tensor,
                               corelane_error *err) {
    void *data = aligned_alloc(64, round_up((uint64_t)view_bytes(view) + 1, 64));
    if (!data || tensor_make(view, tensor, err) != CORELANE_OK) {
        free(data);
        return fail_memory(err);
    }
    (*tensor)->view.data = (*tensor)->owned = data;
    (*tensor)->dispose = free;
    return CORELANE_OK;
}

corelane_job *tensor_find_holder(const corelane_tensor *tensor, const corelane_pool *pool) {
    corelane_job *job = tensor->base ? tensor->base->job : tensor->job;
    return job && job->pool == pool ? job_find_holder(job, tensor->view.data) : NULL;
}

/* ---- Provenance ---- */

const struct provenance *tensor_provenance(const corelane_tensor *tensor) {
    const struct output *output = (tensor->base ?: tensor)->output;
    return output && view_is_same(&tensor->view, &output->view) ? &output->provenance : NULL;
}

void tensor_forget_provenance(corelane_tensor *tensor) {
    (tensor->base ?: tensor)->output = NULL;
}

corelane_status corelane_tensor_way_back(const corelane_tensor *tensor, corelane_tensor **way_back,
                                         corelane_error *err) {
    REQUIRE(way_back);
    *way_back = NULL;
    REQUIRE(tensor);
    const corelane_view *view = corelane_tensor_view(tensor);
    if (!view)
        return fail(err, CORELANE_INVALID,
                    "a file, or an output that has not been waited for, has no way back");
    const struct provenance *provenance = tensor_provenance(tensor);
    if (!provenance || !provenance->is_known)
        return fail(err, CORELANE_EMPTY,
                    "the tensor is no job's result, or its view has changed since");
    return tensor_of_way_back(&(struct way_back){*view, *provenance}, way_back, err);
}

void corelane_python_span(const corelane_view *view, int64_t *low, int64_t *high) {
    view_span(view, low, high);
}

const corelane_view *corelane_python_original(const corelane_tensor *tensor) {
    const struct provenance *provenance = tensor_provenance(tensor);
    return provenance && provenance->is_known ? &provenance->original : NULL;
}

corelane_status tensor_of_way_back(const struct way_back *record, corelane_tensor **way_back,
                                   corelane_error *err) {
    struct writer bytes = {0};
    corelane_view vector;
    codec_write(&bytes, way_back_fields, record);
    corelane_status status = bytes.failed
                                 ? fail_memory(err)
                                 : corelane_view_init(&vector, NULL, CORELANE_UINT8, 1,
                                                      &(int64_t){(int64_t)bytes.size}, err);
    if (status == CORELANE_OK && (status = tensor_private(&vector, way_back, err)) == CORELANE_OK)
        memcpy((*way_back)->view.data, bytes.data, bytes.size);
    writer_free(&bytes);
    return status;
}

/* ---- Making ---- */

static corelane_status wait_for_room(corelane_job *job, corelane_error *err) {
    const corelane_pool *pool = job->pool;
    for (;;) {
        corelane_status status = job_wait(job, pool->interrupt ? INTERRUPT_INTERVAL_MS : -1, NULL);
        if (status != CORELANE_AGAIN)
            return status == CORELANE_OK ? status : job_wait(job, -1, err);
        if (pool->interrupt && pool->interrupt(pool->interrupt_context)) {
            corelane_job_cancel(job);
            return fail(err, CORELANE_CANCELLED, "the wait for memory was interrupted");
        }
    }
}

/* A block of `bytes`, in which the view's first element lies at `offset`. */
static corelane_status allocate(corelane_pool *pool, corelane_view view, int64_t bytes,
                                int64_t offset, corelane_tensor **tensor, corelane_error *err) {
    corelane_job *job;
    TRY(block_submit(pool, (uint64_t)max_i64(bytes, 1), &job, err));
    corelane_status status = wait_for_room(job, err);
    if (status == CORELANE_OK) {
        view.data = job->block_data + offset;
        status = tensor_over(job, &view, tensor, err);
    } else if (status == CORELANE_NO_MEMORY) {
        error_prefix(err, "no room for a %s tensor of shape %s", corelane_dtype_name(view.dtype),
                     shape_text(view.ndim, view.shape).text);
    }
    job_let_go(job);
    return status;
}

corelane_status corelane_tensor_create(corelane_pool *pool, corelane_dtype dtype, int ndim,
                                       const int64_t *shape, corelane_tensor **tensor,
                                       corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    REQUIRE(pool);
    corelane_view view;
    TRY(corelane_view_init(&view, NULL, dtype, ndim, shape, err));
    return allocate(pool, view, view_bytes(&view), 0, tensor, err);
}

static corelane_status check_data(const corelane_view *view, corelane_error *err) {
    REQUIRE(view);
    TRY(view_check(view, err));
    if (!view->data && view_bytes(view) > 0)
        return fail(err, CORELANE_INVALID, "the view has no data");
    return CORELANE_OK;
}

corelane_status corelane_tensor_copy(corelane_pool *pool, const corelane_view *view,
                                     corelane_tensor **tensor, corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    REQUIRE(pool);
    TRY(check_data(view, err));
    corelane_view copy = *view;
    view_set_contiguous(&copy);
    TRY(allocate(pool, copy, view_bytes(&copy), 0, tensor, err));
    view_gather(view, (*tensor)->view.data);
    return CORELANE_OK;
}

corelane_status tensor_share(corelane_pool *pool, const corelane_view *view,
                             corelane_tensor **tensor, corelane_error *err) {
    int64_t low, high;
    view_span(view, &low, &high);
    if (high - low > view_bytes(view))
        return corelane_tensor_copy(pool, view, tensor, err);
    TRY(allocate(pool, *view, high - low, -low, tensor, err));
    memcpy((char *)(*tensor)->view.data + low, (const char *)view->data + low,
           (size_t)(high - low));
    return CORELANE_OK;
}

corelane_status corelane_tensor_wrap(const corelane_view *view, corelane_tensor **tensor,
                                     corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    TRY(check_data(view, err));
    return tensor_make(view, tensor, err);
}

static bool lies_inside(const corelane_view *view, const corelane_view *whole) {
    int64_t low, high, whole_low, whole_high;
    view_span(view, &low, &high);
    view_span(whole, &whole_low, &whole_high);
    uintptr_t start = (uintptr_t)view->data + (uintptr_t)low;
    uintptr_t offset = start - ((uintptr_t)whole->data + (uintptr_t)whole_low);
    uintptr_t room = (uintptr_t)(whole_high - whole_low);
    return high == low || (offset <= room && (uintptr_t)(high - low) <= room - offset);
}

corelane_status corelane_tensor_alias(corelane_tensor *base, const corelane_view *view,
                                      corelane_tensor **tensor, corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    REQUIRE(base);
    TRY(check_data(view, err));
    const corelane_view *whole = corelane_tensor_view(base);
    if (!whole || !lies_inside(view, whole))
        return fail(err, CORELANE_INVALID, "the view does not lie inside its base tensor");
    if ((uintptr_t)view->data % corelane_dtype_size(view->dtype) != 0)
        return fail(err, CORELANE_INVALID, "the view's data is not aligned to its elements");
    TRY(tensor_make(view, tensor, err));
    (*tensor)->base = corelane_tensor_retain(base->base ?: base);
    return CORELANE_OK;
}

/* ---- Views ---- */

static corelane_status change_view(corelane_view *view, const struct view_change *changes,
                                   size_t count, corelane_error *err) {
    int64_t offset;
    TRY(view_changes_apply(changes, count, view, &offset, err));
    view->data = view->data ? (char *)view->data + offset : NULL;
    return CORELANE_OK;
}

static corelane_status read_changes(const corelane_view_change *given, size_t count,
                                    struct view_change *changes, corelane_error *err) {
    _Static_assert((int)CORELANE_VIEW_RESHAPE == (int)CHANGE_RESHAPE, "the kinds are the same");
    for (size_t i = 0; i < count; i++) {
        changes[i] = (struct view_change){(enum view_change_kind)given[i].kind, given[i].count};
        memcpy(changes[i].numbers, given[i].numbers, sizeof changes[i].numbers);
        TRY(view_change_check(&changes[i], err));
    }
    return CORELANE_OK;
}

static corelane_status derive_promise(corelane_tensor *tensor, const struct view_change *changes,
                                      size_t count, corelane_tensor **derived,
                                      corelane_error *err) {
    struct writer all = {0};
    writer_add(&all, tensor->changes, tensor->change_count * sizeof *changes);
    writer_add(&all, changes, count * sizeof *changes);
    if (all.failed || tensor_promise(tensor->job, tensor->key, derived, err) != CORELANE_OK) {
        writer_free(&all);
        return fail_memory(err);
    }
    (*derived)->changes = (struct view_change *)all.data;
    (*derived)->change_count = tensor->change_count + count;
    (*derived)->base = corelane_tensor_retain(tensor->base ?: tensor);
    return CORELANE_OK;
}

corelane_status corelane_tensor_derive(corelane_tensor *tensor, const corelane_view_change *changes,
                                       size_t change_count, corelane_tensor **derived,
                                       corelane_error *err) {
    REQUIRE(derived);
    *derived = NULL;
    REQUIRE(tensor);
    if (change_count > 0)
        REQUIRE(changes);
    if (tensor->paths)
        return fail(err, CORELANE_INVALID, "%s is a file, which has no views; load it first",
                    tensor->paths[0]);
    const corelane_view *ready = corelane_tensor_view(tensor);
    if (change_count > MAX_VIEW_CHANGES - (ready ? 0 : tensor->change_count))
        return fail(err, CORELANE_INVALID, "a view is made by at most %d changes",
                    MAX_VIEW_CHANGES);
    struct view_change list[MAX_VIEW_CHANGES];
    TRY(read_changes(changes, change_count, list, err));
    if (ready) {
        corelane_view view = *ready;
        TRY(change_view(&view, list, change_count, err));
        TRY(corelane_tensor_alias(tensor, &view, derived, err));
    } else {
        TRY(derive_promise(tensor, list, change_count, derived, err));
    }
    (*derived)->label = tensor->label;
    return CORELANE_OK;
}

/* ---- Reading and marking ---- */

corelane_status tensor_resolve(corelane_tensor *tensor, corelane_error *err) {
    const struct output *output;
    TRY(job_outcome(tensor->job, err));
    TRY(manifest_find(job_results(tensor->job), tensor->key, &output, err));
    corelane_view view = output->view;
    if (tensor->base) {
        TRY(tensor_resolve(tensor->base, err));
        TRY(change_view(&view, tensor->changes, tensor->change_count, err));
    }
    TRY(pool_lock(tensor->job->pool, err));
    if (!tensor->has_view) {
        tensor->view = view;
        tensor->output = output;
        if (tensor->label != LABEL_BY_KEY)
            tensor->view.is_label = tensor->label == LABEL_YES;
        tensor->has_view = true;
    }
    pool_unlock(tensor->job->pool);
    return CORELANE_OK;
}

corelane_status corelane_tensor_wait(corelane_tensor *tensor, int timeout_ms, corelane_error *err) {
    REQUIRE(tensor);
    uint64_t start_ns = clock_now_ns();
    if (!tensor->has_view && tensor->job) {
        TRY(job_wait(tensor->job, timeout_ms, err));
        TRY(tensor_resolve(tensor, err));
    }
    const corelane_job *job = (tensor->base ?: tensor)->job;
    corelane_job *holder = job ? tensor_find_holder(tensor, job->pool) : NULL;
    if (!holder)
        return CORELANE_OK;
    struct footprint footprint;
    footprint_of_view(&footprint, &tensor->view, (char *)tensor->view.data - holder->block_data);
    return job_wait_for_writers(holder, &footprint, wait_left_ms(start_ns, timeout_ms), err);
}

const corelane_view *corelane_tensor_view(const corelane_tensor *tensor) {
    if (tensor && !tensor->has_view && tensor->job)
        tensor_resolve((corelane_tensor *)tensor, NULL);
    return tensor && tensor->has_view ? &tensor->view : NULL;
}

void *corelane_tensor_data(const corelane_tensor *tensor) {
    const corelane_view *view = corelane_tensor_view(tensor);
    return view ? view->data : NULL;
}

corelane_status corelane_tensor_set_affine(corelane_tensor *tensor, const double *affine,
                                           corelane_error *err) {
    if (!corelane_tensor_view(tensor))
        return fail(err, CORELANE_INVALID, "only a tensor that is in memory takes an affine");
    for (int i = 0; affine && i < 16; i++)
        if (!isfinite(affine[i]))
            return fail(err, CORELANE_INVALID, "the affine has %g in row %d", affine[i], i / 4);
    tensor->view.has_affine = affine != NULL;
    if (affine)
        memmove(tensor->view.affine, affine, sizeof tensor->view.affine);
    return CORELANE_OK;
}

void corelane_tensor_set_label(corelane_tensor *tensor, bool is_label) {
    if (!tensor)
        return;
    tensor->label = is_label ? LABEL_YES : LABEL_NO;
    tensor->view.is_label = is_label;
}
