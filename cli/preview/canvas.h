/* A colour picture to draw on, with a small font. */
#pragma once

#include <stdint.h>

#define CANVAS_LINE_PIXELS 14   /* the height of text */
#define CANVAS_LETTER_PIXELS 12 /* from one letter to the next */

struct colour {
    uint8_t channels[3];
};

struct canvas {
    int width, height;
    uint8_t *pixels; /* (3, height, width); the owner frees it */
};

struct canvas canvas_make(int width, int height, struct colour background);

/* Both leave out whatever falls outside. Text is drawn in capitals, from its top left corner. */
void canvas_set(struct canvas *canvas, int x, int y, struct colour colour);
void canvas_write(struct canvas *canvas, int x, int y, const char *text, struct colour colour);
