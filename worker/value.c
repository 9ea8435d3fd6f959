/* Values: their memory, and the reads and passes that they put off for as long as they can. */
#include "kernels/io/convert.h"
#include "kernels/threads.h"
#include "proto/clock.h"
#include "worker/chain.h"

/* A pass can be cut into any number of parts. */
#define PASS_EXTENT MAX_WORKERS

void *chain_take_scratch(struct chain *chain, struct piece *piece, size_t bytes) {
    scratch_take(&chain->shop->scratch, piece, bytes);
    chain->tour.is_dry |= !piece->data;
    return piece->data;
}

corelane_status buffer_create(struct chain *chain, char *data, struct buffer **buffer,
                              corelane_error *err) {
    if (!(*buffer = zone_alloc(chain->zone, 1, sizeof **buffer)))
        return fail_memory(err);
    (*buffer)->data = data;
    (*buffer)->references = 1;
    return CORELANE_OK;
}

static void buffer_allocate(struct chain *chain, struct buffer *buffer, size_t bytes) {
    buffer->data = chain_take_scratch(chain, &buffer->piece, bytes);
    buffer->is_scratch = true;
    chain->tour.is_indivisible = true;
}

corelane_status buffer_create_scratch(struct chain *chain, size_t bytes, struct buffer **buffer,
                                      corelane_error *err) {
    TRY(buffer_create(chain, NULL, buffer, err));
    buffer_allocate(chain, *buffer, bytes);
    return CORELANE_OK;
}

static void buffer_release(struct chain *chain, struct buffer *buffer) {
    if (buffer && --buffer->references == 0 && buffer->is_scratch)
        scratch_give(&chain->shop->scratch, &buffer->piece);
}

void value_retain(struct value *value) {
    value->buffer->references++;
    for (int i = 0; i < value->pending.count; i++)
        if (value->operands[i])
            value->operands[i]->references++;
}

void value_release(struct chain *chain, struct value *value) {
    buffer_release(chain, value->buffer);
    for (int i = 0; i < value->pending.count; i++)
        buffer_release(chain, value->operands[i]);
    value->buffer = NULL;
    value->pending.count = 0;
}

/* Takes over the caller's reference to `buffer`. */
void value_replace(struct chain *chain, struct value *value, const corelane_view *view,
                   struct buffer *buffer) {
    value_release(chain, value);
    value->view = *view;
    value->view.data = NULL;
    value->stored_dtype = view->dtype;
    value->buffer = buffer;
    value->offset_bytes = 0;
}

void *value_data(const struct chain *chain, const struct value *value) {
    return chain->tour.is_dry ? NULL : value->buffer->data + value->offset_bytes;
}

bool value_is_tied_to_positions(const struct value *value) {
    for (int i = 0; i < value->pending.count; i++)
        if (value->pending.stages[i]->has_operand || value->pending.stages[i]->needs_position)
            return true;
    return false;
}

static bool find_file_window(const struct value *value, const struct box *inner,
                             struct box *window) {
    const corelane_view *whole = &source_info(value->buffer->unread)->view;
    int64_t low, high;
    view_span(whole, &low, &high);
    corelane_view part = value->view;
    int64_t offset = value->offset_bytes;
    part.dtype = value->stored_dtype;
    for (int axis = 0; inner && axis < part.ndim; axis++) {
        offset += inner->begin[axis] * part.strides[axis];
        part.shape[axis] = max_i64(inner->end[axis] - inner->begin[axis], 0);
    }
    /* Another value may yet want another part. */
    return value->buffer->references == 1 && window_find(whole, -low, &part, offset, window);
}

