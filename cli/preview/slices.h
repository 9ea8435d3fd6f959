/* Draws the middle slices of a tensor, with its label on top. */
#pragma once

#include <corelane.h>

#include "canvas.h"

#define PANEL_PIXELS 300
#define PANEL_GAP_PIXELS 12

/* `image` or `label` may be NULL. Both have channels, 2 or 3 spatial axes, and one shape. */
struct scene {
    const corelane_view *image, *label;
    int64_t channel; /* of the image; -1 shows a picture in colour, and else the first */
};

/* What lies under the pixels of a scene's panels. The owner frees `spots`. */
struct slices {
    int panel_count; /* 3 for a volume, and 1 for a picture */
    struct spot *spots;
};

struct slices slices_take(const struct scene *scene);

/* The values to show as black and as white, for `count` scenes together. */
void slices_find_window(const struct slices *slices, size_t count, double window[2]);

/* Draws the panels from left to right, or else from top to bottom. */
void slices_draw(const struct slices *slices, const double window[2], struct canvas *canvas,
                 int left, int top, bool goes_down);
