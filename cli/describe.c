#include "describe.h"

#include <math.h>

#include "member.h"
#include "text.h"

double describe_millimetres(const corelane_job *plan, const char *key) {
    json_t *document = json_loads(corelane_job_plan(plan), 0, NULL);
    double millimetres = member_number(json_object_get(document, "millimetres"), key);
    json_decref(document);
    return millimetres;
}

struct figure figure_unit(double millimetres) {
    static const struct {
        double millimetres;
        struct figure name;
    } units[] = {{0, {"mm"}},  {1, {"mm"}},    {1e3, {"m"}},
                 {10, {"cm"}}, {1e-3, {"um"}}, {1e-6, {"nm"}}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].millimetres == millimetres)
            return units[i].name;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "units of %g mm", millimetres);
    return figure;
}

struct geometry describe_geometry(const corelane_view *view) {
    struct geometry geometry = {.spacing = {1, 1, 1}};
    if (!view->has_affine || view->ndim < 2)
        return geometry;
    geometry.axis_count = view->ndim > 3 ? 3 : view->ndim - 1;
    bool is_used[3] = {false};
    for (int axis = 0; axis < geometry.axis_count; axis++) {
        const double(*affine)[4] = view->affine;
        geometry.spacing[axis] = hypot(hypot(affine[0][axis], affine[1][axis]), affine[2][axis]);
        int world = !is_used[0] ? 0 : !is_used[1] ? 1 : 2;
        for (int row = world + 1; row < 3; row++)
            if (!is_used[row] && fabs(affine[row][axis]) > fabs(affine[world][axis]))
                world = row;
        is_used[world] = true;
        geometry.orientation[axis] = (affine[world][axis] < 0 ? "LPI" : "RAS")[world];
    }
    return geometry;
}

bool have_one_spatial_shape(const corelane_view *one, const corelane_view *other) {
    bool is_same = one->ndim == other->ndim;
    for (int axis = 1; is_same && axis < one->ndim; axis++)
        is_same = one->shape[axis] == other->shape[axis];
    return is_same;
}

char *describe_tensor(const struct description *tensor) {
    const corelane_view *view = &tensor->view;
    struct geometry geometry = describe_geometry(view);
    char *text = text_format("%s %s", figure_shape(view).text, corelane_dtype_name(view->dtype));
    for (int axis = 0; axis < geometry.axis_count; axis++)
        text_append(&text, "%s%.4g", axis ? " x " : ", ", geometry.spacing[axis]);
    if (geometry.axis_count)
        text_append(&text, " %s, %s", figure_unit(tensor->millimetres).text, geometry.orientation);
    return text;
}

static json_t *json_numbers(const double *values, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, isfinite(values[i]) ? json_real(values[i]) : json_null());
    return list;
}

json_t *describe_file(const char *path, const struct description *tensor) {
    const corelane_view *view = &tensor->view;
    json_t *shape = json_array();
    for (int axis = 0; axis < view->ndim; axis++)
        json_array_append_new(shape, json_integer(view->shape[axis]));
    json_t *file = json_pack("{so ss so}", "path", json_from_text(path), "dtype",
                             corelane_dtype_name(view->dtype), "shape", shape);
    struct geometry geometry = describe_geometry(view);
    if (geometry.axis_count) {
        json_t *affine = json_array();
        for (int row = 0; row < 4; row++)
            json_array_append_new(affine, json_numbers(view->affine[row], 4));
        json_object_set_new(file, "spacing", json_numbers(geometry.spacing, geometry.axis_count));
        json_object_set_new(file, "orientation", json_string(geometry.orientation));
        json_object_set_new(file, "affine", affine);
    }
    if (tensor->millimetres > 0)
        json_object_set_new(file, "millimetres", json_real(tensor->millimetres));
    return file;
}
