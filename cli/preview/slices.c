#include "slices.h"

#include <math.h>
#include <stdlib.h>

#include "describe.h"
#include "text.h"

enum { PANEL_AREA = PANEL_PIXELS * PANEL_PIXELS, MAX_PANELS = 3 };

/* What lies under one pixel. */
struct spot {
    float values[3];
    int64_t label;
    bool is_inside;
};

static double read_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? NAN
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static double read_value(const corelane_view *view, int64_t channel, const int64_t index[3]) {
    int64_t offset = channel * view->strides[0];
    for (int axis = 0; axis < 3 && axis + 1 < view->ndim; axis++)
        offset += index[axis] * view->strides[axis + 1];
    const void *at = (const char *)view->data + offset;
    switch (view->dtype) {
    case CORELANE_BOOL:
    case CORELANE_UINT8:
        return *(const uint8_t *)at;
    case CORELANE_INT8:
        return *(const int8_t *)at;
    case CORELANE_INT16:
        return *(const int16_t *)at;
    case CORELANE_UINT16:
        return *(const uint16_t *)at;
    case CORELANE_INT32:
        return *(const int32_t *)at;
    case CORELANE_UINT32:
        return *(const uint32_t *)at;
    case CORELANE_INT64:
        return (double)*(const int64_t *)at;
    case CORELANE_UINT64:
        return (double)*(const uint64_t *)at;
    case CORELANE_FLOAT16:
        return read_half(*(const uint16_t *)at);
    case CORELANE_FLOAT32:
        return *(const float *)at;
    case CORELANE_FLOAT64:
        return *(const double *)at;
    }
    return NAN;
}

/* With several channels, the last that is set counts: regions nest from large to small. */
static int64_t read_label(const corelane_view *label, const int64_t index[3], bool has_background) {
    for (int64_t channel = label->shape[0] - 1; channel >= 0; channel--) {
        double value = fabs(read_value(label, channel, index));
        if (value >= 0.5 && value < 0x1p62)
            return label->shape[0] == 1 ? llround(value) : channel + !has_background;
    }
    return 0;
}

static const corelane_view *scene_grid(const struct scene *scene) {
    return scene->image ? scene->image : scene->label;
}

/* A volume's first axis runs right and its last one up, as stored, so that a change of orientation
 * shows. A picture's rows run down. All panels have one scale, in the affine's unit. */
static void sample_panel(const struct scene *scene, int panel, struct spot *spots) {
    static const int volume_axes[3][2] = {{0, 1}, {0, 2}, {1, 2}}, picture_axes[2] = {1, 0};
    const corelane_view *grid = scene_grid(scene), *image = scene->image;
    const int64_t *shape = grid->shape + 1, corner[3] = {0};
    struct geometry geometry = describe_geometry(grid);
    /* A picture with a pixel size has its rows along Y and its columns along X. */
    bool is_picture = grid->ndim == 3 &&
                      (!grid->has_affine || (grid->affine[0][0] == 0 && grid->affine[1][0] > 0 &&
                                             grid->affine[0][1] > 0));
    bool is_colour =
        image && is_picture && scene->channel < 0 && (image->shape[0] == 3 || image->shape[0] == 4);
    bool has_background = scene->label && read_value(scene->label, 0, corner) != 0; /* one-hot */
    const int *axes = is_picture ? picture_axes : volume_axes[panel];
    double extent = 0;
    int64_t index[3] = {0};
    for (int axis = 0; axis < grid->ndim - 1; axis++) {
        if (!(geometry.spacing[axis] > 0 && isfinite(geometry.spacing[axis])))
            geometry.spacing[axis] = 1;
        extent = fmax(extent, (double)shape[axis] * geometry.spacing[axis]);
        index[axis] = shape[axis] / 2;
    }
    for (int pixel = 0; pixel < PANEL_AREA; pixel++) {
        int row = pixel / PANEL_PIXELS,
            place[2] = {pixel % PANEL_PIXELS, is_picture ? row : PANEL_PIXELS - 1 - row};
        struct spot *spot = &spots[pixel];
        spot->is_inside = true;
        for (int i = 0; i < 2; i++) {
            double length = (double)shape[axes[i]];
            double position =
                ((place[i] + 0.5) / PANEL_PIXELS - 0.5) * extent / geometry.spacing[axes[i]] +
                length / 2;
            spot->is_inside &= position >= 0 && position < length;
            index[axes[i]] = spot->is_inside ? (int64_t)position : 0;
        }
        for (int c = 0; c < 3 && image && spot->is_inside; c++)
            spot->values[c] = (float)read_value(image,
                                                is_colour            ? c
                                                : scene->channel < 0 ? 0
                                                                     : scene->channel,
                                                index);
        if (scene->label && spot->is_inside)
            spot->label = read_label(scene->label, index, has_background);
    }
}

