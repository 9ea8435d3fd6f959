#include "kernels/io/text_header.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r"

corelane_status text_header_read(const struct input *input,
                                 bool (*is_last)(const char *line, size_t length),
                                 struct text_header *header, corelane_error *err) {
    *header = (struct text_header){0};
    bool has_ended = false;
    for (int64_t held = 0, wanted = INPUT_HEAD_BYTES; !has_ended; held = wanted, wanted *= 4) {
        if (wanted > TEXT_HEADER_MAX_BYTES)
            return fail(err, CORELANE_FORMAT, "the header does not end within the limit of %s",
                        bytes_text(TEXT_HEADER_MAX_BYTES).text);
        int64_t bytes = min_i64(wanted, input->size_bytes);
        char *text = realloc(header->text, (size_t)bytes + 1);
        if (!text)
            return fail_memory(err);
        header->text = text;
        TRY(input_read(input, held, text + held, (size_t)(bytes - held), err));
        for (char *line = text + header->bytes, *end;
             !has_ended && (end = memchr(line, '\n', (size_t)(text + bytes - line)));
             line = end + 1) {
            has_ended = is_last(line, (size_t)(end - line));
            header->bytes = end + 1 - text;
        }
        if (!has_ended && bytes == input->size_bytes) {
            has_ended = true;
            header->bytes = bytes;
        }
    }
    if (memchr(header->text, 0, (size_t)header->bytes))
        return fail(err, CORELANE_FORMAT, "the header has no end, or holds more than text");
    header->text[header->bytes] = '\0';
    header->next_line = header->text;
    return CORELANE_OK;
}

char *text_trim(char *text) {
    text += strspn(text, SPACES);
    for (char *end = text + strlen(text); end > text && strchr(SPACES, end[-1]);)
        *--end = '\0';
    return text;
}

char *text_header_next(struct text_header *header) {
    char *line = strsep(&header->next_line, "\n");
    return line ? text_trim(line) : NULL;
}

static bool read_numbers(const char *text, int count, double *numbers) {
    for (int i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtod(text, &end);
        if (end == text || isinf(numbers[i]) || !strchr(SPACES, *end))
            return false;
        text = end;
    }
    return !text[strspn(text, SPACES)];
}

corelane_status text_numbers(const char *name, const char *text, int count, double *numbers,
                             corelane_error *err) {
    if (!read_numbers(text, count, numbers))
        return fail(err, CORELANE_FORMAT, "the header's %s must be %d number%s, not '%s'", name,
                    count, count == 1 ? "" : "s", excerpt(text).text);
    return CORELANE_OK;
}

corelane_status text_integers(const char *name, const char *text, int count, int64_t least,
                              int64_t *numbers, corelane_error *err) {
    const char *at = text;
    bool is_sound = true;
    for (int i = 0; i < count && is_sound; i++) {
        char *end;
        numbers[i] = strtoll(at, &end, 10);
        is_sound =
            end > at && strchr(SPACES, *end) && numbers[i] >= least && numbers[i] <= VIEW_MAX_BYTES;
        at = end;
    }
    if (!is_sound || at[strspn(at, SPACES)])
        return fail(err, CORELANE_FORMAT,
                    "the header's %s must be %d whole number%s from %" PRId64 " to 2^46, not '%s'",
                    name, count, count == 1 ? "" : "s", least, excerpt(text).text);
    return CORELANE_OK;
}

void text_add(struct preamble *preamble, const char *format, ...) {
    size_t room = sizeof preamble->header - preamble->header_bytes;
    va_list args;
    va_start(args, format);
    int length = vsnprintf((char *)preamble->header + preamble->header_bytes, room, format, args);
    va_end(args);
    CHECK(length >= 0 && (size_t)length < room);
    preamble->header_bytes += (size_t)length;
}

struct number_text number_text(double number) {
    struct number_text shortest;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(shortest.text, sizeof shortest.text, "%.*g", digits, number + 0.0);
        if (strtod(shortest.text, NULL) == number)
            break;
    }
    return shortest;
}
