#include "kernels/io/zarr/geometry.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "kernels/io/units.h"
#include "kernels/io/vector.h"

#define OWN_ATTRIBUTE "corelane"
#define RELATIVE_TOLERANCE 1e-9

static bool is_near(double one, double other) {
    return fabs(one - other) <= RELATIVE_TOLERANCE * fabs(other);
}

/* Whether the value is a list of that many numbers. */
static bool parse_numbers(const json_t *list, int count, double *numbers) {
    bool is_valid = json_array_size(list) == (size_t)count;
    for (int i = 0; is_valid && i < count; i++) {
        is_valid = json_is_number(json_array_get(list, (size_t)i));
        numbers[i] = json_number_value(json_array_get(list, (size_t)i));
    }
    return is_valid;
}

/* ---- Our own attribute ---- */

corelane_status zarr_geometry_parse_own(const json_t *attributes, struct zarr_geometry *geometry,
                                        corelane_error *err) {
    const json_t *own = json_object_get(attributes, OWN_ATTRIBUTE);
    const json_t *rows = json_object_get(own, "affine");
    if (!rows)
        return CORELANE_OK;
    corelane_view *marks = &geometry->marks;
    for (size_t row = 0; row < 4; row++)
        if (json_array_size(rows) != 4 ||
            !parse_numbers(json_array_get(rows, row), 4, marks->affine[row]))
            return refuse(err,
                          "the attribute " OWN_ATTRIBUTE ".affine must be 4 rows of 4 numbers");
    json_int_t space = json_integer_value(json_object_get(own, "space"));
    marks->has_affine = true;
    marks->space = space > 0 && space <= INT16_MAX ? (int32_t)space : 0;
    geometry->millimetres = fmax(json_number_value(json_object_get(own, "millimetres")), 0);
    return CORELANE_OK;
}

/* ---- Reading OME-Zarr ---- */

const json_t *zarr_ome_member(const json_t *attributes, const char *name) {
    return json_object_get(json_object_get(attributes, "ome") ?: attributes, name);
}

const json_t *zarr_find_multiscale(const json_t *attributes, size_t *count) {
    const json_t *list = zarr_ome_member(attributes, "multiscales");
    *count = json_array_size(list);
    return json_array_get(list, 0);
}

/* Before 0.3 there is no list, and in 0.3 it has only names. */
static const char *axis_name(const json_t *axes, int ndim, int axis) {
    static const char *const implied[] = {"t", "c", "z", "y", "x"};
    const json_t *entry = json_array_get(axes, (size_t)axis);
    return !axes ? implied[(int)COUNT_OF(implied) - ndim + axis]
                 : zarr_text(json_is_object(entry) ? json_object_get(entry, "name") : entry);
}

static corelane_status parse_axes(const json_t *axes, int ndim, struct zarr_geometry *geometry,
                                  corelane_error *err) {
    if (ndim > 5 || (axes && json_array_size(axes) != (size_t)ndim))
        return refuse(err, "the array has %d axes, but OME-Zarr's metadata describes %zu", ndim,
                      axes ? json_array_size(axes) : 5);
    *geometry = (struct zarr_geometry){.spatial = {-1, -1, -1}, .channels = -1};
    for (int axis = 0; axis < ndim; axis++) {
        const char *name = axis_name(axes, ndim, axis);
        const char *type = zarr_text(json_object_get(json_array_get(axes, (size_t)axis), "type"));
        int place = strlen(name) == 1 ? (name[0] | 0x20) - 'x' : -1;
        bool is_spatial = place >= 0 && place < 3;
        if (is_spatial ? geometry->spatial[place] >= 0 : strcmp(type, "space") == 0)
            return refuse(err, "the spatial axis '%s' is not x, y or z, each named once",
                          excerpt(name).text);
        if (is_spatial) {
            geometry->spatial[place] = axis;
            geometry->spatial_count++;
        } else if (strcasecmp(name, "c") == 0 || strcmp(type, "channel") == 0) {
            geometry->channels = axis;
        }
    }
    if (geometry->spatial[0] < 0 || geometry->spatial[1] < 0 || ndim - geometry->spatial_count > 2)
        return refuse(err, "an OME-Zarr image needs the axes x and y, and has at most two that "
                           "are not spatial");
    return CORELANE_OK;
}

