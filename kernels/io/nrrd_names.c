#include "kernels/io/nrrd_names.h"

#include <string.h>
#include <strings.h>

static const struct {
    corelane_dtype dtype;
    const char *written, *others;
} types[] = {
    {CORELANE_INT8, "int8", "int8_t|signed char"},
    {CORELANE_UINT8, "uint8", "uint8_t|uchar|unsigned char"},
    {CORELANE_INT16, "int16", "int16_t|short|short int|signed short|signed short int"},
    {CORELANE_UINT16, "uint16", "uint16_t|ushort|unsigned short|unsigned short int"},
    {CORELANE_INT32, "int32", "int32_t|int|signed int"},
    {CORELANE_UINT32, "uint32", "uint32_t|uint|unsigned int"},
    {CORELANE_INT64, "int64",
     "int64_t|longlong|long long|long long int|signed long long|signed long long int"},
    {CORELANE_UINT64, "uint64", "uint64_t|ulonglong|unsigned long long|unsigned long long int"},
    {CORELANE_FLOAT32, "float", "float"},
    {CORELANE_FLOAT64, "double", "double"},
};

int nrrd_find_word(const char *word, const char *names) {
    for (int place = 0;; place++) {
        size_t length = strcspn(names, "|");
        if (length == strlen(word) && strncasecmp(word, names, length) == 0)
            return place;
        if (!names[length])
            return -1;
        names += length + 1;
    }
}

corelane_dtype nrrd_find_type(const char *name) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcasecmp(name, types[i].written) == 0 || nrrd_find_word(name, types[i].others) >= 0)
            return types[i].dtype;
    return 0;
}

const char *nrrd_type_name(corelane_dtype dtype) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].dtype == dtype)
            return types[i].written;
    return NULL;
}
