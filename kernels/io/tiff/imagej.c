#include "kernels/io/tiff/imagej.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/io/units.h"

struct imagej_value {
    char text[32];
};

static struct imagej_value find_value(const char *text, const char *key) {
    struct imagej_value value = {""};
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
    struct imagej_value value = find_value(text, key);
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

static corelane_status read_sizes(const char *text, const struct page_facts *pages,
                                  struct tiff_description *description, corelane_error *err) {
    double *spacing = description->spacing;
    struct imagej_value unit = find_value(text, "unit");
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
        struct imagej_value own = find_value(text, i == 1 ? "yunit" : "zunit");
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
static corelane_status read_order(const char *text, struct tiff_description *description,
                                  corelane_error *err) {
    struct imagej_value value = find_value(text, "order");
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

corelane_status imagej_read(const char *text, const struct page_facts *pages,
                            struct tiff_description *description, corelane_error *err) {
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
    *description = (struct tiff_description){
        DESCRIBED_BY_IMAGEJ,
        {(int64_t)slices, (int64_t)channels, (int64_t)frames},
    };
    TRY(read_order(text, description, err));
    return read_sizes(text, pages, description, err);
}
