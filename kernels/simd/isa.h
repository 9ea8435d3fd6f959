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

/* A table that is not linked in has a NULL address. Apple's linker refuses a weak symbol that
 * nothing defines, so there the list has only the sets that are built. */
#if !defined(__APPLE__)
#define ISA_OPTIONAL_SETS(X, name)                                                                 \
    X(name, avx2, ISA_AVX2)                                                                        \
    X(name, avx512, ISA_AVX512) X(name, neon, ISA_NEON) X(name, emulated, ISA_EMULATED)
#elif defined(__aarch64__)
#define ISA_OPTIONAL_SETS(X, name) X(name, neon, ISA_NEON)
#else
#define ISA_OPTIONAL_SETS(X, name) X(name, avx2, ISA_AVX2) X(name, avx512, ISA_AVX512)
#endif

#define ISA_WEAK_TABLE(name, suffix, isa)                                                          \
    extern const struct name name##_##suffix __attribute__((weak));
#define ISA_TABLE_ENTRY(name, suffix, isa) [isa] = &name##_##suffix,

#define ISA_DECLARE(name)                                                                          \
    extern const struct name name##_plain, name##_baseline;                                        \
    ISA_OPTIONAL_SETS(ISA_WEAK_TABLE, name)                                                        \
    static inline const struct name *name##_for(enum isa isa) {                                    \
        const struct name *const tables[ISA_COUNT] = {&name##_plain, &name##_baseline,             \
                                                      ISA_OPTIONAL_SETS(ISA_TABLE_ENTRY, name)};   \
        return tables[isa];                                                                        \
    }
