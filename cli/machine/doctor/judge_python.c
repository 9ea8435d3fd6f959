#include "judge_python.h"

#include <inttypes.h>

#include "blas.h"
#include "finding.h"
#include "machine/variables.h"
#include "member.h"
#include "output.h"
#include "python.h"

#define LEAST_SCALING 0.6
#define LEAST_SHARE_OF_WORKER 0.4

static const char *variable_set_to_one(const json_t *record) {
    for (const char *const *name = thread_count_variables; *name; name++)
        if (member_is(json_object_get(record, "environment"), *name, "1"))
            return *name;
    return NULL;
}

static void judge_threads(const json_t *record, const json_t *library, const char *name,
                          json_t *findings) {
    int64_t cores = member_integer(json_object_get(record, "processor"), "physical_cores");
    int64_t usable = member_integer(json_object_get(record, "plan"), "cores");
    int64_t threads = member_integer(library, "busy_threads");
    double one = member_number(library, "one_core_gflops"), all = member_number(library, "gflops");
    const char *variable = variable_set_to_one(record);
    if (cores > 1 && threads == 1 && variable)
        finding_add(findings, NOTE, "python_one_thread", "Unset it if that is not intended.",
                    "%s multiplies on one core of %" PRId64 ", with %s=1.", name, cores, variable);
    else if (cores > 1 && threads == 1)
        finding_add(findings, FAULT, "python_unthreaded",
                    "Install a build that has a threaded BLAS, such as the official wheels or "
                    "conda-forge's.",
                    "%s multiplies on one core of %" PRId64 ": its BLAS has no threads.", name,
                    cores);
    else if (threads > usable)
        finding_add(findings, WARNING, "python_oversubscribed",
                    "Start it with `corelane exec -- python ...`.",
                    "%s multiplies with %" PRId64 " threads on %" PRId64 " usable core%s.", name,
                    threads, usable, plural(usable));
    else if (all < LEAST_SCALING * (double)(threads < cores ? threads : cores) * one)
        finding_add(findings, WARNING, "python_poor_scaling",
                    "Run again when the machine is idle, and unset variables that bind threads.",
                    "%s is only %.1f times as fast with %" PRId64 " threads as with one.", name,
                    all / one, threads);
    double worker = member_number(json_object_get(record, "gemm"), "one_core_gflops");
    if (one < LEAST_SHARE_OF_WORKER * worker)
        finding_add(findings, WARNING, "python_slow_gemm",
                    "Install a build whose BLAS is tuned for this processor.",
                    "%s reaches %.0f GFLOP/s on one core, where a worker reaches %.0f.", name, one,
                    worker);
}

static void judge_library(const json_t *record, const json_t *library, const char *name,
                          json_t *findings) {
    static const char reinstall[] = "Install it again, from the official wheels or conda-forge.";
    if (json_is_null(library)) {
        finding_add(findings, NOTE, "python_absent", "Name the interpreter that has it, if any.",
                    "%s is not installed there.", name);
    } else if (json_object_get(library, "error")) {
        finding_add(findings, FAULT, "python_broken", reinstall, "%s does not work: %s.", name,
                    member_text(library, "error"));
    } else if (library) {
        if (!json_is_true(json_object_get(library, "matmul")))
            finding_add(findings, FAULT, "python_wrong_result", reinstall,
                        "%s gave a wrong matrix product.", name);
        if (!json_is_true(json_object_get(library, "lapack")))
            finding_add(findings, FAULT, "python_no_lapack", reinstall,
                        "%s cannot solve a linear system: its LAPACK is missing or wrong.", name);
        judge_kernel(record, json_object_get(library, "blas"), name, findings);
        judge_threads(record, library, name, findings);
    }
}

void judge_python(const json_t *record, json_t *findings) {
    const json_t *python = json_object_get(record, "python");
    const char *executable = member_text(python, "executable");
    if (json_object_get(python, "error"))
        finding_add(findings, FAULT, "python_failed",
                    "See what it printed. It must be Python 3.8 or later; a crash on import "
                    "often comes from two OpenMP runtimes, or a build for another processor.",
                    "%s %s while it was loading and trying NumPy and PyTorch.", executable,
                    member_text(python, "error"));
    for (const char *const *name = python_libraries; *name; name++)
        judge_library(record, json_object_get(python, *name), *name, findings);
    judge_runtimes(json_object_get(python, "openmp_runtimes"), executable, findings);
}
