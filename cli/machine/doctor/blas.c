#include "blas.h"

#include <stdlib.h>
#include <string.h>

#include "finding.h"
#include "member.h"
#include "text.h"

char *blas_text(const json_t *blas) {
    static const struct {
        const char *member, *before, *after;
    } parts[] = {{"name", "", ""},
                 {"version", " ", ""},
                 {"threading", ", ", " build"},
                 {"kernel", ", ", " kernel"}};
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *value = member_text(blas, parts[i].member);
        if (value[0] && strcmp(value, "unknown") != 0)
            text_append(&text, "%s%s%s", parts[i].before, value, parts[i].after);
    }
    return text ? text : text_copy("unknown");
}

void judge_kernel(const json_t *record, const json_t *blas, const char *owner, json_t *findings) {
    const json_t *processor = json_object_get(record, "processor");
    bool is_modern = member_is(processor, "isa", "avx2") || member_is(processor, "isa", "avx512");
    bool is_chosen =
        member_is(json_object_get(record, "environment"), "OPENBLAS_CORETYPE", "Prescott");
    if (is_modern && member_is(blas, "kernel", "Prescott") && !is_chosen)
        finding_add(findings, FAULT, "fallback_kernel",
                    "Upgrade OpenBLAS to 0.3.25 or later, or set OPENBLAS_CORETYPE=Haswell "
                    "(SkylakeX with AVX-512).",
                    "The OpenBLAS of %s does not know this processor and runs its SSE3 kernel "
                    "(Prescott), with a quarter or less of the %s units' peak.",
                    owner, member_text(processor, "isa"));
}

void judge_runtimes(const json_t *runtimes, const char *owner, json_t *findings) {
    if (json_array_size(runtimes) < 2)
        return;
    char *paths = NULL;
    for (size_t i = 0; i < json_array_size(runtimes); i++) {
        const char *path = json_string_value(json_array_get(runtimes, i));
        text_append(&paths, "%s%s", i ? ", " : "", path ? path : "unknown");
    }
    finding_add(
        findings, FAULT, "duplicate_openmp",
        "Install the libraries from one source, so that they share a runtime, and check "
        "LD_PRELOAD.",
        "%zu OpenMP runtimes are loaded in %s, and each starts a thread for every core: %s.",
        json_array_size(runtimes), owner, paths);
    free(paths);
}
