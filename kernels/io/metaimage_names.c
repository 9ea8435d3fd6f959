#include "kernels/io/metaimage_names.h"

#include <string.h>

#include "kernels/io/input.h"

/* MET_LONG has four bytes on every platform. */
static const struct {
    const char *name;
    corelane_dtype dtype;
} types[] = {
    {"MET_CHAR", CORELANE_INT8},       {"MET_UCHAR", CORELANE_UINT8},
    {"MET_SHORT", CORELANE_INT16},     {"MET_USHORT", CORELANE_UINT16},
    {"MET_INT", CORELANE_INT32},       {"MET_UINT", CORELANE_UINT32},
    {"MET_LONG", CORELANE_INT32},      {"MET_ULONG", CORELANE_UINT32},
    {"MET_LONG_LONG", CORELANE_INT64}, {"MET_ULONG_LONG", CORELANE_UINT64},
    {"MET_FLOAT", CORELANE_FLOAT32},   {"MET_DOUBLE", CORELANE_FLOAT64},
};

corelane_dtype metaimage_find_type(const char *name) {
    size_t length = strlen(name) - (path_has_suffix(name, "_ARRAY") ? strlen("_ARRAY") : 0);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strlen(types[i].name) == length && strncmp(name, types[i].name, length) == 0)
            return types[i].dtype;
    return 0;
}

const char *metaimage_type_name(corelane_dtype dtype) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].dtype == dtype)
            return types[i].name;
    return NULL;
}
