/* Headers that are lines of text, as NRRD's and MetaImage's are: reading them, and writing them. */
#pragma once

#include "kernels/io/input.h"
#include "kernels/io/writer.h"

#define TEXT_HEADER_MAX_BYTES (4 << 20)

struct text_header {
    char *text;    /* the caller frees it, whether or not reading succeeded */
    int64_t bytes; /* with the end of its last line, and so where attached data starts */
    char *next_line;
};

/* Reads up to the line that `is_last` accepts, or to the end of the file. That function is given a
 * line without its "\n" and with no zero after it. */
corelane_status text_header_read(const struct input *input,
                                 bool (*is_last)(const char *line, size_t length),
                                 struct text_header *header, corelane_error *err);

/* The next line without the spaces around it, or NULL after the last. */
char *text_header_next(struct text_header *header);

/* Cuts the spaces from both ends, in place. */
char *text_trim(char *text);

/* Each reads exactly `count` numbers, with spaces between them. `name` is the field's. The first
 * takes "nan" but no infinity. The second takes whole numbers from `least` to VIEW_MAX_BYTES. */
corelane_status text_numbers(const char *name, const char *text, int count, double *numbers,
                             corelane_error *err);
corelane_status text_integers(const char *name, const char *text, int count, int64_t least,
                              int64_t *numbers, corelane_error *err);

/* Appends to a header, which must have room. */
__attribute__((format(printf, 2, 3))) void text_add(struct preamble *preamble, const char *format,
                                                    ...);

/* The shortest text that reads back as the number. Use as number_text(x).text. */
struct number_text {
    char text[32];
};
struct number_text number_text(double number);