static corelane_status read_file(struct chain *chain, struct value *value, const struct box *window,
                                 void *memory, corelane_error *err) {
    struct source *source = value->buffer->unread;
    const corelane_view *whole = &source_info(source)->view;
    struct box all = {0};
    memcpy(all.end, whole->shape, sizeof all.end);
    struct read_plan plan = source_plan_read(source, window ? window : &all);
    corelane_view from = source_box_view(source, &plan.box, NULL);
    size_t part_bytes = view_same_shape(&from, whole) ? 0 : round_up(view_bytes(&from), 64);
    struct piece piece;
    char *scratch = chain_take_scratch(chain, &piece, part_bytes + plan.scratch_bytes);
    corelane_status status = CORELANE_OK;
    chain->tour.is_indivisible = true;
    if (!chain->tour.is_dry) {
        uint64_t start_ns = clock_now_ns();
        job_note_progress(chain, ACCOUNT_LOAD, value);
        status = source_read_box(source, &plan.box, part_bytes ? scratch : memory,
                                 scratch + part_bytes, chain->shop->threads, err);
        if (status == CORELANE_OK)
            status = source_verify(source, err);
        if (status == CORELANE_OK && part_bytes > 0) {
            corelane_view to = source_box_view(source, &all, memory);
            for (int i = 0; i < to.ndim; i++) {
                to.data = (char *)to.data + plan.box.begin[i] * to.strides[i];
                to.shape[i] = from.shape[i];
            }
            from = source_box_view(source, &plan.box, scratch);
            convert_copy(&from, &to, NULL);
        }
        job_charge(chain, ACCOUNT_LOAD, start_ns, view_bytes(whole));
        chain->tour.has_bad_file = status != CORELANE_OK;
    }
    scratch_give(&chain->shop->scratch, &piece);
    return status;
}

corelane_status value_read(struct chain *chain, struct value *value, const struct box *window,
                           corelane_error *err) {
    struct buffer *buffer = value->buffer;
    if (!buffer->unread)
        return CORELANE_OK;
    struct box in_file;
    bool has_window = find_file_window(value, window, &in_file);
    buffer_allocate(chain, buffer, (size_t)view_bytes(&source_info(buffer->unread)->view));
    TRY(read_file(chain, value, has_window ? &in_file : NULL, buffer->data, err));
    buffer->unread = NULL;
    return CORELANE_OK;
}

static bool is_file_as_stored(const struct value *value, const corelane_view *to) {
    if (!value->buffer->unread || value->pending.count > 0 || value->offset_bytes != 0)
        return false;
    return view_is_contiguous(&value->view) && view_is_contiguous(to) &&
           view_bytes(&source_info(value->buffer->unread)->view) == view_bytes(to) &&
           (uintptr_t)to->data % SCRATCH_ALIGNMENT == 0;
}

corelane_status value_write(struct chain *chain, struct value *value, const corelane_view *to,
                            corelane_error *err) {
    if (is_file_as_stored(value, to))
        return read_file(chain, value, NULL, to->data, err);
    TRY(value_read(chain, value, NULL, err));
    corelane_view from = value->view;
    from.dtype = value->stored_dtype;
    double cost_ns = pass_cost_ns(&value->pending, &from);
    if (!job_admits_work(chain, PASS_EXTENT, cost_ns) || corelane_view_count(to) == 0)
        return CORELANE_OK;
    uint64_t start_ns = clock_now_ns();
    job_note_progress(chain, value->account, value);
    from.data = value_data(chain, value);
    struct pass pass = value->pending;
    pass.is_delivered = value->placement && to == &value->placement->output.view;
    pass_run(&pass, &from, to, chain->part, chain->parts,
             threads_for_cost(chain->shop->threads, cost_ns / chain->parts));
    job_charge(chain, value->account, start_ns, view_bytes(to));
    return CORELANE_OK;
}

corelane_status value_settle(struct chain *chain, struct value *value, bool wants_contiguous,
                             corelane_error *err) {
    if (value->pending.count == 0 && (!wants_contiguous || view_is_contiguous(&value->view)))
        return CORELANE_OK;
    corelane_view to = value->view;
    if (wants_contiguous)
        view_set_contiguous(&to);
    else
        view_set_strides_like(&to, &value->view);
    struct buffer *buffer;
    TRY(buffer_create_scratch(chain, (size_t)view_bytes(&to), &buffer, err));
    to.data = buffer->data;
    TRY(value_write(chain, value, &to, err));
    value_replace(chain, value, &to, buffer);
    return CORELANE_OK;
}

corelane_status value_add_stage(struct chain *chain, struct value *value, const struct stage *stage,
                                struct buffer *operand, corelane_error *err) {
    if (value->pending.count == PASS_MAX_STAGES)
        TRY(value_settle(chain, value, false, err));
    struct stage *kept = zone_alloc(chain->zone, 1, sizeof *kept);
    if (!kept)
        return fail_memory(err);
    *kept = *stage;
    if (operand)
        operand->references++;
    value->operands[value->pending.count] = operand;
    value->pending.stages[value->pending.count++] = kept;
    value->view.dtype = stage->dtype;
    return CORELANE_OK;
}