/* Index i on an axis lies at i * scale + offset. */
struct grid_map {
    double scales[CORELANE_MAX_DIMS], offsets[CORELANE_MAX_DIMS];
    bool is_stated;
};

static corelane_status add_transformations(const json_t *owner, int ndim, struct grid_map *map,
                                           corelane_error *err) {
    const json_t *list = json_object_get(owner, "coordinateTransformations");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *type = zarr_text(json_object_get(entry, "type"));
        bool is_scale = strcmp(type, "scale") == 0;
        double numbers[CORELANE_MAX_DIMS];
        if (strcmp(type, "identity") == 0)
            continue;
        if (!is_scale && strcmp(type, "translation") != 0)
            return refuse(err, "the coordinate transformation '%s' is not supported",
                          excerpt(type).text);
        if (!parse_numbers(json_object_get(entry, type), ndim, numbers))
            return refuse(err, "a %s must be a list of %d numbers", type, ndim);
        for (int axis = 0; axis < ndim; axis++) {
            map->scales[axis] *= is_scale ? numbers[axis] : 1;
            map->offsets[axis] =
                is_scale ? map->offsets[axis] * numbers[axis] : map->offsets[axis] + numbers[axis];
        }
        map->is_stated = true;
    }
    return CORELANE_OK;
}

/* The affine is in the first unit that X, Y or Z states. An axis with none is taken to have it. */
static corelane_status set_affine(const json_t *axes, const struct grid_map *map,
                                  struct zarr_geometry *geometry, corelane_error *err) {
    corelane_view *marks = &geometry->marks;
    marks->has_affine = true;
    for (int i = 0; i < 4; i++)
        marks->affine[i][i] = 1;
    const char *first_name = "";
    for (int i = 0; i < geometry->spatial_count; i++) {
        int axis = geometry->spatial[i];
        const char *name = zarr_text(json_object_get(json_array_get(axes, (size_t)axis), "unit"));
        double unit = unit_millimetres(name);
        if (*name && *first_name && strcmp(name, first_name) != 0 &&
            (unit == 0 || geometry->millimetres == 0))
            return refuse(err, "the image has axes in '%s' and in '%s'", excerpt(first_name).text,
                          excerpt(name).text);
        first_name = *first_name ? first_name : name;
        geometry->millimetres = geometry->millimetres > 0 ? geometry->millimetres : unit;
        double factor = unit > 0 ? unit / geometry->millimetres : 1;
        marks->affine[i][i] = map->scales[axis] * factor;
        marks->affine[i][3] = map->offsets[axis] * factor;
        if (!isnormal(marks->affine[i][i]) || !isfinite(marks->affine[i][3]))
            return refuse(err, "the axis %c has a scale of %g and a translation of %g", 'x' + i,
                          marks->affine[i][i], marks->affine[i][3]);
    }
    return CORELANE_OK;
}

/* Whether OME-Zarr's scale and translation can say all that the affine does. */
static bool is_upright(const corelane_view *view, int spatial_count) {
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < spatial_count; column++)
            if (row == column ? view->affine[row][column] <= 0 : view->affine[row][column] != 0)
                return false;
    return true;
}

/* Our affine is for the level that we wrote. Another tool may have added levels, or corrected the
 * scale or unit, so it is applied on top of how this level differs from what we wrote. */
static corelane_status apply_own(const json_t *attributes, struct zarr_geometry *geometry,
                                 corelane_error *err) {
    struct zarr_geometry own = {0};
    TRY(zarr_geometry_parse_own(attributes, &own, err));
    if (!own.marks.has_affine)
        return CORELANE_OK;
    bool has_units = own.millimetres > 0 && geometry->millimetres > 0;
    for (int i = 0; has_units && i < 12; i++)
        own.marks.affine[i / 4][i % 4] *= own.millimetres / geometry->millimetres;
    corelane_view written = own.marks;
    bool has_translation = is_upright(&written, geometry->spatial_count);
    for (int i = 0; i < geometry->spatial_count; i++) {
        double length = column_length(written.affine, i), scale = geometry->marks.affine[i][i];
        double shift = geometry->marks.affine[i][3] - (has_translation ? written.affine[i][3] : 0);
        if (!isnormal(length))
            return refuse(err, "the attribute " OWN_ATTRIBUTE ".affine has an axis of no length");
        for (int row = 0; row < 3; row++) {
            own.marks.affine[row][i] *= is_near(scale, length) ? 1 : scale / length;
            own.marks.affine[row][3] += written.affine[row][i] * shift / length;
        }
    }
    geometry->marks = own.marks;
    geometry->millimetres = geometry->millimetres > 0 ? geometry->millimetres : own.millimetres;
    return CORELANE_OK;
}

