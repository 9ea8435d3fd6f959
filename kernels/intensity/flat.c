#include "kernels/intensity/flat.h"

#include "kernels/pointwise/rows.h"

#define LONG_RUN_LENGTH 128

enum { PORT_PACKED, PORT_VIEW };

void flat_init(struct flat *flat, const corelane_view *view, const corelane_view *model) {
    corelane_view packed = *view;
    view_set_strides_like(&packed, model);
    walk_init(&flat->walk, &packed);
    walk_add_port(&flat->walk, view->strides);
    walk_simplify(&flat->walk);
    flat->data = view->data;
    flat->dtype = view->dtype;
    flat->count = corelane_view_count(view);
}

void flat_of_work(struct flat *flat, const corelane_work *work) {
    corelane_view first = channel_view(work->inputs[0], 0);
    corelane_view model = channel_view(work->outputs[0], 0);
    flat_init(flat, &first, &model);
}

void *flat_output(const corelane_work *work, int64_t channel, int64_t place) {
    const corelane_view *out = work->outputs[0];
    return (char *)out->data + (channel - work->box->begin[0]) * out->strides[0] +
           place * (int64_t)corelane_dtype_size(out->dtype);
}

int64_t flat_block_count(const struct flat *flat) {
    return (flat->count + BLOCK_LENGTH - 1) / BLOCK_LENGTH;
}

int64_t flat_block_length(const struct flat *flat, int64_t block) {
    return min_i64(BLOCK_LENGTH, flat->count - block * BLOCK_LENGTH);
}

/* The largest tile that starts at element `first` and holds at most `count`. */
static struct plane next_tile(const struct flat *flat, int64_t first, int64_t count,
                              struct tile *tile) {
    const struct walk_axis *axes = flat->walk.axes;
    int last = flat->walk.ndim - 1;
    int64_t index[CORELANE_MAX_DIMS] = {0}, offset = 0;
    for (int axis = last; axis >= 0; axis--) {
        index[axis] = first % axes[axis].length;
        first /= axes[axis].length;
        offset += index[axis] * axes[axis].steps[PORT_VIEW];
    }
    *tile = (struct tile){1, min_i64(count, axes[last].length - index[last])};
    if (tile->columns == axes[last].length)
        tile->rows = min_i64(count / tile->columns, axes[last - 1].length - index[last - 1]);
    return (struct plane){(char *)flat->data + offset, axes[last - 1].steps[PORT_VIEW],
                          axes[last].steps[PORT_VIEW]};
}

static const void *gather(const struct flat *flat, int64_t block, char *room) {
    int size = (int)corelane_dtype_size(flat->dtype);
    int64_t count = flat_block_length(flat, block);
    for (int64_t done = 0; done < count;) {
        struct tile tile;
        struct plane from = next_tile(flat, block * BLOCK_LENGTH + done, count - done, &tile);
        if (tile.columns == count && from.column_step == size)
            return from.data;
        from.ahead = tile.rows * from.row_step;
        struct plane to = {room + done * size, tile.columns * size, size};
        copy_kernels_for(isa_current())->copy(from, to, tile, size);
        done += tile.rows * tile.columns;
    }
    return room;
}

const void *flat_read(const struct flat *flat, int64_t block, corelane_dtype dtype,
                      struct block_room *room) {
    if (dtype == flat->dtype)
        return gather(flat, block, room->bytes);
    struct block_room raw;
    cast_row(flat->dtype, gather(flat, block, raw.bytes), dtype, room->bytes,
             flat_block_length(flat, block));
    return room->bytes;
}

bool flat_has_runs(const struct flat *flat, corelane_dtype dtype) {
    const struct walk_axis *fastest = &flat->walk.axes[flat->walk.ndim - 1];
    return flat->dtype == dtype && fastest->length >= min_i64(LONG_RUN_LENGTH, flat->count) &&
           fastest->steps[PORT_VIEW] == (int64_t)corelane_dtype_size(dtype);
}

const char *flat_run(const struct flat *flat, int64_t first, int64_t *count) {
    struct tile tile;
    const char *data = next_tile(flat, first, *count, &tile).data;
    *count = tile.columns;
    return data;
}

corelane_view channel_view(const corelane_view *view, int64_t channel) {
    corelane_view part = *view;
    part.shape[0] = 1;
    if (view->data)
        part.data = (char *)view->data + channel * view->strides[0];
    return part;
}
