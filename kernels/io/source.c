#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/convert.h"
#include "kernels/io/file.h"
#include "kernels/io/monai_axes.h"
#include "kernels/io/reader.h"
#include "kernels/io/tasks.h"

#define SOURCE_MAX_PATHS 4096
/* Beyond these, files are opened again for reading, so a tall stack needs few descriptors. */
#define MAX_HELD_FILES 8
/* In world units; the same as MONAI's tolerance for affines. */
#define GRID_TOLERANCE 1e-3

enum {
    LOAD_CHANNEL_DIM,
    LOAD_APPLY_EXIF_ORIENTATION,
    LOAD_TRANSPOSE_PICTURES,
    LOAD_PALETTE_INDICES,
    LOAD_MONAI_CHANNEL_DIM,
    LOAD_IDENTITY_AFFINE
};

struct member {
    const char *path;
    struct reader reader;
    corelane_view view;
    int64_t offset_bytes;
    int64_t first_channel;
    bool is_in_place; /* its stored array is already its part of the stack */
};

struct source {
    struct source_layout layout;
    corelane_view stack; /* the layout's view, before monai_channel_dim moved its axes */
    bool has_moved_axes; /* so a window does not fit the readers' axes */
    size_t member_scratch_bytes;
    bool reads_side_by_side; /* one file to a thread, rather than all threads to each file */
    size_t count;
    struct member members[];
};

static corelane_status parse_channel_dim(const corelane_arg *arg, int *channel_dim,
                                         corelane_error *err) {
    if (!arg->is_set) {
        *channel_dim = CHANNEL_DIM_UNSET;
    } else if (strcmp(arg->text, "none") == 0 || strcmp(arg->text, "no_channel") == 0) {
        *channel_dim = CHANNEL_DIM_NONE;
    } else {
        char *end;
        long axis = strtol(arg->text, &end, 10);
        if (end == arg->text || *end || axis < -CORELANE_MAX_DIMS || axis >= CORELANE_MAX_DIMS)
            return fail(err, CORELANE_INVALID, "channel_dim must be an axis or none, not '%s'",
                        excerpt(arg->text).text);
        *channel_dim = (int)axis;
    }
    return CORELANE_OK;
}

static corelane_status parse_monai_channel_dim(const corelane_arg *arg, int *channel_dim,
                                               corelane_error *err) {
    if (arg->is_set && strcmp(arg->text, "auto") == 0)
        *channel_dim = CHANNEL_DIM_AUTO;
    else if (arg->is_set && strcmp(arg->text, "usual") == 0)
        *channel_dim = CHANNEL_DIM_USUAL;
    else if (parse_channel_dim(arg, channel_dim, NULL) != CORELANE_OK)
        return fail(err, CORELANE_INVALID,
                    "monai_channel_dim must be an axis, none, auto or usual, not '%s'",
                    excerpt(arg->text).text);
    return CORELANE_OK;
}

static corelane_status load_check(corelane_call *call, corelane_error *err) {
    int channel_dim;
    TRY(parse_channel_dim(call->args[LOAD_CHANNEL_DIM], &channel_dim, err));
    return parse_monai_channel_dim(call->args[LOAD_MONAI_CHANNEL_DIM], &channel_dim, err);
}

