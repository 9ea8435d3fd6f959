#include "peak.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "output.h"

enum { STEPS = 500000 };

/* Defines a function that runs enough independent chains to fill every unit, and returns how many
 * operations that was. The volatiles keep the compiler from knowing or dropping the sums. */
#define DEFINE_CHAINS(name, lanes, chains, multiply_add)                                           \
    static double name(void) {                                                                     \
        typedef float vector __attribute__((vector_size((lanes) * sizeof(float))));                \
        volatile vector opaque = (vector){0} + 0.5F;                                               \
        vector sums[chains], factor = opaque;                                                      \
        UNROLLED                                                                                   \
            for (int i = 0; i < (chains); i++)                                                     \
                sums[i] = opaque;                                                                  \
        for (int step = 0; step < STEPS; step++) {                                                 \
            UNROLLED                                                                               \
                for (int i = 0; i < (chains); i++)                                                 \
                    sums[i] = multiply_add(sums[i], factor);                                       \
        }                                                                                          \
        UNROLLED                                                                                   \
            for (int i = 0; i < (chains); i++)                                                     \
                opaque = sums[i];                                                                  \
        return 2.0 * STEPS * (chains) * (lanes);                                                   \
    }
#define UNROLLED _Pragma("GCC unroll 32")

#if defined(__aarch64__)
#define NEON_STEP(sum, factor) vfmaq_f32(sum, factor, factor)
DEFINE_CHAINS(baseline_chains, 4, 24, NEON_STEP)
#else
#define BASELINE_STEP(sum, factor) ((sum) * (factor) + (factor))
DEFINE_CHAINS(baseline_chains, 4, 14, BASELINE_STEP)
#endif

#if defined(__x86_64__)
#define AVX2_STEP(sum, factor) _mm256_fmadd_ps(sum, factor, factor)
#define AVX512_STEP(sum, factor) _mm512_fmadd_ps(sum, factor, factor)
#define WITH_AVX2 __attribute__((target("avx2,fma")))
#define WITH_AVX512 __attribute__((target("avx512f")))
WITH_AVX2 DEFINE_CHAINS(avx2_chains, 8, 12, AVX2_STEP);
WITH_AVX512 DEFINE_CHAINS(avx512_chains, 16, 12, AVX512_STEP);
#endif

struct unit {
    const char *isa;
    double (*run_chains)(void);
};

static struct unit widest_unit(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        return (struct unit){"avx512", avx512_chains};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (struct unit){"avx2", avx2_chains};
#elif defined(__aarch64__)
    return (struct unit){"neon", baseline_chains};
#endif
    return (struct unit){"baseline", baseline_chains};
}

const char *processor_isa(void) {
    return widest_unit().isa;
}

double processor_peak_gflops(void) {
    double start = now_seconds();
    double operations = widest_unit().run_chains();
    return operations / (now_seconds() - start) / 1e9;
}
