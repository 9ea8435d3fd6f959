/* Loads and stores of the first `lanes` elements, for code that takes both a row's whole vectors
 * and its last few elements. Unlike load_first and store_first, a whole vector needs no mask. */
#pragma once

#include "kernels/simd/vec.h"

#define VEC_DEFINE_PARTIAL(vec, all)                                                               \
    SIMD_INLINE vec vec##_load_lanes(const void *from, int64_t lanes) {                            \
        return lanes == (all) ? vec##_load(from) : vec##_load_first(from, lanes);                  \
    }                                                                                              \
    SIMD_INLINE void vec##_store_lanes(void *to, vec v, int64_t lanes) {                           \
        if (lanes == (all))                                                                        \
            vec##_store(to, v);                                                                    \
        else                                                                                       \
            vec##_store_first(to, v, lanes);                                                       \
    }
VEC_DEFINE_PARTIAL(vf32, F32_LANES)
VEC_DEFINE_PARTIAL(vf64, F64_LANES)
