#include "kernels/io/stack.h"

#include <string.h>

#include "kernels/io/tasks.h"
#include "kernels/pointwise/pass.h"
#include "kernels/threads.h"

#define MOVE_NS_PER_BYTE 0.3

/* How a box is read from the files `first` to `last`, which hold its channels. */
struct stack_plan {
    struct read_plan whole;
    size_t first, last;
    bool is_side_by_side; /* one file to a thread, rather than all threads to each file */
    size_t file_scratch_bytes;
};

/* How one file gives its part of a box. Both boxes count the file's own channels. */
struct part_plan {
    corelane_box wanted;
    struct read_plan read;
    /* Not 0 if the file is decoded into scratch, and then moved to its place in the stack. */
    size_t moved_bytes;
};

struct stack_reading {
    struct source *source;
    const struct stack_plan *plan;
    corelane_view to;
    uint8_t *scratch;
    corelane_threads *threads;
};

corelane_status stack_name_failure(const struct stacked_file *file, corelane_status status,
                                   corelane_error *err) {
    if (status == CORELANE_OK)
        return status;
    /* A "path" of many lines is a file's text, passed in place of its name. */
    const char *path = file->reader.path, *end = strchr(path, '\n');
    end = end && end != strrchr(path, '\n') ? end : path + strlen(path);
    error_prefix(err, "%.*s%s", (int)(end - path), path, *end ? "..." : "");
    return status;
}

static bool boxes_match(const corelane_box *a, const corelane_box *b, int ndim) {
    size_t bytes = (size_t)ndim * sizeof *a->begin;
    return memcmp(a->begin, b->begin, bytes) == 0 && memcmp(a->end, b->end, bytes) == 0;
}

/* ---- Planning ---- */

/* Returns false if the file has none of the box's channels. */
static bool plan_part(const struct source *source, const struct stacked_file *file,
                      const corelane_box *box, int thread_count, struct part_plan *part) {
    *part = (struct part_plan){.wanted = *box};
    part->wanted.begin[0] = max_i64(box->begin[0] - file->first_channel, 0);
    part->wanted.end[0] = min_i64(box->end[0] - file->first_channel, file->view.shape[0]);
    if (part->wanted.begin[0] >= part->wanted.end[0])
        return false;
    part->read = reader_plan_read(&file->reader, &part->wanted, thread_count);
    part->read.scratch_bytes = round_up(part->read.scratch_bytes, 64);
    int ndim = file->view.ndim;
    if (!file->lies_as_stack || file->view.dtype != source->stack.dtype ||
        !boxes_match(&part->wanted, &part->read.box, ndim))
        part->moved_bytes = round_up(
            (uint64_t)box_count(&part->read.box, ndim) * corelane_dtype_size(file->view.dtype), 64);
    return true;
}

/* Grows the box until it holds what each of its files would read. */
static void grow_to_files(const struct source *source, struct stack_plan *plan) {
    corelane_box *box = &plan->whole.box, before;
    do {
        before = *box;
        for (size_t i = plan->first; i <= plan->last; i++) {
            struct part_plan part;
            if (!plan_part(source, &source->files[i], box, 1, &part))
                continue;
            for (int axis = 0; axis < source->stack.ndim; axis++) {
                int64_t shift = axis == 0 ? source->files[i].first_channel : 0;
                box->begin[axis] = min_i64(box->begin[axis], part.read.box.begin[axis] + shift);
                box->end[axis] = max_i64(box->end[axis], part.read.box.end[axis] + shift);
            }
        }
    } while (!boxes_match(box, &before, source->stack.ndim));
}

/* Adds up the files' plans. Returns whether each decodes straight into its place. */
static bool add_up_parts(const struct source *source, int thread_count, struct stack_plan *plan) {
    plan->whole = (struct read_plan){.box = plan->whole.box};
    plan->file_scratch_bytes = 0;
    bool is_in_place = true;
    for (size_t i = plan->first; i <= plan->last; i++) {
        struct part_plan part;
        if (!plan_part(source, &source->files[i], &plan->whole.box, thread_count, &part))
            continue;
        plan->whole.file_bytes += part.read.file_bytes;
        plan->whole.cost_ns += part.read.cost_ns + (double)part.moved_bytes * MOVE_NS_PER_BYTE;
        if (part.read.scratch_bytes + part.moved_bytes > plan->file_scratch_bytes)
            plan->file_scratch_bytes = part.read.scratch_bytes + part.moved_bytes;
        is_in_place &= part.moved_bytes == 0;
    }
    return is_in_place;
}

static struct stack_plan plan_stack(const struct source *source, const corelane_box *box) {
    struct stack_plan plan = {.whole.box = *box};
    for (size_t i = 0; i < source->count && source->files[i].first_channel < box->end[0]; i++) {
        plan.first = source->files[i].first_channel <= box->begin[0] ? i : plan.first;
        plan.last = i;
    }
    if (!source->info.is_sequential)
        grow_to_files(source, &plan);
    int64_t count = (int64_t)(plan.last - plan.first + 1);
    plan.is_side_by_side = count > 1 && add_up_parts(source, 1, &plan);
    if (!plan.is_side_by_side)
        add_up_parts(source, source->thread_count, &plan);
    int64_t copies = plan.is_side_by_side ? min_i64(source->thread_count, count) : 1;
    plan.whole.scratch_bytes = plan.file_scratch_bytes * (size_t)copies;
    return plan;
}

