#include "kernels/io/source.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/monai_axes.h"
#include "kernels/io/reader_open.h"
#include "kernels/io/stack.h"

#define SOURCE_MAX_PATHS 4096
/* In world units; the same as MONAI's tolerance for affines. */
#define STACK_AFFINE_TOLERANCE 1e-3

/* Compares in the smaller of the two units, or in millimetres if both are larger. `unit` stands in
 * for one that a file does not state. */
static bool affines_agree(const struct reader *a, const struct reader *b, double unit) {
    double unit_a = a->millimetres > 0 ? a->millimetres : unit;
    double unit_b = b->millimetres > 0 ? b->millimetres : unit;
    double tolerance = STACK_AFFINE_TOLERANCE * fmin(fmin(unit_a, unit_b), 1);
    for (int i = 0; i < 12; i++) {
        double in_a = a->stored.affine[i / 4][i % 4] * unit_a;
        double in_b = b->stored.affine[i / 4][i % 4] * unit_b;
        /* Headers hold float32, which rounds one length differently in each unit. */
        double rounding = unit_a == unit_b ? 0 : fabs(in_a) * FLT_EPSILON;
        if (fabs(in_a - in_b) > tolerance + rounding)
            return false;
    }
    return true;
}

static corelane_status check_grids(const struct stacked_file *first,
                                   const struct stacked_file *other, double millimetres,
                                   corelane_error *err) {
    const corelane_view *a = &first->view, *b = &other->view;
    if (a->ndim == 0 || a->ndim != b->ndim ||
        memcmp(a->shape + 1, b->shape + 1, (size_t)(a->ndim - 1) * sizeof *a->shape) != 0)
        return fail(err, CORELANE_INVALID,
                    "cannot stack %s and %s on the channel axis: their shapes are %s and %s",
                    first->reader.path, other->reader.path, shape_text(a->ndim, a->shape).text,
                    shape_text(b->ndim, b->shape).text);
    if (!a->has_affine || !b->has_affine ||
        affines_agree(&first->reader, &other->reader, millimetres > 0 ? millimetres : 1))
        return CORELANE_OK;
    if (other->reader.millimetres > 0 && other->reader.millimetres != millimetres)
        return fail(err, CORELANE_INVALID,
                    "cannot stack %s and %s on the channel axis: their affines differ, being in "
                    "units of %g mm and %g mm",
                    first->reader.path, other->reader.path, millimetres, other->reader.millimetres);
    return fail(err, CORELANE_INVALID,
                "cannot stack %s and %s on the channel axis: their affines differ",
                first->reader.path, other->reader.path);
}

static bool is_64_bit_integer(corelane_dtype dtype) {
    return dtype == CORELANE_INT64 || dtype == CORELANE_UINT64;
}

/* Channels outermost, and the other axes in the order that the first file has them. */
static corelane_status describe_stack(struct source *source, corelane_error *err) {
    corelane_view *stack = &source->stack;
    double *millimetres = &source->info.header.millimetres;
    const struct stacked_file *first = &source->files[0], *placed = first;
    corelane_view model = first->view;
    for (size_t i = 1; i < source->count; i++) {
        struct stacked_file *file = &source->files[i];
        if (*millimetres == 0)
            *millimetres = file->reader.millimetres;
        TRY(check_grids(placed, file, *millimetres, err));
        if (!placed->view.has_affine && file->view.has_affine)
            placed = file;
        corelane_dtype common = dtype_common(model.dtype, file->view.dtype);
        if (model.is_label && dtype_is_float(common) &&
            (is_64_bit_integer(model.dtype) || is_64_bit_integer(file->view.dtype)))
            return fail(err, CORELANE_INVALID,
                        "cannot stack the labels %s and %s: no type holds both %s and %s exactly",
                        first->reader.path, file->reader.path, corelane_dtype_name(model.dtype),
                        corelane_dtype_name(file->view.dtype));
        model.dtype = common;
        file->first_channel = model.shape[0];
        model.shape[0] += file->view.shape[0];
    }
    *stack = placed->view;
    stack->dtype = model.dtype;
    stack->shape[0] = model.shape[0];
    memset(stack->strides, 0, sizeof stack->strides);
    TRY(view_check(stack, err));
    model.strides[0] = INT64_MAX;
    view_set_strides_like(stack, &model);
    return CORELANE_OK;
}

