#include "worker/index_map.h"

#include <stdlib.h>
#include <string.h>

struct index_map index_map_identity(int ndim) {
    return index_map_of_box(&(corelane_box){0}, ndim);
}

bool index_map_is_identity(const struct index_map *map) {
    for (int a = 0; a < map->ndim; a++)
        if (map->axes[a] != a || map->starts[a] != 0 || map->steps[a] != 1)
            return false;
    return true;
}

struct index_map index_map_of_box(const corelane_box *box, int ndim) {
    struct index_map map = {ndim};
    for (int a = 0; a < ndim; a++) {
        map.axes[a] = a;
        map.starts[a] = box->begin[a];
        map.steps[a] = 1;
    }
    return map;
}

struct index_map index_map_broadcast(const corelane_view *view, int ndim, const int64_t *shape) {
    struct index_map map = {view->ndim};
    for (int a = 0; a < view->ndim; a++) {
        map.axes[a] = a + ndim - view->ndim;
        map.steps[a] = view->shape[a] == shape[map.axes[a]];
    }
    return map;
}

void index_map_extend(struct index_map *map, const struct index_map *next) {
    struct index_map both = {next->ndim};
    for (int a = 0; a < next->ndim; a++) {
        int middle = next->axes[a];
        both.axes[a] = map->axes[middle];
        both.starts[a] = next->starts[a] + next->steps[a] * map->starts[middle];
        both.steps[a] = next->steps[a] * map->steps[middle];
    }
    *map = both;
}

void index_map_reach(const struct index_map *map, const int64_t *shape, corelane_box *box) {
    *box = (corelane_box){0};
    for (int a = 0; a < map->ndim; a++) {
        int64_t reach = map->steps[a] ? map->steps[a] * (shape[map->axes[a]] - 1) : 0;
        box->begin[a] = map->starts[a] + min_i64(reach, 0);
        box->end[a] = map->starts[a] + max_i64(reach, 0) + 1;
    }
}

void index_map_view(const struct index_map *map, const corelane_box *held, int ndim,
                    const int64_t *shape, corelane_view *view) {
    int64_t strides[CORELANE_MAX_DIMS] = {0}, offset = 0;
    for (int a = 0; a < map->ndim; a++) {
        offset += (map->starts[a] - held->begin[a]) * view->strides[a];
        strides[map->axes[a]] += map->steps[a] * view->strides[a];
    }
    view->ndim = ndim;
    for (int axis = 0; axis < CORELANE_MAX_DIMS; axis++)
        view->shape[axis] = axis < ndim ? shape[axis] : 0;
    memcpy(view->strides, strides, sizeof strides);
    if (corelane_view_count(view) > 0)
        view_advance(view, offset);
}

bool index_map_view_back(const struct index_map *map, const corelane_view *out, corelane_view *in) {
    in->data = out->data;
    in->dtype = out->dtype;
    in->ndim = map->ndim;
    unsigned followed = 0;
    for (int a = 0; a < map->ndim; a++) {
        int axis = map->axes[a];
        int64_t step = map->steps[a];
        in->shape[a] = step ? out->shape[axis] : 1;
        in->strides[a] = step ? out->strides[axis] * (step < 0 ? -1 : 1) : 0;
        if (in->shape[a] == 1)
            continue;
        if (llabs(step) != 1 || followed >> axis & 1)
            return false;
        followed |= 1U << axis;
        if (step < 0)
            view_advance(in, (in->shape[a] - 1) * out->strides[axis]);
    }
    return corelane_view_count(in) == corelane_view_count(out);
}