/* Returns false if the box is empty. */
static bool check_box(const struct source *source, const corelane_box *box) {
    const corelane_view *view = &source->info.view;
    for (int i = 0; i < view->ndim; i++)
        if (box->begin[i] >= box->end[i])
            return false;
    for (int i = 0; i < view->ndim; i++)
        CHECK(box->begin[i] >= 0 && box->end[i] <= view->shape[i]);
    return true;
}

static struct read_plan plan_box(const struct source *source, const corelane_box *box) {
    if (source->count == 1)
        return reader_plan_read(&source->files[0].reader, box, source->thread_count);
    return plan_stack(source, box).whole;
}

struct read_plan source_plan_read(const struct source *source, const corelane_box *box) {
    if (!check_box(source, box))
        return (struct read_plan){.box = *box};
    corelane_box in_stack = axis_choice_box_to_array(&source->axes, box);
    struct read_plan plan = plan_box(source, &in_stack);
    plan.box = axis_choice_box_to_tensor(&source->axes, &plan.box);
    return plan;
}

/* ---- Reading ---- */

static corelane_status read_part(const struct stack_reading *reading, struct stacked_file *file,
                                 uint8_t *scratch, corelane_error *err) {
    const struct stack_plan *plan = reading->plan;
    struct part_plan part;
    int thread_count = plan->is_side_by_side ? 1 : reading->source->thread_count;
    if (!plan_part(reading->source, file, &plan->whole.box, thread_count, &part))
        return CORELANE_OK;
    int64_t channel = file->first_channel + part.wanted.begin[0] - plan->whole.box.begin[0];
    corelane_view to = reading->to;
    to.data = (char *)to.data + channel * to.strides[0];
    if (part.moved_bytes == 0)
        return reader_read_box(&file->reader, &part.read.box, to.data, scratch, reading->threads,
                               err);

    uint8_t *decoded = scratch + part.read.scratch_bytes;
    TRY(reader_read_box(&file->reader, &part.read.box, decoded, scratch, reading->threads, err));
    corelane_view from;
    view_of_box(&from, &file->view, &part.read.box, decoded);
    view_narrow(&from, &part.read.box, &part.wanted);
    to.shape[0] = from.shape[0];
    pass_copy(&from, &to, reading->threads);
    return CORELANE_OK;
}

static corelane_status read_file(void *context, int64_t index, int thread, corelane_error *err) {
    const struct stack_reading *reading = context;
    const struct stack_plan *plan = reading->plan;
    size_t place = plan->first + (size_t)index;
    struct stacked_file *file = &reading->source->files[place];
    /* Side by side, there is scratch for each file or for each thread, whichever are fewer. */
    bool is_by_file =
        plan->is_side_by_side && plan->last - plan->first < (size_t)reading->source->thread_count;
    uint8_t *scratch = reading->scratch;
    if (plan->file_scratch_bytes > 0)
        scratch += plan->file_scratch_bytes * (size_t)(is_by_file ? index : thread);
    corelane_status status = read_part(reading, file, scratch, err);
    if (status == CORELANE_OK && place >= MAX_HELD_FILES && place != plan->last)
        status = reader_suspend(&file->reader, err);
    return stack_name_failure(file, status, err);
}

static corelane_status read_stack(struct source *source, const corelane_box *box, void *memory,
                                  void *scratch, corelane_threads *threads, corelane_error *err) {
    struct stack_plan plan = plan_stack(source, box);
    struct stacked_file *latest = &source->files[source->latest];
    if (source->latest >= MAX_HELD_FILES &&
        (source->latest < plan.first || source->latest > plan.last))
        TRY(stack_name_failure(latest, reader_suspend(&latest->reader, err), err));
    source->latest = plan.last;
    struct stack_reading reading = {.source = source,
                                    .plan = &plan,
                                    .scratch = scratch,
                                    .threads = plan.is_side_by_side ? NULL : threads};
    view_of_box(&reading.to, &source->stack, box, memory);
    return tasks_run(plan.is_side_by_side ? threads_for_cost(threads, plan.whole.cost_ns) : NULL,
                     (int64_t)(plan.last - plan.first + 1), read_file, &reading, err);
}

/* The files may have been read side by side, and could not warn then. */
static void warn_of_surplus(const struct source *source) {
    for (size_t i = 0; i < source->count; i++)
        reader_warn_of_surplus(&source->files[i].reader);
}

corelane_status source_read_box(struct source *source, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    CHECK(corelane_threads_count(threads) <= source->thread_count);
    if (!check_box(source, box))
        return CORELANE_OK;
    corelane_box in_stack = axis_choice_box_to_array(&source->axes, box);
    struct read_plan plan = plan_box(source, &in_stack);
    CHECK(boxes_match(&in_stack, &plan.box, source->stack.ndim));
    struct stacked_file *first = source->files;
    if (source->count > 1)
        TRY(read_stack(source, &in_stack, memory, scratch, threads, err));
    else
        TRY(stack_name_failure(
            first, reader_read_box(&first->reader, &in_stack, memory, scratch, threads, err), err));
    warn_of_surplus(source);
    return CORELANE_OK;
}

corelane_status source_verify(struct source *source, corelane_error *err) {
    for (struct stacked_file *file = source->files; file < source->files + source->count; file++)
        TRY(stack_name_failure(file, reader_verify(&file->reader, err), err));
    warn_of_surplus(source);
    return CORELANE_OK;
}