static bool has_same_order(const corelane_view *file, const corelane_view *stack) {
    int64_t file_size = (int64_t)corelane_dtype_size(file->dtype);
    int64_t stack_size = (int64_t)corelane_dtype_size(stack->dtype);
    for (int i = 0; i < stack->ndim; i++)
        if (file->shape[i] > 1 && file->strides[i] / file_size != stack->strides[i] / stack_size)
            return false;
    return true;
}

/* Going onwards in the stack must go onwards in each file. Else its gzip files are read whole. */
static void choose_reading_order(struct source *source) {
    bool has_one_order = true;
    for (struct stacked_file *file = source->files; file < source->files + source->count; file++) {
        file->lies_as_stack = has_same_order(&file->view, &source->stack);
        has_one_order &= file->lies_as_stack && !file->reader.is_read_whole;
    }
    for (struct stacked_file *file = source->files; file < source->files + source->count; file++) {
        file->reader.is_read_whole |= !has_one_order && reader_is_sequential(&file->reader);
        source->info.is_sequential |= reader_is_sequential(&file->reader);
    }
}

/* Brings the axis of MONAI's array that the options name to the front. That array has the files'
 * channels at `place`. */
static corelane_status follow_monai(struct source *source, int place, corelane_error *err) {
    struct reader *first = &source->files[0].reader;
    int wanted = first->options.monai_channel_dim;
    if (wanted == CHANNEL_DIM_USUAL)
        wanted = first->is_array ? 0 : CHANNEL_DIM_AUTO;
    if (wanted == CHANNEL_DIM_UNSET || wanted == CHANNEL_DIM_AUTO)
        return CORELANE_OK;
    bool is_stacked = place == CHANNEL_DIM_NONE && source->count > 1;
    return monai_axes_choose(&source->axes, &source->stack, is_stacked ? 0 : place, wanted,
                             &first->facts, err);
}

static corelane_status describe_source(struct source *source, corelane_error *err) {
    struct stacked_file *first = source->files;
    int place = CHANNEL_DIM_NONE;
    for (struct stacked_file *file = first; file < first + source->count; file++) {
        if (file->reader.options.monai_channel_dim != CHANNEL_DIM_UNSET)
            TRY(stack_name_failure(file, monai_axes_of_file(&file->reader, &place, err), err));
        file->view = reader_view(&file->reader);
        source->info.wants_grid = source->count == 1 && file->reader.wants_grid;
    }
    source->stack = first->view;
    source->info.header.millimetres = first->reader.millimetres;
    if (source->count > 1)
        TRY(describe_stack(source, err));
    choose_reading_order(source);
    source->axes = axis_choice_identity(source->stack.ndim);
    TRY(stack_name_failure(first, follow_monai(source, place, err), err));
    source->info.view = axis_choice_view(&source->axes, &source->stack);
    source->info.header.facts = first->reader.facts.items;
    source->info.header.count = first->reader.facts.count;
    return CORELANE_OK;
}

static corelane_status open_files(struct source *source, const char *const *paths, size_t count,
                                  const struct read_options *options, corelane_error *err) {
    while (source->count < count) {
        size_t index = source->count++;
        struct stacked_file *file = &source->files[index];
        TRY(stack_name_failure(file, reader_open(&file->reader, paths[index], options, err), err));
        if (index > 0) {
            facts_keep_shared(&source->files[0].reader.facts, &file->reader.facts);
            facts_clear(&file->reader.facts);
        }
        if (index >= MAX_HELD_FILES)
            TRY(stack_name_failure(file, reader_suspend(&file->reader, err), err));
    }
    return CORELANE_OK;
}

