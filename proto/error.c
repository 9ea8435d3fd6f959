#include "proto/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "corelane: internal error at %s:%d: %s\n", file, line, condition);
    abort();
}

/* Ends `text` with "..." at or just before `cut`, so that UTF-8 stays whole. */
static void cut_short(char *text, size_t cut) {
    while (cut > 0 && (text[cut] & 0xc0) == 0x80)
        cut--;
    memcpy(text + cut, "...", sizeof "...");
}

/* Writes "<format>: <tail>". Both may point into the message that they replace. */
__attribute__((format(printf, 3, 0))) static void
write_message(corelane_error *err, const char *tail, const char *format, va_list args) {
    char text[CORELANE_MESSAGE_BYTES];
    int length = vsnprintf(text, sizeof text, format, args);
    if (tail && length >= 0 && (size_t)length < sizeof text)
        length += snprintf(text + length, sizeof text - (size_t)length, ": %s", tail);
    if (length >= (int)sizeof text)
        cut_short(text, sizeof text - sizeof "...");
    memcpy(err->message, text, strlen(text) + 1);
}

void error_set(corelane_error *err, corelane_status status, const char *format, ...) {
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    write_message(err, NULL, format, args);
    va_end(args);
    err->status = status;
}

void error_set_errno(corelane_error *err, corelane_status status, const char *format, ...) {
    if (!err)
        return;
    char buffer[128];
    const char *reason = strerror_r(errno, buffer, sizeof buffer);
    va_list args;
    va_start(args, format);
    write_message(err, reason, format, args);
    va_end(args);
    err->status = status;
}

void error_prefix(corelane_error *err, const char *format, ...) {
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    write_message(err, err->message, format, args);
    va_end(args);
}

struct excerpt excerpt(const char *text) {
    struct excerpt out;
    snprintf(out.text, sizeof out.text, "%s", text);
    size_t line = strcspn(out.text, "\r\n"), most = sizeof out.text - sizeof "...";
    if (line > most || out.text[line])
        cut_short(out.text, line < most ? line : most);
    return out;
}

struct bytes_text bytes_text(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct bytes_text out;
    if (bytes < 1024) {
        snprintf(out.text, sizeof out.text, "%d bytes", (int)bytes);
        return out;
    }
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    snprintf(out.text, sizeof out.text, "%.4g %s", amount, units[unit]);
    return out;
}
