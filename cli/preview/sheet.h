/* Lays out a sample and the draws of a pipeline on one canvas, with their captions. */
#pragma once

#include "slices.h"

struct shot {
    char *title;
    char *facts; /* its shape and type, and after a comma its spacing */
    bool has_image;
    struct slices slices;
};

/* `millimetres` is the unit of the scene, as in describe.h. */
struct shot shot_take(const struct scene *scene, const char *title, double millimetres);
void shot_free(struct shot *shot);

/* The first shot is the sample before the pipeline. One more goes under it. Several go beside it,
 * and share their black and white, so that a change of brightness shows. */
struct canvas sheet_draw(const struct shot *shots, int count);
