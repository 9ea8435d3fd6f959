#include "canvas.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

enum { GLYPH_COLUMNS = 5, GLYPH_ROWS = 7, DOT_PIXELS = CANVAS_LINE_PIXELS / GLYPH_ROWS };

/* Two octal digits for each row of five dots, from the top. X is drawn small, as a times sign. */
static const uint64_t glyphs[128] = {
    ['0'] = 016212325312116, ['1'] = 004140404040416, ['2'] = 016210102041037,
    ['3'] = 036010116010136, ['4'] = 002061222370202, ['5'] = 037203601012116,
    ['6'] = 016202036212116, ['7'] = 037010204040404, ['8'] = 016212116212116,
    ['9'] = 016212117010116, ['A'] = 016212137212121, ['B'] = 036212136212136,
    ['C'] = 016212020202116, ['D'] = 036212121212136, ['E'] = 037202036202037,
    ['F'] = 037202036202020, ['G'] = 016212027212116, ['H'] = 021212137212121,
    ['I'] = 016040404040416, ['J'] = 001010101212116, ['K'] = 021222430242221,
    ['L'] = 020202020202037, ['M'] = 021332525212121, ['N'] = 021313125232321,
    ['O'] = 016212121212116, ['P'] = 036212136202020, ['Q'] = 016212121252215,
    ['R'] = 036212136242221, ['S'] = 017202016010136, ['T'] = 037040404040404,
    ['U'] = 021212121212116, ['V'] = 021212121121204, ['W'] = 021212125253321,
    ['X'] = 000002112041221, ['Y'] = 021211204040404, ['Z'] = 037010204102037,
    ['.'] = 000000000001414, [','] = 000000000140410, ['-'] = 000000016000000,
    ['+'] = 000040437040400, [':'] = 000141400141400,
};

struct canvas canvas_make(int width, int height, struct colour background) {
    size_t plane = (size_t)width * (size_t)height;
    struct canvas canvas = {width, height, allocate(3, plane)};
    for (size_t channel = 0; channel < 3; channel++)
        memset(canvas.pixels + channel * plane, background.channels[channel], plane);
    return canvas;
}

void canvas_set(struct canvas *canvas, int x, int y, struct colour colour) {
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return;
    for (int channel = 0; channel < 3; channel++)
        canvas->pixels[(channel * canvas->height + y) * canvas->width + x] =
            colour.channels[channel];
}

void canvas_write(struct canvas *canvas, int x, int y, const char *text, struct colour colour) {
    for (; *text; text++, x += CANVAS_LETTER_PIXELS) {
        uint64_t glyph = glyphs[toupper(*text & 0x7f)];
        for (int row = 0; row < GLYPH_ROWS * DOT_PIXELS; row++) {
            uint64_t dots = glyph >> 6 * (GLYPH_ROWS - 1 - row / DOT_PIXELS);
            for (int column = 0; column < GLYPH_COLUMNS * DOT_PIXELS; column++)
                if (dots >> (GLYPH_COLUMNS - 1 - column / DOT_PIXELS) & 1)
                    canvas_set(canvas, x + column, y + row, colour);
        }
    }
}