struct slices slices_take(const struct scene *scene) {
    struct slices slices = {scene_grid(scene)->ndim == 4 ? MAX_PANELS : 1};
    slices.spots = allocate((size_t)slices.panel_count * PANEL_AREA, sizeof *slices.spots);
    for (int panel = 0; panel < slices.panel_count; panel++)
        sample_panel(scene, panel, slices.spots + (size_t)panel * PANEL_AREA);
    return slices;
}

static int compare_floats(const void *one, const void *other) {
    float first = *(const float *)one, second = *(const float *)other;
    return (first > second) - (first < second);
}

/* The outer half percent is left out, or one metal implant would turn the rest black. The scenes
 * take turns at giving a pixel, so that many take no longer than one. */
void slices_find_window(const struct slices *slices, size_t scene_count, double window[2]) {
    float *values = allocate((size_t)3 * MAX_PANELS * (PANEL_AREA + scene_count), sizeof *values);
    size_t count = 0;
    for (size_t scene = 0; scene < scene_count; scene++) {
        const struct spot *spots = slices[scene].spots;
        for (size_t i = scene; i < (size_t)slices[scene].panel_count * PANEL_AREA; i += scene_count)
            for (int c = 0; c < 3; c++)
                if (spots[i].is_inside && isfinite(spots[i].values[c]))
                    values[count++] = spots[i].values[c];
    }
    qsort(values, count, sizeof *values, compare_floats);
    size_t last = count ? count - 1 : 0, cut = count / 200;
    cut = values[cut] == values[last - cut] ? 0 : cut;
    window[0] = values[cut];
    window[1] = values[last - cut];
    free(values);
}

static bool is_label_edge(const struct spot *spot, int x, int y) {
    return (x > 0 && spot[-1].label != spot->label) ||
           (x < PANEL_PIXELS - 1 && spot[1].label != spot->label) ||
           (y > 0 && spot[-PANEL_PIXELS].label != spot->label) ||
           (y < PANEL_PIXELS - 1 && spot[PANEL_PIXELS].label != spot->label);
}

static struct colour shade(const struct spot *spot, bool is_edge, const double window[2]) {
    /* Steps of the golden ratio round the colour wheel keep neighbouring labels apart. */
    double hue = fmod((double)((spot->label - 1) % 1000) * 0.618034, 1), cover = !spot->label ? 0
                                                                                 : is_edge    ? 1
                                                                                              : 0.3;
    struct colour colour;
    for (int c = 0; c < 3; c++) {
        double grey = fmin(fmax((spot->values[c] - window[0]) / (window[1] - window[0]), 0), 1);
        double tint = 0.55 + 0.45 * cos(2 * M_PI * (hue - c / 3.0));
        colour.channels[c] = (uint8_t)lround(255 * (grey + cover * (tint - grey)));
    }
    return colour;
}

void slices_draw(const struct slices *slices, const double window[2], struct canvas *canvas,
                 int left, int top, bool goes_down) {
    for (int i = 0; i < slices->panel_count * PANEL_AREA; i++) {
        const struct spot *spot = &slices->spots[i];
        int x = i % PANEL_PIXELS, y = i % PANEL_AREA / PANEL_PIXELS;
        int shift = i / PANEL_AREA * (PANEL_PIXELS + PANEL_GAP_PIXELS);
        if (spot->is_inside)
            canvas_set(canvas, left + x + (goes_down ? 0 : shift),
                       top + y + (goes_down ? shift : 0),
                       shade(spot, is_label_edge(spot, x, y), window));
    }
}