const corelane_op op_load = {
    .name = "load",
    .help = "Reads a NIfTI, npy, JPEG or PNG file. Several files stack on the channel axis. In a "
            "pipeline, `keys` narrows these parameters to some keys.",
    .kind = CORELANE_OP_OPERANDS,
    .params =
        (const corelane_arg_info[]){
            {"channel_dim", CORELANE_ARG_TEXT, "null",
             "For npy files: the axis that holds the channels, which is moved to the front, or "
             "none to add one. By default the array loads as it is.",
             NULL, CORELANE_ARG_PER_KEY},
            {"apply_exif_orientation", CORELANE_ARG_BOOL, "false",
             "Turns a picture upright, as its EXIF orientation says."},
            {"transpose_pictures", CORELANE_ARG_BOOL, "false",
             "Loads a picture as (C, W, H), as MONAI does.", NULL, CORELANE_ARG_PER_KEY},
            {"palette_indices", CORELANE_ARG_BOOL, "false",
             "Loads any palette or 1-bit PNG as its indices, as MONAI does. By default only a "
             "label is loaded so."},
            {"monai_channel_dim", CORELANE_ARG_TEXT, "null",
             "For any format: the axis of MONAI's array that comes first, none to add one, or auto "
             "for the one that its reader names. usual is 0 for npy files and auto for others. "
             "channel_dim is then the reader's, for any format too.",
             NULL, CORELANE_ARG_PER_KEY},
            {"identity_affine", CORELANE_ARG_BOOL, "false",
             "Gives an input that has no affine the identity, as MONAI does. It holds for arrays "
             "in memory too.",
             NULL, CORELANE_ARG_PER_KEY},
            {0},
        },
    .check = load_check,
};

void load_complete_affine(const corelane_arg *const *args, corelane_view *view) {
    if (!args[LOAD_IDENTITY_AFFINE]->flag || view->has_affine || view->ndim < 2)
        return;
    view->has_affine = true;
    for (int i = 0; i < 16; i++)
        view->affine[i / 4][i % 4] = i / 4 == i % 4;
}

static bool affines_agree(const corelane_view *a, const corelane_view *b) {
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            if (fabs(a->affine[row][column] - b->affine[row][column]) > GRID_TOLERANCE)
                return false;
    return true;
}

static corelane_status check_grids(const struct member *first, const struct member *other,
                                   corelane_error *err) {
    const corelane_view *a = &first->view, *b = &other->view;
    if (a->ndim == 0 || a->ndim != b->ndim ||
        memcmp(a->shape + 1, b->shape + 1, (size_t)(a->ndim - 1) * sizeof *a->shape) != 0)
        return fail(err, CORELANE_INVALID,
                    "cannot stack %s and %s on the channel axis: their shapes are %s and %s",
                    first->path, other->path, shape_text(a->ndim, a->shape).text,
                    shape_text(b->ndim, b->shape).text);
    if (a->has_affine && b->has_affine && !affines_agree(a, b))
        return fail(err, CORELANE_INVALID,
                    "cannot stack %s and %s on the channel axis: their affines differ", first->path,
                    other->path);
    return CORELANE_OK;
}

