#include "kernels/pointwise/half.h"
#include "kernels/pointwise/rows.h"

/* An element of any type, without loss. */
struct number {
    bool is_float;
    double real;
    __int128 whole;
};

static struct number load(corelane_dtype dtype, const void *in, int64_t i) {
    switch (dtype) {
    case CORELANE_BOOL:
        return (struct number){.whole = ((const uint8_t *)in)[i] != 0};
    case CORELANE_INT8:
        return (struct number){.whole = (__int128)((const int8_t *)in)[i]};
    case CORELANE_UINT8:
        return (struct number){.whole = ((const uint8_t *)in)[i]};
    case CORELANE_INT16:
        return (struct number){.whole = ((const int16_t *)in)[i]};
    case CORELANE_UINT16:
        return (struct number){.whole = ((const uint16_t *)in)[i]};
    case CORELANE_INT32:
        return (struct number){.whole = ((const int32_t *)in)[i]};
    case CORELANE_UINT32:
        return (struct number){.whole = ((const uint32_t *)in)[i]};
    case CORELANE_INT64:
        return (struct number){.whole = ((const int64_t *)in)[i]};
    case CORELANE_UINT64:
        return (struct number){.whole = ((const uint64_t *)in)[i]};
    case CORELANE_FLOAT16:
        return (struct number){true, half_to_float(((const uint16_t *)in)[i])};
    case CORELANE_FLOAT32:
        return (struct number){true, ((const float *)in)[i]};
    case CORELANE_FLOAT64:
        break;
    }
    return (struct number){true, ((const double *)in)[i]};
}

static __int128 to_whole(struct number x, __int128 low, __int128 high) {
    if (!x.is_float)
        return x.whole;
    if (isnan(x.real))
        return 0;
    return x.real <= (double)low ? low : x.real >= (double)high ? high : (__int128)x.real;
}

static void store(corelane_dtype dtype, void *out, int64_t i, struct number x) {
    switch (dtype) {
    case CORELANE_BOOL:
        ((uint8_t *)out)[i] = x.is_float ? x.real != 0 : x.whole != 0;
        break;
    case CORELANE_INT8:
        ((int8_t *)out)[i] = (int8_t)to_whole(x, INT8_MIN, INT8_MAX);
        break;
    case CORELANE_UINT8:
        ((uint8_t *)out)[i] = (uint8_t)to_whole(x, 0, UINT8_MAX);
        break;
    case CORELANE_INT16:
        ((int16_t *)out)[i] = (int16_t)to_whole(x, INT16_MIN, INT16_MAX);
        break;
    case CORELANE_UINT16:
        ((uint16_t *)out)[i] = (uint16_t)to_whole(x, 0, UINT16_MAX);
        break;
    case CORELANE_INT32:
        ((int32_t *)out)[i] = (int32_t)to_whole(x, INT32_MIN, INT32_MAX);
        break;
    case CORELANE_UINT32:
        ((uint32_t *)out)[i] = (uint32_t)to_whole(x, 0, UINT32_MAX);
        break;
    case CORELANE_INT64:
        ((int64_t *)out)[i] = (int64_t)to_whole(x, INT64_MIN, INT64_MAX);
        break;
    case CORELANE_UINT64:
        ((uint64_t *)out)[i] = (uint64_t)to_whole(x, 0, UINT64_MAX);
        break;
    case CORELANE_FLOAT16:
        ((uint16_t *)out)[i] = half_from_double(x.is_float ? x.real : (double)x.whole);
        break;
    case CORELANE_FLOAT32:
        ((float *)out)[i] = x.is_float ? (float)x.real : (float)x.whole;
        break;
    case CORELANE_FLOAT64:
        ((double *)out)[i] = x.is_float ? x.real : (double)x.whole;
        break;
    }
}

static void cast(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        store(to, out, i, load(from, in, i));
}

const struct cast_kernels cast_kernels_plain = {.cast = cast};
