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

/* Inside single quotes only the quote itself means anything. */
char *text_quote(const char *word) {
    char *quoted = text_copy("'");
    for (size_t plain; word[plain = strcspn(word, "'")]; word += plain + 1)
        text_append(&quoted, "%.*s'\\''", (int)plain, word);
    text_append(&quoted, "%s'", word);
    return quoted;
}

char *text_quote_if_needed(const char *word) {
    bool is_plain = *word != '\0';
    for (const char *letter = word; *letter; letter++)
        is_plain &= isalnum((unsigned char)*letter) || strchr("+,-./:@_", *letter);
    return is_plain ? text_copy(word) : text_quote(word);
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

struct text_excerpt text_excerpt(const char *text) {
    struct text_excerpt excerpt;
    size_t length = strcspn(text, "\r\n"), most = sizeof excerpt.text - sizeof "...";
    length = length < most ? length : most;
    snprintf(excerpt.text, sizeof excerpt.text, "%.*s%s", (int)length, text,
             text[length] ? "..." : "");
    return excerpt;
}

void error_format(corelane_error *err, const char *format, ...) {
    va_list values;
    va_start(values, format);
    err->status = CORELANE_INVALID;
    vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
}
