#include "client/loader/batch.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/loader/widen.h"
#include "client/tensor.h"
#include "proto/view.h"

corelane_status batch_create(size_t sample_count, corelane_batch **batch, corelane_error *err) {
    corelane_batch *made = calloc(1, sizeof *made);
    if (!made || !msgpack_zone_init(&made->zone, ZONE_CHUNK_BYTES)) {
        free(made);
        return fail_memory(err);
    }
    if (!(made->samples = zone_alloc(&made->zone, sample_count, sizeof *made->samples))) {
        corelane_batch_release(made);
        return fail_memory(err);
    }
    made->sample_count = sample_count;
    *batch = made;
    return CORELANE_OK;
}

static void batch_end(corelane_batch *batch, void (*end_job)(corelane_job *)) {
    if (!batch)
        return;
    for (size_t i = 0; i < batch->sample_count; i++)
        end_job(batch->samples[i].job);
    for (size_t i = 0; i < batch->column_count; i++)
        end_job(batch->columns[i].block);
    msgpack_zone_destroy(&batch->zone);
    free(batch);
}

void corelane_batch_release(corelane_batch *batch) {
    batch_end(batch, corelane_job_release);
}

void batch_abandon(corelane_batch *batch) {
    batch_end(batch, job_abandon);
}

size_t results_key_count(const struct manifest *results) {
    size_t count = 0;
    while (count < results->output_count && results->outputs[count].patch <= 0)
        count++;
    return count;
}

const struct output *row_find(const struct row *row, const char *key) {
    for (size_t i = 0; i < row->key_count; i++)
        if (strcmp(row->outputs[i].key, key) == 0)
            return &row->outputs[i];
    return NULL;
}

static bool has_key(const corelane_batch *batch, const char *key) {
    for (size_t i = 0; i < batch->key_count; i++)
        if (strcmp(batch->keys[i], key) == 0)
            return true;
    return false;
}

static corelane_status add_row(corelane_batch *batch, struct row row, corelane_error *err) {
    for (size_t i = 0; i < row.key_count; i++) {
        if (has_key(batch, row.outputs[i].key))
            continue;
        if (batch->key_count == MAX_KEYS)
            return fail(err, CORELANE_INVALID,
                        "with item %" PRId64 ", a batch has more than %d keys in all",
                        row.sample->item.index, MAX_KEYS);
        batch->keys[batch->key_count++] = row.outputs[i].key;
    }
    batch->rows[batch->row_count++] = row;
    return CORELANE_OK;
}

/* Each patch is a row, and so is a result that has none. */
static size_t row_end(const struct manifest *results, size_t begin) {
    size_t end = begin;
    while (end < results->output_count &&
           max_i64(results->outputs[end].patch, 0) == max_i64(results->outputs[begin].patch, 0))
        end++;
    return end;
}

corelane_status batch_list_rows(corelane_batch *batch, corelane_error *err) {
    size_t row_count = 0;
    for (size_t i = 0; i < batch->sample_count; i++) {
        if (batch->samples[i].state != SAMPLE_READY)
            continue;
        const struct manifest *results = job_results(batch->samples[i].job);
        if (results->output_count == 0)
            return fail(err, CORELANE_INVALID, "item %" PRId64 " gives no keys",
                        batch->samples[i].item.index);
        for (size_t at = 0; at < results->output_count; at = row_end(results, at))
            row_count++;
    }
    if (!(batch->rows = zone_alloc(&batch->zone, row_count, sizeof *batch->rows)) ||
        !(batch->keys = zone_alloc(&batch->zone, MAX_KEYS, sizeof *batch->keys)))
        return fail_memory(err);
    for (size_t i = 0; i < batch->sample_count; i++) {
        const struct batch_sample *sample = &batch->samples[i];
        if (sample->state != SAMPLE_READY)
            continue;
        const struct manifest *results = job_results(sample->job);
        for (size_t at = 0, end; at < results->output_count; at = end) {
            end = row_end(results, at);
            TRY(add_row(batch, (struct row){sample, results->outputs + at, end - at}, err));
        }
    }
    return CORELANE_OK;
}

size_t corelane_batch_row_count(const corelane_batch *batch) {
    return batch ? batch->row_count : 0;
}

const char *corelane_batch_key(const corelane_batch *batch, size_t index) {
    return batch && index < batch->key_count ? batch->keys[index] : NULL;
}

static corelane_status find_output(const corelane_batch *batch, size_t row, const char *key,
                                   const struct output **output, corelane_error *err) {
    if (!batch || !key)
        return fail(err, CORELANE_INVALID, "the batch or the key is NULL");
    if (row >= batch->row_count)
        return fail(err, CORELANE_INVALID, "a batch of %zu rows has no row %zu", batch->row_count,
                    row);
    if ((*output = row_find(&batch->rows[row], key)))
        return CORELANE_OK;
    if (!has_key(batch, key))
        return fail(err, CORELANE_INVALID, "the batch has no key '%s'", key);
    return fail(err, CORELANE_EMPTY, "item %" PRId64 " has no key '%s'",
                batch->rows[row].sample->item.index, key);
}

/* For stacking, which needs the key in every row. */
static corelane_status row_view(const corelane_batch *batch, size_t row, const char *key,
                                corelane_view *view, corelane_error *err) {
    const struct output *output;
    corelane_status status = find_output(batch, row, key, &output, err);
    if (status == CORELANE_EMPTY)
        return fail(err, CORELANE_INVALID,
                    "cannot stack '%s': item %" PRId64
                    " lacks it, and another in its batch has it; give it to all",
                    key, batch->rows[row].sample->item.index);
    TRY(status);
    *view = output->view;
    return CORELANE_OK;
}

