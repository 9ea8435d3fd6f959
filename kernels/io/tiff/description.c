#include "kernels/io/tiff/description.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/io/placement.h"

/* A TIFF's resolution has the precision of float32. */
#define SPACING_TOLERANCE 1e-5

int64_t description_planes(const struct description *description) {
    int64_t planes = 1;
    for (int axis = 0; axis < STACK_AXES; axis++)
        planes *= min_i64(description->lengths[axis], TIFF_MAX_PAGES + 1);
    return planes;
}

double description_unit(struct description *description, const char *name) {
    double millimetres = unit_millimetres(name);
    if (millimetres == 0 && *name && strncmp(name, "pixel", 5) != 0)
        snprintf(description->unknown_unit, sizeof description->unknown_unit, "%s", name);
    return millimetres;
}

/* ---- ImageJ: lines of key=value ---- */

struct value_text {
    char text[32];
};

static struct value_text find_value(const char *text, const char *key) {
    struct value_text value = {""};
    char start[16];
    int length = snprintf(start, sizeof start, "\n%s=", key);
    if (!(text = strstr(text, start)))
        return value;
    text += length + strspn(text + length, " ");
    snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(text, "\r\n"), text);
    return value;
}

/* Leaves `*number` as it is if the key is missing. */
static corelane_status read_number(const char *text, const char *key, bool is_count, double *number,
                                   corelane_error *err) {
    struct value_text value = find_value(text, key);
    if (!*value.text)
        return CORELANE_OK;
    char *end;
    *number = strtod(value.text, &end);
    bool is_sound = is_count ? *number >= 1 && *number <= INT32_MAX && *number == floor(*number)
                             : isfinite(*number);
    if (*end || !is_sound)
        return fail(err, CORELANE_FORMAT, "the ImageJ description has %s=%s", key, value.text);
    return CORELANE_OK;
}

static corelane_status read_imagej_sizes(const char *text, const struct page_facts *pages,
                                         struct description *description, corelane_error *err) {
    double *spacing = description->spacing;
    struct value_text unit = find_value(text, "unit");
    TRY(read_number(text, "spacing", false, &spacing[2], err));
    spacing[2] = fabs(spacing[2]);
    /* With no unit, the resolution is for a printer, unless a spacing shows that it was set. */
    if (!*unit.text && spacing[2] == 0)
        return CORELANE_OK;
    description->millimetres = description_unit(description, unit.text);
    for (int i = 0; i < 2; i++)
        spacing[i] = pages->resolution[i] > 0 ? 1 / pages->resolution[i] : 1;
    spacing[2] = spacing[2] > 0 ? spacing[2] : 1; /* which ImageJ leaves out */
    for (int i = 1; i < 3; i++) {
        struct value_text own = find_value(text, i == 1 ? "yunit" : "zunit");
        if (!*own.text || strcmp(own.text, unit.text) == 0)
            continue;
        if (unit_millimetres(own.text) == 0 || description->millimetres == 0)
            return fail(err, CORELANE_FORMAT, "the ImageJ description has axes in '%s' and in '%s'",
                        unit.text, own.text);
        spacing[i] *= unit_millimetres(own.text) / description->millimetres;
    }
    return CORELANE_OK;
}

/* ImageJ itself always has "czt", fastest first, but other writers state theirs. */
static corelane_status read_imagej_order(const char *text, struct description *description,
                                         corelane_error *err) {
    struct value_text value = find_value(text, "order");
    const char *order = *value.text ? value.text : "czt";
    order += strncasecmp(order, "xy", 2) == 0 ? 2 : 0;
    for (enum stack_axis axis = 0; axis < STACK_AXES; axis++) {
        const char *letter = strchr(order, "zct"[axis]) ?: strchr(order, "ZCT"[axis]);
        if (!letter || strlen(order) != STACK_AXES)
            return fail(err, CORELANE_FORMAT, "the ImageJ description has order=%s", value.text);
        description->order[letter - order] = axis;
    }
    return CORELANE_OK;
}

static corelane_status read_imagej(const char *text, const struct page_facts *pages,
                                   struct description *description, corelane_error *err) {
    double images = 0, channels = 1, slices = 0, frames = 1;
    TRY(read_number(text, "images", true, &images, err));
    TRY(read_number(text, "channels", true, &channels, err));
    TRY(read_number(text, "slices", true, &slices, err));
    TRY(read_number(text, "frames", true, &frames, err));
    double planes = images > 0 ? images : (double)pages->count;
    slices = slices > 0 ? slices : fmax(floor(planes / channels / frames), 1);
    /* Some writers count a page's own samples as the channels. */
    if (channels == (double)pages->samples && slices * frames == planes)
        channels = 1;
    if (images > 0 && channels * slices * frames != images)
        return fail(
            err, CORELANE_FORMAT,
            "the ImageJ description has %g images, but %g channels, %g slices and %g frames",
            images, channels, slices, frames);
    *description = (struct description){
        DESCRIBED_BY_IMAGEJ,
        {(int64_t)slices, (int64_t)channels, (int64_t)frames},
    };
    TRY(read_imagej_order(text, description, err));
    return read_imagej_sizes(text, pages, description, err);
}

/* ---- tifffile: JSON with an array's shape, and perhaps a letter for each axis ---- */

/* tifffile cuts an array into pages by its shape alone. So the last axis of "XYZ" becomes the
 * columns, and the 3 slices of "ZYX" become the colours of one page. Axes from `first_in_page` on
 * are a page's. */
