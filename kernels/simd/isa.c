#include "kernels/simd/isa.h"

#include <string.h>

static enum isa current = ISA_BASELINE;

const char *isa_name(enum isa isa) {
    static const char *const names[ISA_COUNT] = {"plain",  "baseline", "avx2",
                                                 "avx512", "neon",     "avx512-emulated"};
    return names[isa];
}

bool isa_is_supported(enum isa isa) {
#if defined(__x86_64__)
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
    if (isa == ISA_AVX2)
        return has_avx2;
    if (isa == ISA_AVX512)
        return has_avx2 && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
    if (isa == ISA_NEON)
        return true;
#endif
    return isa == ISA_PLAIN || isa == ISA_BASELINE;
}

corelane_status isa_select(const char *cap, corelane_error *err) {
    enum isa best = ISA_PLAIN;
    for (enum isa isa = ISA_PLAIN; isa < ISA_EMULATED; isa++) {
        if (isa_is_supported(isa))
            best = isa;
        if (cap && *cap ? strcmp(cap, isa_name(isa)) == 0 : isa == ISA_EMULATED - 1) {
            current = best;
            return CORELANE_OK;
        }
    }
    return fail(err, CORELANE_INVALID,
                "CORELANE_ISA is '%s', not one of plain, baseline, avx2, avx512 or neon", cap);
}

enum isa isa_current(void) {
    return current;
}