corelane_status zarr_geometry_parse_ome(const json_t *attributes, const json_t *multiscale,
                                        const json_t *dataset, int ndim,
                                        struct zarr_geometry *geometry, corelane_error *err) {
    if (json_object_get(multiscale, "coordinateSystems"))
        return refuse(err, "OME-Zarr's coordinate systems, from version 0.6, are not supported");
    const json_t *axes = json_object_get(multiscale, "axes");
    TRY(parse_axes(axes, ndim, geometry, err));
    struct grid_map map = {.scales = {1, 1, 1, 1, 1}};
    TRY(add_transformations(dataset, ndim, &map, err));
    TRY(add_transformations(multiscale, ndim, &map, err));
    if (!map.is_stated)
        return CORELANE_OK;
    TRY(set_affine(axes, &map, geometry, err));
    return apply_own(attributes, geometry, err);
}

/* ---- Writing ---- */

static json_t *list_numbers(const double *numbers, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_real(numbers[i] + 0.0));
    return list;
}

static json_t *describe_own(const corelane_view *view, double millimetres) {
    json_t *own = json_pack("{s[oooo] si}", "affine", list_numbers(view->affine[0], 4),
                            list_numbers(view->affine[1], 4), list_numbers(view->affine[2], 4),
                            list_numbers((const double[]){0, 0, 0, 1}, 4), "space", view->space);
    if (millimetres > 0)
        json_object_set_new(own, "millimetres", json_real(millimetres));
    return own;
}

json_t *zarr_geometry_name_axes(int ndim) {
    return ndim == 3 ? json_pack("[sss]", "c", "y", "x") : json_pack("[ssss]", "c", "z", "y", "x");
}

static json_t *describe_ome(const corelane_view *view, double millimetres) {
    const char *unit = view->has_affine ? unit_full_name(millimetres) : NULL;
    json_t *axes = json_pack("[{ss ss}]", "name", "c", "type", "channel");
    double scales[4] = {1}, offsets[4] = {0};
    bool has_translation = view->has_affine && is_upright(view, view->ndim - 1);
    for (int axis = 1; axis < view->ndim; axis++) {
        int i = view->ndim - 1 - axis;
        json_array_append_new(
            axes, json_pack("{ss# ss ss*}", "name", &"xyz"[i], 1, "type", "space", "unit", unit));
        scales[axis] = view->has_affine ? column_length(view->affine, i) : 1;
        offsets[axis] = view->affine[i][3];
    }
    json_t *steps =
        json_pack("[{ss so}]", "type", "scale", "scale", list_numbers(scales, view->ndim));
    if (has_translation)
        json_array_append_new(steps, json_pack("{ss so}", "type", "translation", "translation",
                                               list_numbers(offsets, view->ndim)));
    return json_pack("{ss s[{so s[{ss so}]}]}", "version", "0.5", "multiscales", "axes", axes,
                     "datasets", "path", "0", "coordinateTransformations", steps);
}

json_t *zarr_geometry_describe(const corelane_view *view, double millimetres, bool is_ome) {
    corelane_view ras = *view;
    for (int i = 0; view->space == SPACE_LPS && i < 8; i++)
        ras.affine[i / 4][i % 4] *= -1;
    ras.space = view->space > 0 ? view->space : 0;
    json_t *attributes = json_object();
    if ((is_ome && json_object_set_new(attributes, "ome", describe_ome(&ras, millimetres)) != 0) ||
        (view->has_affine &&
         json_object_set_new(attributes, OWN_ATTRIBUTE, describe_own(&ras, millimetres)) != 0)) {
        json_decref(attributes);
        return NULL;
    }
    return attributes;
}
