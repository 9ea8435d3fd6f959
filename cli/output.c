#include "output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "command.h"
#include "text.h"

enum { PAGE_COLUMNS = 96 };

static bool quiet, has_status_line;

void output_set_quiet(bool is_quiet) {
    quiet = is_quiet;
}

bool output_is_quiet(void) {
    return quiet;
}

void print_status_line(const char *text) {
    if (text || has_status_line)
        fprintf(stderr, "\r%s\033[K", text ? text : "");
    has_status_line = text != NULL;
}

__attribute__((format(printf, 3, 0))) static void
print_escaped(FILE *stream, const char *prefix, const char *format, va_list values) {
    char *text = text_vformat(format, values);
    size_t bytes = strlen(text), used = 0;
    char *line = allocate(bytes + 1, 4);
    for (size_t i = 0; i < bytes;) {
        unsigned char byte = (unsigned char)text[i];
        size_t length = utf8_length(text + i, bytes - i);
        bool is_c1 = length == 2 && byte == 0xc2 && (unsigned char)text[i + 1] < 0xa0;
        if (length == 0 || byte < ' ' || byte == 0x7f || is_c1) {
            used += (size_t)sprintf(line + used, "\\x%02x", byte);
            i++;
        } else {
            memcpy(line + used, text + i, length);
            used += length;
            i += length;
        }
    }
    print_status_line(NULL);
    fprintf(stream, "%s%s\n", prefix, line);
    free(line);
    free(text);
}

#define PRINT_ESCAPED(stream, prefix)                                                              \
    do {                                                                                           \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        print_escaped(stream, prefix, format, values);                                             \
        va_end(values);                                                                            \
    } while (0)

void print_error(const char *format, ...) {
    PRINT_ESCAPED(stderr, "corelane: ");
}

void print_warning(const char *format, ...) {
    if (!quiet)
        PRINT_ESCAPED(stderr, "corelane: warning: ");
}

void print_note(const char *format, ...) {
    if (!quiet)
        PRINT_ESCAPED(stderr, "");
}

void print_line(const char *format, ...) {
    PRINT_ESCAPED(stdout, "");
}

int print_failure(const corelane_error *err) {
    print_error("%s", err->message);
    return err->status == CORELANE_INVALID ? EXIT_USAGE : EXIT_FAILED;
}

static void wrap_line(FILE *stream, int indent, const char *line, const char *end) {
    for (int column = indent; line < end; line += strspn(line, " ")) {
        int length = (int)strcspn(line, " \n");
        if (column > indent && column + 1 + length > PAGE_COLUMNS)
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, line);
        line += length;
    }
}

void print_wrapped(FILE *stream, int indent, const char *text) {
    for (;;) {
        const char *end = text + strcspn(text, "\n");
        if (*text == ' ')
            fwrite(text, 1, (size_t)(end - text), stream);
        else
            wrap_line(stream, indent, text, end);
        fputc('\n', stream);
        if (!end[0] || !end[1])
            return;
        text = end + 1;
        fprintf(stream, "%*s", *text == '\n' ? 0 : indent, "");
    }
}

void print_entry(FILE *stream, const char *head, int column, const char *text) {
    if ((int)strlen(head) > column - 2)
        fprintf(stream, "%s\n%*s", head, column, "");
    else
        fprintf(stream, "%-*s", column, head);
    print_wrapped(stream, column, text);
}

void print_json(const json_t *value) {
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    putchar('\n');
}

void print_json_line(const json_t *value) {
    json_dumpf(value, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
    putchar('\n');
}

json_t *json_from_text(const char *text) {
    json_t *value = json_string(text);
    if (value)
        return value;
    size_t bytes = strlen(text), used = 0;
    char *valid = allocate(bytes + 1, 3);
    for (size_t i = 0; i < bytes;) {
        size_t length = utf8_length(text + i, bytes - i);
        memcpy(valid + used, length ? text + i : "\xef\xbf\xbd", length ? length : 3);
        used += length ? length : 3;
        i += length ? length : 1;
    }
    value = json_string(valid);
    free(valid);
    return value;
}

struct figure figure_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit > 0,
             (double)bytes / (double)(UINT64_C(1) << 10 * unit), units[unit]);
    return figure;
}

struct figure figure_seconds(double seconds) {
    struct figure figure;
    long whole = (long)(seconds + 0.5);
    if (seconds < 0.9995)
        snprintf(figure.text, sizeof figure.text, "%.*f ms", seconds < 0.01, seconds * 1e3);
    else if (whole < 60)
        snprintf(figure.text, sizeof figure.text, "%.1f s", seconds);
    else if (whole < 3600)
        snprintf(figure.text, sizeof figure.text, "%ld min %ld s", whole / 60, whole % 60);
    else
        snprintf(figure.text, sizeof figure.text, "%ld h %ld min", whole / 3600, whole / 60 % 60);
    return figure;
}

struct figure figure_shape(const corelane_view *view) {
    struct figure figure = {"scalar"};
    for (int axis = 0, used = 0; axis < view->ndim; axis++)
        used += snprintf(figure.text + used, sizeof figure.text - (size_t)used, "%s%" PRId64,
                         axis ? " x " : "", view->shape[axis]);
    return figure;
}

const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