corelane_status corelane_batch_row(corelane_batch *batch, const char *key, size_t index,
                                   corelane_row *row, corelane_tensor **tensor,
                                   corelane_error *err) {
    if (tensor)
        *tensor = NULL;
    const struct output *output;
    TRY(find_output(batch, index, key, &output, err));
    const struct batch_sample *sample = batch->rows[index].sample;
    if (row && row->size < sizeof *row)
        return fail(err, CORELANE_INVALID, "the row's size is not set");
    if (row)
        *row = (corelane_row){
            .size = row->size,
            .item = sample->item.index,
            .patch = output->patch,
            .path = item_path(&sample->item, key),
            .view = output->view,
            .original =
                output->provenance.is_known ? output->provenance.original : (corelane_view){0},
        };
    size_t place = (size_t)(output - job_results(sample->job)->outputs);
    return tensor ? corelane_job_output_at(sample->job, place, NULL, NULL, tensor, err)
                  : CORELANE_OK;
}

bool rows_agree(const corelane_view *a, const corelane_view *b) {
    return a->dtype == b->dtype && view_same_shape(a, b);
}

corelane_status rows_stack(corelane_view *view, int64_t count, corelane_error *err) {
    int64_t shape[CORELANE_MAX_DIMS + 1] = {count};
    memcpy(shape + 1, view->shape, sizeof view->shape);
    bool is_label = view->is_label;
    TRY(corelane_view_init(view, view->data, view->dtype, view->ndim + 1, shape, err));
    view->is_label = is_label;
    return CORELANE_OK;
}

struct row_text {
    char text[CORELANE_MESSAGE_BYTES / 2];
};

static struct row_text row_text(const struct row *row, const char *key, const corelane_view *view) {
    struct row_text out;
    const struct item *item = &row->sample->item;
    const char *path = item_path(item, key) ? item_path(item, key) : item_path(item, NULL);
    snprintf(out.text, sizeof out.text, "item %" PRId64 " %s%.200s%sgives %s %s", item->index,
             path ? "(" : "", path ? path : "", path ? ") " : "", corelane_dtype_name(view->dtype),
             shape_text(view->ndim, view->shape).text);
    return out;
}

/* The job whose block holds all of the key's rows in order, or NULL. */
static corelane_job *holder_of(const corelane_batch *batch, const char *key,
                               const void *first_row) {
    for (size_t i = 0; i < batch->column_count; i++) {
        const struct column *column = &batch->columns[i];
        if (strcmp(column->key, key) == 0 && job_outcome(column->block, NULL) == CORELANE_OK &&
            job_block_data(column->block) == first_row)
            return column->block;
    }
    return NULL;
}

/* Whether a label and another row differ only in their types, and one type holds both exactly. */
static bool labels_agree(const corelane_view *a, const corelane_view *b) {
    bool is_exact = dtype_common(a->dtype, b->dtype) != CORELANE_FLOAT64 ||
                    ((dtype_is_float(a->dtype) || a->dtype < CORELANE_INT64) &&
                     (dtype_is_float(b->dtype) || b->dtype < CORELANE_INT64));
    return (a->is_label || b->is_label) && view_same_shape(a, b) && is_exact &&
           a->dtype != CORELANE_FLOAT16 && b->dtype != CORELANE_FLOAT16;
}

/* For small rows, and for those that could not be written in place: their shape was a surprise, or
 * an item before them was skipped. */
static corelane_status gather(const corelane_batch *batch, const char *key,
                              const corelane_view *all, corelane_tensor **tensor,
                              corelane_error *err) {
    TRY(tensor_private(all, tensor, err));
    for (size_t row = 0; row < batch->row_count && view_bytes(all) > 0; row++) {
        corelane_view view;
        CHECK(row_view(batch, row, key, &view, NULL) == CORELANE_OK);
        widen_copy(view.dtype, view.data, all->dtype,
                   (char *)corelane_tensor_data(*tensor) + (int64_t)row * all->strides[0],
                   corelane_view_count(&view));
    }
    return CORELANE_OK;
}

corelane_status corelane_batch_tensor(corelane_batch *batch, const char *key,
                                      corelane_tensor **tensor, corelane_error *err) {
    if (!tensor)
        return fail(err, CORELANE_INVALID, "the place for the tensor is NULL");
    *tensor = NULL;
    corelane_view all, view;
    TRY(row_view(batch, 0, key, &all, err));
    bool is_in_place = true;
    const corelane_view first = all;
    for (size_t row = 1; row < batch->row_count; row++) {
        TRY(row_view(batch, row, key, &view, err));
        if (!rows_agree(&all, &view) && !labels_agree(&all, &view))
            return fail(err, CORELANE_INVALID,
                        "cannot stack '%s': %s but %s; crop, pad or cast them to be alike", key,
                        row_text(&batch->rows[0], key, &first).text,
                        row_text(&batch->rows[row], key, &view).text);
        all.dtype = dtype_common(all.dtype, view.dtype);
        is_in_place &= view.dtype == first.dtype &&
                       (uintptr_t)view.data == (uintptr_t)all.data + row * (size_t)view_bytes(&all);
    }
    TRY(rows_stack(&all, (int64_t)batch->row_count, err));
    corelane_job *holder = is_in_place ? holder_of(batch, key, all.data) : NULL;
    if (batch->row_count == 1 && view_bytes(&all) > INLINE_MAX_BYTES)
        holder = holder ? holder : batch->rows[0].sample->job;
    return holder ? tensor_over(holder, &all, tensor, err) : gather(batch, key, &all, tensor, err);
}
