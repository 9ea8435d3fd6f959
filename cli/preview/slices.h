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

/* 3 for a volume, and 1 for a picture. */
int scene_panel_count(const struct scene *scene);

/* Draws the panels side by side, and gives the values shown as black and as white. */
void scene_draw(const struct scene *scene, struct canvas *canvas, int left, int top,
                double window[2]);
