/* Results go to stdout and messages to stderr. Control characters in a message are escaped, so a
 * file's name cannot act on the terminal. */
#pragma once

#include <corelane.h>
#include <jansson.h>
#include <stdio.h>

/* --quiet: no warnings, notes or progress. */
void output_set_quiet(bool is_quiet);
bool output_is_quiet(void);

/* One line each on stderr, after "corelane: ", "corelane: warning: " or nothing. */
__attribute__((format(printf, 1, 2))) void print_error(const char *format, ...);
__attribute__((format(printf, 1, 2))) void print_warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) void print_note(const char *format, ...);

/* One line of a result on stdout, escaped like a message. */
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);

/* Shows a line on a terminal until the next message or status line. NULL removes it. */
void print_status_line(const char *text);

/* Prints the message. Returns EXIT_USAGE for CORELANE_INVALID and EXIT_FAILED for the rest. */
int print_failure(const corelane_error *err);

/* Prints paragraphs, wrapped. The cursor is already at column `indent`. */
void print_wrapped(FILE *stream, int indent, const char *text);

/* Prints `head`, and `text` wrapped from `column` on: one entry of a list in two columns. */
void print_entry(FILE *stream, const char *head, int column, const char *text);

/* Prints an indented document on stdout. */
void print_json(const json_t *value);

/* A document on one line of stdout, for a reader that does not wait for the command to end. */
void print_json_line(const json_t *value);

/* A JSON string. Bytes that are not UTF-8, which a path may hold, become U+FFFD. */
json_t *json_from_text(const char *text);

/* Figures for people: "1.5 GiB", "2 min 5 s", "1 x 64 x 64". Use .text within one expression. */
struct figure {
    char text[192];
};
struct figure figure_bytes(uint64_t bytes);
struct figure figure_seconds(double seconds);
struct figure figure_shape(const corelane_view *view);

/* "" for one, and "s" for any other count. */
const char *plural(size_t count);

/* A monotonic clock. */
double now_seconds(void);
