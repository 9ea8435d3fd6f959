#include "kernels/io/tiff/description.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/placement.h"
#include "kernels/io/units.h"

/* A TIFF's resolution has the precision of float32. */
#define SPACING_TOLERANCE 1e-5

int64_t description_planes(const struct tiff_description *description) {
    int64_t planes = 1;
    for (int axis = 0; axis < STACK_AXES; axis++)
        planes *= min_i64(description->lengths[axis], TIFF_MAX_PAGES + 1);
    return planes;
}

double description_unit(struct tiff_description *description, const char *name) {
    double millimetres = unit_millimetres(name);
    if (millimetres == 0 && *name && strncmp(name, "pixel", 5) != 0)
        snprintf(description->unknown_unit, sizeof description->unknown_unit, "%s", name);
    return millimetres;
}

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

bool description_find_affine(const char *text, const struct tiff_description *description,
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
