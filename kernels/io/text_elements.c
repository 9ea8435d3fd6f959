#include "kernels/io/text_elements.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t\r\n\v\f,"

/* Gives the end of the number, or NULL if there is none that fits. */
static const char *read_integer(const char *text, corelane_dtype dtype, void *to) {
    size_t size = corelane_dtype_size(dtype);
    bool is_negative = *text == '-';
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10), most = UINT64_MAX >> (64 - 8 * size);
    most = dtype_is_signed_integer(dtype) ? most / 2 + is_negative : is_negative ? 0 : most;
    memcpy(to, &value, size);
    if (end == text || errno != 0 || (is_negative ? -value : value) > most)
        return NULL;
    return *end == '.' ? end + 1 + strspn(end + 1, "0") : end;
}

static const char *read_float(const char *text, corelane_dtype dtype, void *to) {
    char *end;
    if (dtype == CORELANE_FLOAT32)
        *(float *)to = strtof(text, &end);
    else
        *(double *)to = strtod(text, &end);
    return end == text ? NULL : end;
}

static const char *skip_separators(const char *text) {
    return text + strspn(text, SEPARATORS);
}

corelane_status text_elements_decimal(const char **text, corelane_dtype dtype, void *to,
                                      int64_t count, corelane_error *err) {
    const char *at = skip_separators(*text);
    for (int64_t i = 0; i < count; i++) {
        if (!*at)
            return fail(err, CORELANE_FORMAT,
                        "the file is truncated: it has %" PRId64 " of its %" PRId64 " values", i,
                        count);
        void *element = (char *)to + i * (int64_t)corelane_dtype_size(dtype);
        const char *end = (dtype_is_float(dtype) ? read_float : read_integer)(at, dtype, element);
        if (!end || !strchr(SEPARATORS, *end))
            return fail(err, CORELANE_FORMAT, "value %" PRId64 " is no %s: '%s'", i + 1,
                        corelane_dtype_name(dtype), excerpt(at).text);
        at = skip_separators(end);
    }
    *text = at;
    return CORELANE_OK;
}

corelane_status text_elements_hex(const char **text, uint8_t *to, size_t bytes,
                                  corelane_error *err) {
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    const char *at = skip_separators(*text);
    for (size_t i = 0; i < 2 * bytes; i++, at = skip_separators(at + 1)) {
        const char *digit = *at ? strchr(digits, *at) : NULL;
        if (!digit)
            return fail(err, CORELANE_FORMAT, "the hex data is %s at byte %zu of %zu",
                        *at ? "damaged" : "truncated", i / 2, bytes);
        to[i / 2] = (uint8_t)((i % 2 ? to[i / 2] << 4 : 0) | (digit - digits) % 16);
    }
    *text = at;
    return CORELANE_OK;
}