static bool pages_follow_letters(const json_t *shape, const char *letters, size_t first_in_page,
                                 const struct page_facts *pages) {
    int others = 0;
    for (size_t i = 0; letters[i]; i++) {
        json_int_t length = json_integer_value(json_array_get(shape, i));
        bool is_row = letters[i] == 'Y', is_column = letters[i] == 'X';
        if (length <= 1)
            continue;
        if (i < first_in_page ? is_row || is_column
            : is_row          ? length != pages->height
            : is_column ? length != pages->width || (pages->height > 1 && strchr(letters + i, 'Y'))
                        : letters[i] == 'Z' || length != pages->samples || others++ > 0)
            return false;
    }
    return true;
}

static corelane_status read_shape(const json_t *root, const struct page_facts *pages,
                                  struct description *description, corelane_error *err) {
    const json_t *shape = json_object_get(root, "shape");
    const char *letters = json_string_value(json_object_get(root, "axes"));
    size_t count = json_array_size(shape);
    letters = letters && strlen(letters) == count ? letters : NULL;
    double in_page = 1, planes = 1, page = (double)pages->width * (double)pages->height;
    while (count > 0 && in_page < page * (double)pages->samples)
        in_page *= json_number_value(json_array_get(shape, --count));
    struct description found = {DESCRIBED_BY_SHAPE, {1, 1, 1}};
    bool follows_letters = !letters || pages_follow_letters(shape, letters, count, pages);
    int placed = 0;
    bool is_ambiguous = false;
    while (count-- > 0) {
        int64_t length = json_integer_value(json_array_get(shape, count));
        int letter = letters ? letters[count] : 'Z';
        enum stack_axis axis = letter == 'C' || letter == 'S' ? STACK_C
                               : letter == 'T'                ? STACK_T
                                                              : STACK_Z;
        planes *= (double)max_i64(length, 0);
        is_ambiguous |= length > 1 && found.lengths[axis] > 1;
        if (length > 1 && found.lengths[axis] == 1)
            found.lengths[found.order[placed++] = axis] = length;
    }
    if (in_page != page * (double)pages->samples)
        return CORELANE_OK; /* it is stale */
    bool has_all =
        planes == (double)pages->count || json_is_true(json_object_get(root, "truncated"));
    if (!has_all && planes > (double)pages->count)
        return CORELANE_OK;
    if (!follows_letters)
        return fail(err, CORELANE_FORMAT,
                    "its description has the axes %s, but its pages are not Y by X; give tifffile "
                    "an array that ends in YX, and photometric='minisblack'",
                    excerpt(letters).text);
    /* It describes only the first of several arrays. If that is all slices, so are the rest. */
    if (!has_all && (is_ambiguous || found.lengths[STACK_C] > 1 || found.lengths[STACK_T] > 1))
        return fail(err, CORELANE_FORMAT,
                    "it holds several arrays with channels or frames, which is not supported; "
                    "save them as one, or each in a file");
    if (!has_all)
        return CORELANE_OK;
    if (is_ambiguous)
        return fail(err, CORELANE_FORMAT,
                    "its pages make several axes, and its description does not say which are "
                    "slices; give tifffile the axes, as in metadata={'axes': 'ZCYX'}");
    for (enum stack_axis axis = 0; axis < STACK_AXES; axis++)
        if (found.lengths[axis] == 1)
            found.order[placed++] = axis;
    *description = found;
    return CORELANE_OK;
}

corelane_status tiff_read_description(const char *text, const struct page_facts *pages,
                                      struct description *description, corelane_error *err) {
    if (strstr(text, "<OME") || (*text == '<' && strstr(text, ":OME ")))
        return tiff_read_ome(strchr(text, '<'), pages, description, err);
    if (strncmp(text, "ImageJ=", 7) == 0 || strncmp(text, "SCIFIO=", 7) == 0)
        return read_imagej(text, pages, description, err);
    json_t *root = *text == '{' ? json_loads(text, 0, NULL) : NULL;
    corelane_status status = root ? read_shape(root, pages, description, err) : CORELANE_OK;
    json_decref(root);
    return status;
}

/* ---- The affine ---- */

static bool read_own_affine(const char *text, const double spacing[3], double affine[4][4]) {
    struct placement placement = {WORLD_RAS, 3};
    if (!(text = strstr(text, KEY_AFFINE)))
        return false;
    text += strlen(KEY_AFFINE);
    for (int i = 0; i < 12; i++) {
        char *end;
        (i % 4 < 3 ? placement.steps[i % 4] : placement.origin)[i / 4] = strtod(text, &end);
        if (end == text)
            return false;
        text = end;
    }
    for (int axis = 0; axis < 3; axis++)
        if (fabs(placement_step_length(&placement, axis) / spacing[axis] - 1) > SPACING_TOLERANCE)
            return false;
    corelane_view view;
    if (placement_to_view(&placement, &view, NULL) != CORELANE_OK)
        return false;
    memcpy(affine, view.affine, sizeof view.affine);
    return true;
}

bool tiff_find_affine(const char *text, const struct description *description,
                      double affine[4][4]) {
    double spacing[3];
    bool has_any = false;
    for (int axis = 0; axis < 3; axis++) {
        has_any |= description->spacing[axis] > 0;
        spacing[axis] = description->spacing[axis] > 0 ? description->spacing[axis] : 1;
    }
    if (has_any && !read_own_affine(text, spacing, affine))
        for (int i = 0; i < 16; i++)
            affine[i / 4][i % 4] = i == 15 ? 1 : i % 5 == 0 ? spacing[i / 4] : 0;
    return has_any;
}