static struct source *source_create(size_t file_count, int thread_count) {
    struct source *source = calloc(1, sizeof *source + file_count * sizeof *source->files);
    if (source)
        source->thread_count = thread_count;
    return source;
}

/* Hands over a source whose files have been opened with this status, or closes it. */
static corelane_status finish_opening(struct source *made, corelane_status status,
                                      struct source **source, corelane_error *err) {
    if (status == CORELANE_OK)
        status = describe_source(made, err);
    if (status == CORELANE_OK)
        *source = made;
    else
        source_close(made);
    return status;
}

corelane_status source_open(const char *const *paths, size_t path_count,
                            const corelane_arg *const *args, bool is_label, int thread_count,
                            struct warnings *warnings, struct source **source,
                            corelane_error *err) {
    if (path_count == 0 || path_count > SOURCE_MAX_PATHS)
        return fail(err, CORELANE_INVALID, "a tensor is read from 1 to %d files, not %zu",
                    SOURCE_MAX_PATHS, path_count);
    struct read_options options;
    TRY(load_parse_options(args, is_label, warnings, &options, err));
    struct source *made = source_create(path_count, thread_count);
    if (!made)
        return fail_memory(err);
    return finish_opening(made, open_files(made, paths, path_count, &options, err), source, err);
}

corelane_status source_open_bytes(const char *name, const void *data, size_t bytes,
                                  const corelane_arg *const *args, bool is_label, int thread_count,
                                  struct warnings *warnings, struct source **source,
                                  corelane_error *err) {
    struct read_options options;
    TRY(load_parse_options(args, is_label, warnings, &options, err));
    struct source *made = source_create(1, thread_count);
    if (!made)
        return fail_memory(err);
    struct stacked_file *file = &made->files[made->count++];
    corelane_status status = reader_open_bytes(&file->reader, name, data, bytes, &options, err);
    return finish_opening(made, stack_name_failure(file, status, err), source, err);
}

corelane_status source_place_on_grid(struct source *source, const corelane_view *grid,
                                     corelane_error *err) {
    struct reader *reader = &source->files[0].reader;
    TRY(reader->format->place_on_grid(reader, grid, err));
    return describe_source(source, err);
}

const struct source_info *source_info(const struct source *source) {
    return &source->info;
}

corelane_status source_shrink(struct source *source, int64_t factor, struct source **smaller,
                              corelane_error *err) {
    const struct reader *reader = &source->files[0].reader;
    *smaller = NULL;
    /* A shrunken pixel is counted from the first stored one, so no axis may be turned round. */
    if (source->count > 1 || factor > reader->format->max_shrink || (factor & (factor - 1)) ||
        reader->shrink || reader->is_reversed[0] || reader->is_reversed[1] ||
        reader->axes.from[0] != 2 || source->axes.ndim != 3 || source->axes.from[0] != 0)
        return CORELANE_OK;
    for (*smaller = source->smaller; *smaller; *smaller = (*smaller)->smaller)
        if ((*smaller)->files[0].reader.shrink == factor)
            return CORELANE_OK;
    struct source *made = source_create(1, source->thread_count);
    if (!made)
        return fail_memory(err);
    memcpy(made, source, sizeof *source + sizeof *source->files);
    source->smaller = *smaller = made;
    struct stacked_file *file = made->files;
    file->reader.shrink = (int)factor;
    for (int axis = 0; axis < 2; axis++)
        file->reader.stored.shape[axis] = (reader->stored.shape[axis] + factor - 1) / factor;
    view_set_contiguous(&file->reader.stored);
    made->stack = file->view = reader_view(&file->reader);
    made->info.view = axis_choice_view(&made->axes, &made->stack);
    return CORELANE_OK;
}

void source_list_files(const struct source *source, source_file_fn *visit, void *context) {
    for (size_t i = 0; i < source->count; i++)
        reader_list_files(&source->files[i].reader, visit, context);
}

void source_close(struct source *source) {
    for (size_t i = 0; source && i < source->count; i++)
        reader_close(&source->files[i].reader);
    for (struct source *next; source; source = next) {
        next = source->smaller;
        free(source);
    }
}