/* Channels outermost, and the other axes in the order that the first file has them. */
static corelane_status describe_stack(struct source *source, corelane_error *err) {
    corelane_view *stack = &source->layout.view;
    const struct member *first = &source->members[0], *placed = first;
    corelane_view model = first->view;
    for (size_t i = 1; i < source->count; i++) {
        struct member *member = &source->members[i];
        TRY(check_grids(placed, member, err));
        if (!placed->view.has_affine && member->view.has_affine)
            placed = member;
        corelane_dtype common = dtype_common(model.dtype, member->view.dtype);
        if (model.is_label && dtype_is_float(common) &&
            (model.dtype == CORELANE_INT64 || model.dtype == CORELANE_UINT64 ||
             member->view.dtype == CORELANE_INT64 || member->view.dtype == CORELANE_UINT64))
            return fail(err, CORELANE_INVALID,
                        "cannot stack the labels %s and %s: no type holds both %s and %s exactly",
                        first->path, member->path, corelane_dtype_name(model.dtype),
                        corelane_dtype_name(member->view.dtype));
        model.dtype = common;
        member->first_channel = model.shape[0];
        model.shape[0] += member->view.shape[0];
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

static bool lies_in_place(const struct member *member, const corelane_view *stack) {
    for (int i = 0; i < stack->ndim; i++)
        if (member->view.shape[i] > 1 && member->view.strides[i] != stack->strides[i])
            return false;
    return member->view.dtype == stack->dtype;
}

static corelane_status plan_stack(struct source *source, int thread_count, corelane_error *err) {
    TRY(describe_stack(source, err));
    const corelane_view *stack = &source->layout.view;
    source->reads_side_by_side = true;
    for (size_t i = 0; i < source->count; i++) {
        struct member *member = &source->members[i];
        size_t bytes = round_up(member->reader.scratch_bytes, 64);
        member->is_in_place = lies_in_place(member, stack);
        if (!member->is_in_place) {
            source->reads_side_by_side = false;
            bytes += (size_t)view_bytes(&member->view);
        }
        if (bytes > source->member_scratch_bytes)
            source->member_scratch_bytes = bytes;
    }
    int64_t copies = source->reads_side_by_side ? min_i64(thread_count, (int64_t)source->count) : 1;
    source->layout.scratch_bytes = source->member_scratch_bytes * (size_t)copies;
    return CORELANE_OK;
}

static bool have_same_axes(const corelane_view *a, const corelane_view *b) {
    return view_same_shape(a, b) &&
           memcmp(a->strides, b->strides, (size_t)a->ndim * sizeof *a->strides) == 0;
}

/* Brings the axis `wanted` of the array that MONAI would make of the files to the front. */
static corelane_status follow_monai(struct source *source, int place, int wanted,
                                    corelane_error *err) {
    if (wanted == CHANNEL_DIM_USUAL)
        wanted = source->members[0].reader.is_array ? 0 : CHANNEL_DIM_AUTO;
    if (wanted == CHANNEL_DIM_UNSET || wanted == CHANNEL_DIM_AUTO)
        return CORELANE_OK;
    bool is_stacked = place == CHANNEL_DIM_NONE && source->count > 1;
    TRY(monai_axes_choose(&source->layout.view, is_stacked ? 0 : place, wanted, err));
    source->has_moved_axes |= !have_same_axes(&source->layout.view, &source->stack);
    return CORELANE_OK;
}

static corelane_status open_members(struct source *source, const char *const *paths,
                                    size_t path_count, const struct read_options *options,
                                    int monai_channel_dim, corelane_error *err) {
    int place = CHANNEL_DIM_NONE;
    while (source->count < path_count) {
        struct member *member = &source->members[source->count];
        member->path = paths[source->count++];
        corelane_status status = reader_open(&member->reader, member->path, options, err);
        if (status != CORELANE_OK) {
            /* A "path" of many lines is a file's text, passed in place of its name. */
            const char *path = member->path, *end = strchr(path, '\n');
            end = end && end != strrchr(path, '\n') ? end : path + strlen(path);
            error_prefix(err, "%.*s%s", (int)(end - path), path, *end ? "..." : "");
            return status;
        }
        if (source->count > MAX_HELD_FILES)
            input_close(&member->reader.input);
        corelane_view read = member->view = reader_view(&member->reader, &member->offset_bytes);
        if (monai_channel_dim != CHANNEL_DIM_UNSET &&
            monai_axes_of_file(&member->reader, &member->view, &place, err) != CORELANE_OK) {
            error_prefix(err, "%s", member->path);
            return err->status;
        }
        source->has_moved_axes |= !have_same_axes(&member->view, &read);
    }
    struct member *first = &source->members[0];
    if (path_count > 1) {
        TRY(plan_stack(source, options->thread_count, err));
    } else {
        first->is_in_place = true;
        source->layout.view = first->view;
        source->layout.offset_bytes = first->offset_bytes;
        source->layout.scratch_bytes = first->reader.scratch_bytes;
    }
    source->layout.bytes = (size_t)view_bytes(&source->layout.view);
    source->stack = source->layout.view;
    corelane_status status = follow_monai(source, place, monai_channel_dim, err);
    if (status != CORELANE_OK)
        error_prefix(err, "%s", first->path);
    return status;
}

corelane_status source_open(const char *const *paths, size_t path_count,
                            const corelane_arg *const *args, bool is_label, int thread_count,
                            struct warnings *warnings, struct source **source,
                            corelane_error *err) {
    if (path_count == 0 || path_count > SOURCE_MAX_PATHS)
        return fail(err, CORELANE_INVALID, "a tensor is read from 1 to %d files, not %zu",
                    SOURCE_MAX_PATHS, path_count);
    struct read_options options = {
        .is_label = is_label,
        .applies_exif = args[LOAD_APPLY_EXIF_ORIENTATION]->flag,
        .transposes_pictures = args[LOAD_TRANSPOSE_PICTURES]->flag,
        .keeps_palette = args[LOAD_PALETTE_INDICES]->flag,
        .thread_count = thread_count,
        .warnings = warnings,
    };
    TRY(parse_channel_dim(args[LOAD_CHANNEL_DIM], &options.channel_dim, err));
    int monai_channel_dim;
    TRY(parse_monai_channel_dim(args[LOAD_MONAI_CHANNEL_DIM], &monai_channel_dim, err));
    if (monai_channel_dim != CHANNEL_DIM_UNSET && options.channel_dim == CHANNEL_DIM_UNSET)
        options.channel_dim = CHANNEL_DIM_AUTO;
    struct source *made = calloc(1, sizeof *made + path_count * sizeof *made->members);
    if (!made)
        return fail_memory(err);
    corelane_status status =
        open_members(made, paths, path_count, &options, monai_channel_dim, err);
    if (status == CORELANE_OK)
        *source = made;
    else
        source_close(made);
    return status;
}

const struct source_layout *source_layout(const struct source *source) {
    return &source->layout;
}

struct reading {
    struct source *source;
    const struct box *window;
    uint8_t *memory, *scratch;
    corelane_threads *threads;
};

/* Decodes the whole file into scratch, and copies it to `place` in the stack's type and order. */
static corelane_status read_and_move(const struct reading *reading, struct member *member,
                                     void *place, corelane_error *err) {
    corelane_view from = member->view, to = reading->source->stack;
    uint8_t *array = reading->scratch + round_up(member->reader.scratch_bytes, 64);
    TRY(reader_read(&member->reader, NULL, array, reading->scratch, reading->threads, err));
    from.data = array + member->offset_bytes;
    to.data = place;
    to.shape[0] = from.shape[0];
    convert_copy(&from, &to, reading->threads);
    return CORELANE_OK;
}

static corelane_status read_member(void *context, int64_t index, int thread, corelane_error *err) {
    const struct reading *reading = context;
    struct source *source = reading->source;
    struct member *member = &source->members[index];
    uint8_t *place = reading->memory + member->first_channel * source->stack.strides[0];
    struct box window = {0};
    if (reading->window) {
        window = *reading->window;
        window.begin[0] -= member->first_channel;
        window.end[0] -= member->first_channel;
    }
    /* There is scratch for each file or for each thread, whichever are fewer. */
    bool is_by_file = source->layout.scratch_bytes == source->member_scratch_bytes * source->count;
    uint8_t *scratch = reading->scratch;
    if (source->member_scratch_bytes > 0)
        scratch += source->member_scratch_bytes * (is_by_file ? index : thread);
    corelane_status status = member->is_in_place
                                 ? reader_read(&member->reader, reading->window ? &window : NULL,
                                               place, scratch, reading->threads, err)
                                 : read_and_move(reading, member, place, err);
    if (status != CORELANE_OK)
        error_prefix(err, "%s", member->path);
    return status;
}

corelane_status source_read(struct source *source, const struct box *window, void *memory,
                            void *scratch, corelane_threads *threads, corelane_error *err) {
    if (source->layout.bytes == 0)
        return CORELANE_OK;
    bool is_across = source->reads_side_by_side;
    struct reading reading = {source, source->has_moved_axes ? NULL : window, memory, scratch,
                              is_across ? NULL : threads};
    return tasks_run(is_across ? threads : NULL, (int64_t)source->count, read_member, &reading,
                     err);
}

void source_close(struct source *source) {
    for (size_t i = 0; source && i < source->count; i++)
        reader_close(&source->members[i].reader);
    free(source);
}
