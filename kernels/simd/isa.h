/* Chooses an instruction set at run time.
 *
 * A family's vector source is compiled once for each set and defines one table of functions,
 * `const struct NAME SIMD_NAME(NAME)`. Its plain twin defines NAME_plain. Its header says
 * ISA_DECLARE(NAME), and callers use NAME_for(isa_current()).
 */
#pragma once

#include "proto/error.h"

#define LINE_BYTES 64 /* of the caches */

/* ISA_EMULATED is the AVX-512 source on portable stand-ins for its intrinsics. Only tests link it,
 * so that machines without AVX-512 check that code too. */
enum isa { ISA_PLAIN, ISA_BASELINE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_EMULATED, ISA_COUNT };

const char *isa_name(enum isa isa);
bool isa_is_supported(enum isa isa);

/* Picks the best set that this processor has, at most the one that `cap` names (NULL for no cap).
 * Call it before any thread starts. Until then the set is the baseline. */
corelane_status isa_select(const char *cap, corelane_error *err);
enum isa isa_current(void);

/* A table that is not linked in has a NULL address. */
#define ISA_DECLARE(name)                                                                          \
    extern const struct name name##_plain, name##_baseline;                                        \
    extern const struct name name##_avx2 __attribute__((weak)),                                    \
        name##_avx512 __attribute__((weak)), name##_neon __attribute__((weak)),                    \
        name##_emulated __attribute__((weak));                                                     \
    static inline const struct name *name##_for(enum isa isa) {                                    \
        const struct name *const tables[ISA_COUNT] = {&name##_plain, &name##_baseline,             \
                                                      &name##_avx2,  &name##_avx512,               \
                                                      &name##_neon,  &name##_emulated};            \
        return tables[isa];                                                                        \
    }
