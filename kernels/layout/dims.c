#include "kernels/layout/dims.h"

#include <string.h>

corelane_status dims_read(const corelane_view *view, int64_t dim, const char *name, int *axis,
                          corelane_error *err) {
    if (dim < -view->ndim || dim >= view->ndim)
        return fail(err, CORELANE_INVALID, "%s has the axis %" PRId64 ", but the shape is %s", name,
                    dim, shape_text(view->ndim, view->shape).text);
    *axis = (int)(dim < 0 ? dim + view->ndim : dim);
    return CORELANE_OK;
}

void dims_drop(corelane_map *map, int axis) {
    for (; axis + 1 < map->ndim; axis++)
        corelane_map_swap(map, axis, axis + 1);
    map->shape[--map->ndim] = 0;
    for (int i = 0; i < CORELANE_MAX_DIMS; i++)
        map->matrix[i][map->ndim] = 0;
}

void dims_keep_affine(corelane_map *map, const corelane_view *in) {
    map->has_affine = in->has_affine;
    memcpy(map->affine, in->affine, sizeof map->affine);
}
