#include "sheet.h"

#include <stdlib.h>
#include <string.h>

#include "describe.h"
#include "text.h"

enum {
    LINE_STEP_PIXELS = CANVAS_LINE_PIXELS + 6,
    PANEL_STEP_PIXELS = PANEL_PIXELS + PANEL_GAP_PIXELS,
    ROW_CAPTION_PIXELS = LINE_STEP_PIXELS + CANVAS_LINE_PIXELS + PANEL_GAP_PIXELS,
    COLUMN_CAPTION_PIXELS = ROW_CAPTION_PIXELS + 2 * LINE_STEP_PIXELS,
    COLUMN_LETTERS = PANEL_PIXELS / CANVAS_LETTER_PIXELS,
    MAX_COLUMNS = 6,
};

static const struct colour BACKGROUND = {{30, 36, 48}}, BRIGHT = {{255, 255, 255}},
                           DIM = {{170, 180, 195}};

struct shot shot_take(const struct scene *scene, const char *title, double millimetres) {
    struct description grid = {*(scene->image ? scene->image : scene->label), millimetres};
    return (struct shot){text_copy(title), describe_tensor(&grid), scene->image != NULL,
                         slices_take(scene)};
}

void shot_free(struct shot *shot) {
    free(shot->title);
    free(shot->facts);
    free(shot->slices.spots);
}

static int most_panels(const struct shot *shots, int count) {
    int most = 1;
    for (int i = 0; i < count; i++)
        most = shots[i].slices.panel_count > most ? shots[i].slices.panel_count : most;
    return most;
}

static void draw_row(const struct shot *shot, struct canvas *canvas, int top) {
    double window[2];
    slices_find_window(&shot->slices, 1, window);
    slices_draw(&shot->slices, window, canvas, PANEL_GAP_PIXELS, top + ROW_CAPTION_PIXELS, false);
    char *heading = shot->has_image ? text_format("%s: shown from %.4g to %.4g", shot->title,
                                                  window[0], window[1])
                                    : text_copy(shot->title);
    canvas_write(canvas, PANEL_GAP_PIXELS, top, heading, BRIGHT);
    canvas_write(canvas, PANEL_GAP_PIXELS, top + LINE_STEP_PIXELS, shot->facts, DIM);
    free(heading);
}

static struct canvas draw_rows(const struct shot *shots, int count) {
    /* A picture has one panel, but its caption needs the room of two. */
    int columns = most_panels(shots, count) > 1 ? 3 : 2;
    int row_pixels = ROW_CAPTION_PIXELS + PANEL_STEP_PIXELS;
    struct canvas canvas = canvas_make(PANEL_GAP_PIXELS + columns * PANEL_STEP_PIXELS,
                                       PANEL_GAP_PIXELS + count * row_pixels, BACKGROUND);
    for (int i = 0; i < count; i++)
        draw_row(&shots[i], &canvas, PANEL_GAP_PIXELS + i * row_pixels);
    return canvas;
}

/* Writes as much of the first `length` letters as a column holds, with "2 x 3" as "2x3". */
static void write_line(struct canvas *canvas, int left, int top, const char *text, size_t length) {
    char line[COLUMN_LETTERS + 1] = "";
    for (size_t at = 0, count = 0; at < length && count < COLUMN_LETTERS; at++)
        if (text[at] != ' ' || (text[at + 1] != 'x' && (at == 0 || text[at - 1] != 'x')))
            line[count++] = text[at];
    canvas_write(canvas, left, top, line, DIM);
}

static void draw_column(const struct shot *shot, const double window[2], struct canvas *canvas,
                        int left, int top) {
    slices_draw(&shot->slices, window, canvas, left, top + COLUMN_CAPTION_PIXELS, true);
    canvas_write(canvas, left, top, shot->title, BRIGHT);
    const char *comma = strchr(shot->facts, ','), *spacing = comma ? comma + strlen(", ") : "";
    write_line(canvas, left, top + LINE_STEP_PIXELS, shot->facts, strcspn(shot->facts, ","));
    write_line(canvas, left, top + 2 * LINE_STEP_PIXELS, spacing, strcspn(spacing, ","));
    char *range = text_format("%.4g to %.4g", window[0], window[1]);
    write_line(canvas, left, top + 3 * LINE_STEP_PIXELS, range,
               shot->has_image ? strlen(range) : 0);
    free(range);
}

static struct canvas draw_columns(const struct shot *shots, int count) {
    double windows[2][2];
    struct slices *draws = allocate((size_t)count, sizeof *draws);
    for (int i = 1; i < count; i++)
        draws[i - 1] = shots[i].slices;
    slices_find_window(&shots[0].slices, 1, windows[0]);
    slices_find_window(draws, (size_t)count - 1, windows[1]);
    free(draws);
    int bands = (count + MAX_COLUMNS - 1) / MAX_COLUMNS, columns = (count + bands - 1) / bands;
    int band_pixels = COLUMN_CAPTION_PIXELS + most_panels(shots, count) * PANEL_STEP_PIXELS;
    struct canvas canvas = canvas_make(PANEL_GAP_PIXELS + columns * PANEL_STEP_PIXELS,
                                       PANEL_GAP_PIXELS + bands * band_pixels, BACKGROUND);
    for (int i = 0; i < count; i++)
        draw_column(&shots[i], windows[i > 0], &canvas,
                    PANEL_GAP_PIXELS + i % columns * PANEL_STEP_PIXELS,
                    PANEL_GAP_PIXELS + i / columns * band_pixels);
    return canvas;
}

struct canvas sheet_draw(const struct shot *shots, int count) {
    return count > 2 ? draw_columns(shots, count) : draw_rows(shots, count);
}
