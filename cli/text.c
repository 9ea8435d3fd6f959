#include "text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *present(void *memory) {
    if (!memory) {
        fputs("corelane: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t count, size_t item_bytes) {
    return present(calloc(count ? count : 1, item_bytes));
}

void *grow(void *array, size_t count, size_t item_bytes) {
    /* The capacity is the next power of two, so it need not be stored. */
    if (array && (count & (count - 1)))
        return array;
    return present(reallocarray(array, count ? 2 * count : 1, item_bytes));
}

char *text_copy(const char *text) {
    return present(strdup(text));
}

char *text_vformat(const char *format, va_list values) {
    char *text;
    return present(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *text_format(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = text_vformat(format, values);
    va_end(values);
    return text;
}

void text_append(char **text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *tail = text_vformat(format, values);
    va_end(values);
    char *joined = text_format("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = joined;
}

size_t utf8_length(const char *text, size_t bytes) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *byte = (const unsigned char *)text;
    if (byte[0] < 0x80)
        return 1;
    size_t length = byte[0] >= 0xf0 ? 4 : byte[0] >= 0xe0 ? 3 : 2;
    if (byte[0] < 0xc0 || byte[0] > 0xf4 || length > bytes)
        return 0;
    uint32_t code = byte[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((byte[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (byte[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

void error_format(corelane_error *err, const char *format, ...) {
    va_list values;
    va_start(values, format);
    err->status = CORELANE_INVALID;
    vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
}

enum { LONGEST_NAME = 64 };

static size_t edit_distance(const char *word, const char *name) {
    size_t row[LONGEST_NAME + 1], length = strnlen(name, LONGEST_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; word[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            size_t change =
                diagonal + (tolower((unsigned char)word[i]) != tolower((unsigned char)name[j]));
            size_t gap = (row[j] < row[j + 1] ? row[j] : row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = change < gap ? change : gap;
        }
    }
    return row[length];
}

void nearest_offer(struct nearest *nearest, const char *name) {
    size_t length = strlen(nearest->word), distance = edit_distance(nearest->word, name);
    bool is_prefix = length >= 2 && strncmp(name, nearest->word, length) == 0;
    if (is_prefix && distance > 1)
        distance = 1;
    if (distance <= (length + 2) / 3 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = name;
        nearest->distance = distance;
    }
}
