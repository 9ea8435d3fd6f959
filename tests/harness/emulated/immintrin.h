/* Takes the place of the compiler's header when the AVX-512 sources are built to run anywhere:
 * SIMDe, and stand-ins for what SIMDe 0.7.4 lacks or rounds differently. Each stand-in is declared
 * and then named by a macro, which replaces the one that a later SIMDe has. */
#pragma once
#pragma GCC system_header

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EMULATED static __attribute__((unused))

/* The lanes of a vector, and a vector from an expression of the lane number i. */
#define EMULATED_LANE(type, vector, index)                                                         \
    (((type __attribute__((vector_size(sizeof(vector)))))vector)[index])
#define EMULATED_RETURN(result, type, expression)                                                  \
    type __attribute__((vector_size(sizeof(result)))) out;                                         \
    for (int i = 0; i < (int)(sizeof out / sizeof(type)); i++)                                     \
        out[i] = expression;                                                                       \
    return (result)out

#define EMULATED_CONVERT(name, result, type, source, source_type, function)                        \
    EMULATED result emulated_##name(source a) {                                                    \
        EMULATED_RETURN(result, type, function(EMULATED_LANE(source_type, a, i)));                 \
    }

/* The processor gives INT32_MIN for NaN and for what does not fit. */
EMULATED int32_t emulated_truncate(float x) {
    return x >= -0x1p31F && x < 0x1p31F ? (int32_t)x : INT32_MIN;
}

EMULATED int32_t emulated_round(float x) {
    return emulated_truncate(nearbyintf(x));
}

EMULATED_CONVERT(cvtepi32_ps, __m512, float, __m512i, int32_t, )
EMULATED_CONVERT(cvtps_epi32, __m512i, int32_t, __m512, float, emulated_round)
EMULATED_CONVERT(cvttps_epi32, __m512i, int32_t, __m512, float, emulated_truncate)
EMULATED_CONVERT(cvtepu8_epi32, __m512i, int32_t, __m128i, uint8_t, )
EMULATED_CONVERT(cvtepi8_epi32, __m512i, int32_t, __m128i, int8_t, )
EMULATED_CONVERT(cvtepu16_epi32, __m512i, int32_t, __m256i, uint16_t, )
EMULATED_CONVERT(cvtepi16_epi32, __m512i, int32_t, __m256i, int16_t, )
EMULATED_CONVERT(cvtepi32_epi8, __m128i, int8_t, __m512i, int32_t, )
EMULATED_CONVERT(cvtepi32_epi16, __m256i, int16_t, __m512i, int32_t, )

/* SIMDe multiplies and then adds, which rounds twice. */
#define EMULATED_FUSED(name, vector, type, function, sign)                                         \
    EMULATED vector emulated_##name(vector a, vector b, vector c) {                                \
        EMULATED_RETURN(vector, type, function(sign a[i], b[i], c[i]));                            \
    }
EMULATED_FUSED(fmadd_ps, __m512, float, fmaf, +)
EMULATED_FUSED(fmadd_pd, __m512d, double, fma, +)
EMULATED_FUSED(fnmadd_ps, __m512, float, fmaf, -)
EMULATED_FUSED(fnmadd_pd, __m512d, double, fma, -)

/* Lanes outside the mask touch no memory. */
#define EMULATED_MASKED(name, vector, type)                                                        \
    EMULATED vector emulated_maskz_loadu_##name(uint64_t mask, const void *from) {                 \
        EMULATED_RETURN(vector, type, mask >> i & 1 ? ((const type *)from)[i] : 0);                \
    }                                                                                              \
    EMULATED void emulated_mask_storeu_##name(void *to, uint64_t mask, vector a) {                 \
        for (int i = 0; i < (int)(sizeof a / sizeof(type)); i++)                                   \
            if (mask >> i & 1)                                                                     \
                ((type *)to)[i] = EMULATED_LANE(type, a, i);                                       \
    }
EMULATED_MASKED(ps, __m512, float)
EMULATED_MASKED(pd, __m512d, double)
EMULATED_MASKED(epi8, __m512i, int8_t)

/* The instruction faults on an address that is not aligned. */
EMULATED void emulated_stream_ps(void *aligned, __m512 a) {
    if ((uintptr_t)aligned % sizeof a != 0)
        abort();
    memcpy(aligned, &a, sizeof a);
}

#undef _mm512_cvtepi32_ps
#define _mm512_cvtepi32_ps emulated_cvtepi32_ps
#undef _mm512_cvtps_epi32
#define _mm512_cvtps_epi32 emulated_cvtps_epi32
#undef _mm512_cvttps_epi32
#define _mm512_cvttps_epi32 emulated_cvttps_epi32
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32 emulated_cvtepu8_epi32
#undef _mm512_cvtepi8_epi32
#define _mm512_cvtepi8_epi32 emulated_cvtepi8_epi32
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32 emulated_cvtepu16_epi32
#undef _mm512_cvtepi16_epi32
#define _mm512_cvtepi16_epi32 emulated_cvtepi16_epi32
#undef _mm512_cvtepi32_epi8
#define _mm512_cvtepi32_epi8 emulated_cvtepi32_epi8
#undef _mm512_cvtepi32_epi16
#define _mm512_cvtepi32_epi16 emulated_cvtepi32_epi16
#undef _mm512_fmadd_ps
#define _mm512_fmadd_ps emulated_fmadd_ps
#undef _mm512_fmadd_pd
#define _mm512_fmadd_pd emulated_fmadd_pd
#undef _mm512_fnmadd_ps
#define _mm512_fnmadd_ps emulated_fnmadd_ps
#undef _mm512_fnmadd_pd
#define _mm512_fnmadd_pd emulated_fnmadd_pd
#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps emulated_maskz_loadu_ps
#undef _mm512_maskz_loadu_pd
#define _mm512_maskz_loadu_pd emulated_maskz_loadu_pd
#undef _mm512_maskz_loadu_epi8
#define _mm512_maskz_loadu_epi8 emulated_maskz_loadu_epi8
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps emulated_mask_storeu_ps
#undef _mm512_mask_storeu_pd
#define _mm512_mask_storeu_pd emulated_mask_storeu_pd
#undef _mm512_mask_storeu_epi8
#define _mm512_mask_storeu_epi8 emulated_mask_storeu_epi8
#undef _mm512_stream_ps
#define _mm512_stream_ps emulated_stream_ps
