/* Reporting bad input, and stopping on our own bugs. */
#pragma once

#include <inttypes.h>

#include "corelane_types.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* An invariant of ours. It holds in release builds too. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
_Noreturn void check_failed(const char *file, int line, const char *condition);

/* Returns from the calling function unless `call` gives CORELANE_OK. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        corelane_status try_status = (call);                                                       \
        if (try_status != CORELANE_OK)                                                             \
            return try_status;                                                                     \
    } while (0)

/* Each fills `err`, which may be NULL, and has the status as its value. They are macros so that
 * static analysis sees that value. fail_errno adds ": " and the text for errno. */
#define fail(err, status, ...) (error_set(err, status, __VA_ARGS__), (status))
#define fail_errno(err, status, ...) (error_set_errno(err, status, __VA_ARGS__), (status))
#define fail_memory(err) fail(err, CORELANE_NO_MEMORY, "out of memory")

__attribute__((format(printf, 3, 4))) void error_set(corelane_error *err, corelane_status status,
                                                     const char *format, ...);
__attribute__((format(printf, 3, 4))) void
error_set_errno(corelane_error *err, corelane_status status, const char *format, ...);

/* Puts the text and ": " in front of the message that `err` holds. */
__attribute__((format(printf, 2, 3))) void error_prefix(corelane_error *err, const char *format,
                                                        ...);

/* What a message may quote of a user's text: the start of its first line, with "..." for the rest.
 * Use as excerpt(text).text within one expression. */
struct excerpt {
    char text[84];
};
struct excerpt excerpt(const char *text);

/* A size for people, such as "1.5 GiB". Use as bytes_text(n).text within one expression. */
struct bytes_text {
    char text[24];
};
struct bytes_text bytes_text(uint64_t bytes);
