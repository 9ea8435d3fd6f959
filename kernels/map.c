/* Building a corelane_map. */
#include <string.h>

#include "kernels/box.h"

void corelane_map_init(corelane_map *map, size_t size, const corelane_step *step) {
    const corelane_view *in = step->inputs[0];
    memset(map, 0, size);
    map->size = size;
    map->dtype = in->dtype;
    map->ndim = in->ndim;
    for (int axis = 0; axis < in->ndim; axis++) {
        map->shape[axis] = map->window.end[axis] = in->shape[axis];
        map->matrix[axis][axis] = 1;
    }
}

void corelane_map_crop(corelane_map *map, int axis, int64_t start, int64_t length) {
    CHECK(axis >= 0 && axis < map->ndim);
    for (int i = 0; i < CORELANE_MAX_DIMS; i++)
        map->offset[i] += map->matrix[i][axis] * (double)start;
    map->shape[axis] = length;
}

void corelane_map_flip(corelane_map *map, int axis) {
    corelane_map_crop(map, axis, max_i64(map->shape[axis] - 1, 0), map->shape[axis]);
    for (int i = 0; i < CORELANE_MAX_DIMS; i++)
        map->matrix[i][axis] = -map->matrix[i][axis];
}

void corelane_map_swap(corelane_map *map, int first, int second) {
    CHECK(first >= 0 && first < map->ndim && second >= 0 && second < map->ndim);
    int64_t length = map->shape[first];
    map->shape[first] = map->shape[second];
    map->shape[second] = length;
    for (int i = 0; i < CORELANE_MAX_DIMS; i++) {
        double entry = map->matrix[i][first];
        map->matrix[i][first] = map->matrix[i][second];
        map->matrix[i][second] = entry;
    }
}

void corelane_map_add_axis(corelane_map *map, int axis) {
    CHECK(axis >= 0 && axis <= map->ndim && map->ndim < CORELANE_MAX_DIMS);
    int last = map->ndim++;
    map->shape[last] = 1;
    for (int i = 0; i < CORELANE_MAX_DIMS; i++)
        map->matrix[i][last] = 0;
    for (; last > axis; last--)
        corelane_map_swap(map, last - 1, last);
}

void corelane_map_stretch(corelane_map *map, int axis, int64_t stretched, int64_t shift,
                          int64_t length) {
    CHECK(axis >= 1 && axis < map->ndim && stretched > 0);
    double n = (double)box_length(&map->window, axis), m = (double)stretched;
    double step = map->align_corners && m > 1 && n > 1 ? (n - 1) / (m - 1) : n / m;
    double first = map->align_corners && n > 1 ? 0 : (step - 1) / 2;
    map->matrix[axis][axis] = step;
    map->offset[axis] = (double)map->window.begin[axis] + first + (double)shift * step;
    map->shape[axis] = length;
    map->stretched[axis] = stretched;
    map->shifts[axis] = shift;
}
