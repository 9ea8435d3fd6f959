#include "compare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "blas.h"
#include "finding.h"
#include "machine/samples.h"
#include "member.h"
#include "output.h"
#include "python.h"

#define LEAST_SHARE_OF_OLD_PEAK 0.9
#define IF_INTENDED "If that is intended, save a new record."

/* The path is left out: a release is installed somewhere new each time. */
static void judge_blas_change(const json_t *old_owner, const json_t *new_owner, const char *owner,
                              json_t *findings) {
    const json_t *old_blas = json_object_get(old_owner, "blas");
    const json_t *new_blas = json_object_get(new_owner, "blas");
    char *old_text = blas_text(old_blas), *new_text = blas_text(new_blas);
    if (old_blas && strcmp(old_text, new_text) != 0)
        finding_add(findings, FAULT, "blas_changed", "Restore the earlier library. " IF_INTENDED,
                    "The BLAS of %s was %s; it is now %s.", owner, old_text, new_text);
    free(old_text);
    free(new_text);
}

void judge_changes(const json_t *before, const json_t *record, json_t *findings) {
    judge_blas_change(json_object_get(before, "worker"), json_object_get(record, "worker"),
                      "the workers", findings);
    const json_t *old_python = json_object_get(before, "python");
    const json_t *new_python = json_object_get(record, "python");
    for (const char *const *name = python_libraries; new_python && *name; name++)
        judge_blas_change(json_object_get(old_python, *name), json_object_get(new_python, *name),
                          *name, findings);

    int64_t old_cores = member_integer(json_object_get(before, "plan"), "cores");
    int64_t new_cores = member_integer(json_object_get(record, "plan"), "cores");
    const char *old_model = member_text(json_object_get(before, "processor"), "model");
    const char *new_model = member_text(json_object_get(record, "processor"), "model");
    if (old_cores != new_cores || strcmp(old_model, new_model) != 0)
        finding_add(findings, WARNING, "machine_changed",
                    "Compare records from the same kind of machine, with the same options.",
                    "The earlier record is from %" PRId64
                    " core%s of %s, and this one from %" PRId64 " of %s.",
                    old_cores, plural(old_cores), old_model, new_cores, new_model);

    /* No library has a part in the peak, so a lower one is the machine's own doing. */
    double old_peak = member_number(json_object_get(before, "gemm"), "peak_gflops");
    double new_peak = member_number(json_object_get(record, "gemm"), "peak_gflops");
    if (new_peak > 0 && new_peak < LEAST_SHARE_OF_OLD_PEAK * old_peak)
        finding_add(findings, WARNING, "machine_slower",
                    "Save the earlier release's record again, just before the comparison.",
                    "A core's peak was %.0f GFLOP/s and is now %.0f, so the machine itself is "
                    "slower: busy, hot, or shared with others.",
                    old_peak, new_peak);
}

/* Beyond the noise: even the faster quarter of the new samples is behind the slower quarter of the
 * old ones, by more than the tolerance. */
void judge_timings(const json_t *before, const json_t *record, double tolerance, json_t *findings) {
    const char *name;
    const json_t *old_samples;
    json_object_foreach(json_object_get(before, "timings"), name, old_samples) {
        const json_t *samples = json_object_get(json_object_get(record, "timings"), name);
        double old_time = samples_quantile(old_samples, 0.5), time = samples_quantile(samples, 0.5);
        if (samples_quantile(samples, 0.25) > samples_quantile(old_samples, 0.75) * (1 + tolerance))
            finding_add(findings, FAULT, "slower",
                        "See that the machine is idle, then look at what changed. " IF_INTENDED,
                        "%s takes %s, which is %.2f times the earlier %s.", name,
                        figure_seconds(time).text, time / old_time, figure_seconds(old_time).text);
    }
}
