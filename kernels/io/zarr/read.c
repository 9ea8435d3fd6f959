/* The Zarr module: how a tensor lies over a store's array.
 *
 * The reader's stored axes are the array's, in the order that they have in a chunk, so that rows
 * are copied whole. Where an image has both times and channels, those two are one stored axis. */
#include <stdlib.h>

#include "kernels/io/module.h"
#include "kernels/io/zarr/chunks.h"
#include "kernels/io/zarr/store.h"
#include "kernels/io/zarr/write.h"

struct zarr_reader {
    struct zarr_store store;
    int order[CORELANE_MAX_DIMS]; /* the array's axes from the slowest in memory to the fastest */
    bool is_merged;               /* the first two of them are the first stored axis */
};

/* ---- Opening ---- */

static bool is_spatial(const struct zarr_geometry *geometry, int axis) {
    for (int i = 0; i < geometry->spatial_count; i++)
        if (geometry->spatial[i] == axis)
            return true;
    return false;
}

/* Gives an image's axes that become channels, with the one of that name last. */
static int find_channel_axes(const struct zarr_store *store, int axes[2]) {
    int count = 0;
    for (int axis = 0; store->geometry.spatial_count > 0 && axis < store->array.ndim; axis++)
        if (!is_spatial(&store->geometry, axis) && store->array.shape[axis] != 1)
            axes[count++] = axis;
    if (count == 2 && axes[0] == store->geometry.channels) {
        axes[0] = axes[1];
        axes[1] = store->geometry.channels;
    }
    return count;
}

static int stored_axis(const struct zarr_reader *zarr, int axis) {
    int place = 0;
    while (zarr->order[place] != axis)
        place++;
    return place - (zarr->is_merged && place > 0);
}

static corelane_status choose_stored(struct reader *reader, struct zarr_reader *zarr,
                                     corelane_error *err) {
    const struct zarr_array *array = &zarr->store.array;
    TRY(reader_set_stored(reader, array->dtype, array->ndim, array->shape, err));
    zarr->is_merged = find_channel_axes(&zarr->store, zarr->order) == 2;
    for (int i = 0, count = zarr->is_merged ? 2 : 0; i < array->ndim; i++)
        if (!zarr->is_merged || is_spatial(&zarr->store.geometry, array->encoding.order[i]))
            zarr->order[count++] = array->encoding.order[i];
    int64_t shape[CORELANE_MAX_DIMS] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (int axis = 0; axis < array->ndim; axis++)
        shape[stored_axis(zarr, axis)] *= array->shape[axis];
    return reader_set_stored(reader, array->dtype, array->ndim - zarr->is_merged, shape, err);
}

static void choose_image_axes(struct reader *reader, const struct zarr_reader *zarr) {
    const struct zarr_geometry *geometry = &zarr->store.geometry;
    int channels[2];
    reader->has_channels = find_channel_axes(&zarr->store, channels) > 0;
    reader->axes.ndim = 1 + geometry->spatial_count;
    reader->axes.from[0] = reader->has_channels ? stored_axis(zarr, channels[0]) : AXIS_ADDED;
    for (int i = 0; i < geometry->spatial_count; i++)
        reader->axes.from[1 + i] = stored_axis(zarr, geometry->spatial[i]);
}

static corelane_status open_zarr(struct reader *reader, const struct file_head *head,
                                 corelane_error *err) {
    (void)head;
    struct zarr_reader *zarr = reader->state = calloc(1, sizeof *zarr);
    if (!zarr)
        return fail_memory(err);
    TRY(zarr_store_open(&zarr->store, reader->path, reader->options.warnings, err));
    TRY(choose_stored(reader, zarr, err));
    const struct zarr_geometry *geometry = &zarr->store.geometry;
    view_copy_marks(&reader->stored, &geometry->marks);
    reader->millimetres = geometry->millimetres;
    if (geometry->spatial_count > 0) {
        choose_image_axes(reader, zarr);
        return CORELANE_OK;
    }
    for (int axis = 0; axis < reader->stored.ndim; axis++)
        reader->axes.from[axis] = stored_axis(zarr, axis);
    /* With an affine it is a tensor that we wrote, whose channels are first already. */
    if (!geometry->marks.has_affine || reader->stored.ndim == 0)
        return reader_place_channels(reader, err);
    reader->has_channels = zarr->store.array.shape[0] != 1;
    return CORELANE_OK;
}

static void close_zarr(struct reader *reader) {
    free(reader->state);
}

/* ---- Reading ---- */

/* Channels of several times are a box of the array only if they are all the channels of each. */
static corelane_box grow_box(const struct zarr_reader *zarr, corelane_box box) {
    int64_t channels = zarr->is_merged ? zarr->store.array.shape[zarr->order[1]] : 1;
    if (zarr->is_merged && box.begin[0] / channels != (box.end[0] - 1) / channels) {
        box.begin[0] -= box.begin[0] % channels;
        box.end[0] = (int64_t)round_up((uint64_t)box.end[0], (uint64_t)channels);
    }
    return box;
}

static corelane_box box_in_array(const struct zarr_reader *zarr, const corelane_box *stored) {
    corelane_box box = {0};
    for (int axis = 0; axis < zarr->store.array.ndim; axis++) {
        box.begin[axis] = stored->begin[stored_axis(zarr, axis)];
        box.end[axis] = stored->end[stored_axis(zarr, axis)];
    }
    if (zarr->is_merged) {
        int64_t channels = zarr->store.array.shape[zarr->order[1]];
        box.begin[zarr->order[0]] = stored->begin[0] / channels;
        box.end[zarr->order[0]] = (stored->end[0] - 1) / channels + 1;
        box.begin[zarr->order[1]] = stored->begin[0] % channels;
        box.end[zarr->order[1]] = (stored->end[0] - 1) % channels + 1;
    }
    return box;
}

static struct read_plan plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    const struct zarr_reader *zarr = reader->state;
    corelane_box grown = grow_box(zarr, *box), in_array = box_in_array(zarr, &grown);
    struct read_plan plan = zarr_chunks_plan(&zarr->store.array, &in_array, thread_count);
    plan.box = grown;
    return plan;
}

/* The chunks of a store that is being replaced go missing, and would read as the fill value. */
static corelane_status read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    const struct zarr_reader *zarr = reader->state;
    const struct zarr_store *store = &zarr->store;
    corelane_box in_array = box_in_array(zarr, box);
    corelane_status status = zarr_chunks_read(&store->array, store->folder, &in_array, zarr->order,
                                              memory, scratch, threads, err);
    TRY(zarr_node_check_unchanged(&store->node, store->folder, err));
    return status;
}

FORMAT_MODULE(.open = open_zarr, .plan_read = plan_read, .read_box = read_box, .close = close_zarr,
              .writer = &zarr_writer);
