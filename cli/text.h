/* Memory and strings for the command, which simply ends with a message when memory runs out. */
#pragma once

#include <corelane.h>
#include <stdarg.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed memory, never NULL. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t item_bytes);

/* Makes room for one more item in an array that only this has allocated (NULL at first). */
__attribute__((returns_nonnull)) void *grow(void *array, size_t count, size_t item_bytes);

/* The caller frees these. */
__attribute__((returns_nonnull)) char *text_copy(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *text_format(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *text_vformat(const char *format,
                                                                          va_list values);

/* Adds to `*text`, which may be NULL. */
__attribute__((format(printf, 2, 3))) void text_append(char **text, const char *format, ...);

/* One word for the shell, which the caller frees: in single quotes, or only if it needs them. */
__attribute__((returns_nonnull)) char *text_quote(const char *word);
__attribute__((returns_nonnull)) char *text_quote_if_needed(const char *word);

/* The length of the UTF-8 character at `text`, or 0 if the bytes there are not one. */
size_t utf8_length(const char *text, size_t bytes);

/* What a message may quote of a file's text: the start of its first line, with "..." for the rest.
 * Use .text within one expression. */
struct text_excerpt {
    char text[256];
};
struct text_excerpt text_excerpt(const char *text);

/* Fills `err`, and is false, so that a function which returns bool can return it. */
#define refuse(err, ...) (error_format(err, __VA_ARGS__), false)
__attribute__((format(printf, 2, 3))) void error_format(corelane_error *err, const char *format,
                                                        ...);
