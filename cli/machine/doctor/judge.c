#include "judge.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "blas.h"
#include "finding.h"
#include "machine/variables.h"
#include "member.h"
#include "output.h"

#define LEAST_SHARE_OF_PEAK 0.4
#define LEAST_SCALING 0.6
#define MOST_THROTTLED 0.05

/* The BLAS library's own speed. */
static const json_t *blas_gemm_of(const json_t *record) {
    const json_t *own = json_object_get(record, "blas_gemm");
    return own ? own : json_object_get(record, "gemm");
}

static void judge_cores(const json_t *record, json_t *findings) {
    const json_t *plan = json_object_get(record, "plan");
    const char *reason = member_text(plan, "reason");
    if (member_is(plan, "limited_by", "affinity") && member_integer(plan, "cores") == 1)
        finding_add(findings, FAULT, "one_cpu_mask",
                    "Start from a shell with a wider mask (`taskset -p $$` shows it), unset "
                    "OMP_PROC_BIND, or tell the launcher not to bind (mpirun --bind-to none, srun "
                    "--cpus-per-task N).",
                    "Everything runs on one core: %s.", reason);
    if (member_is(plan, "limited_by", "quota") || member_is(plan, "limited_by", "slurm"))
        finding_add(findings, NOTE, "hidden_limit",
                    "Start other programs with `corelane exec -- PROGRAM`, which sets their "
                    "thread counts to match.",
                    "Most libraries count the machine's CPUs and do not see that %s.", reason);
    if (member_is(plan, "back_end", "portable"))
        finding_add(findings, NOTE, "no_pinning", "On Linux, build without -Dback_end=portable.",
                    "This build has the portable back end, which cannot pin. Workers keep their "
                    "thread budgets, and the system places them.");
    const json_t *throttling = json_object_get(record, "throttling");
    double periods = member_number(throttling, "periods");
    double throttled = member_number(throttling, "throttled_periods");
    if (periods > 0 && throttled > MOST_THROTTLED * periods)
        finding_add(findings, WARNING, "throttled",
                    "Raise the quota, or keep the cgroup's programs together to that many threads.",
                    "The cgroup used up its quota of %g cores, and was stopped, in %.0f%% of "
                    "its periods so far.",
                    member_number(json_object_get(plan, "quota"), "cores"),
                    100 * throttled / periods);
}

static void judge_variables(const json_t *record, json_t *findings) {
    const json_t *environment = json_object_get(record, "environment");
    int64_t cores = member_integer(json_object_get(record, "plan"), "cores");
    for (const char *const *name = thread_count_variables; *name; name++)
        if (strtoll(member_text(environment, *name), NULL, 10) > cores)
            finding_add(findings, WARNING, "thread_count",
                        "Unset it, or start programs with `corelane exec -- PROGRAM`.",
                        "%s=%s asks for more threads than the %" PRId64 " usable core%s. Workers "
                        "ignore it, but your own program's threads will fight them and each other.",
                        *name, member_text(environment, *name), cores, plural(cores));
    for (const char *const *name = thread_binding_variables; *name; name++) {
        const char *value = member_text(environment, *name);
        if (value[0] && strcasecmp(value, "false") != 0 && !strstr(value, "disabled") &&
            !strstr(value, "none"))
            finding_add(findings, WARNING, "thread_binding",
                        "Unset it, and place programs with `corelane exec --cpus LIST`.",
                        "%s=%s makes OpenMP bind a program's main thread to one CPU, and a pool "
                        "opened from there inherits that mask.",
                        *name, value);
    }
    if (member_text(environment, "OPENBLAS_CORETYPE")[0])
        finding_add(findings, NOTE, "forced_kernel", "Unset it to let OpenBLAS choose.",
                    "OPENBLAS_CORETYPE=%s chooses the BLAS kernel.",
                    member_text(environment, "OPENBLAS_CORETYPE"));
    if (member_text(environment, "CORELANE_ISA")[0])
        finding_add(findings, NOTE, "capped_isa", "Unset it for full speed.",
                    "CORELANE_ISA=%s caps the instruction set.",
                    member_text(environment, "CORELANE_ISA"));
}

static void judge_blas(const json_t *record, json_t *findings) {
    const json_t *blas = json_object_get(json_object_get(record, "worker"), "blas");
    const json_t *gemm = blas_gemm_of(record);
    if (member_is(blas, "threading", "serial"))
        finding_add(findings, FAULT, "serial_blas",
                    "Install OpenBLAS's pthread build (libopenblas0-pthread on Debian), and check "
                    "LD_LIBRARY_PATH and update-alternatives.",
                    "OpenBLAS is the serial build, so a worker's threads must take turns in it: it "
                    "reaches %.0f GFLOP/s in a wide worker, and %.0f in one-thread workers.",
                    member_number(gemm, "wide_gflops"), member_number(gemm, "narrow_gflops"));
    if (member_is(blas, "threading", "openmp"))
        finding_add(
            findings, NOTE, "openmp_blas",
            "None is needed unless a plug-in brings another runtime; the pthread build "
            "needs none.",
            "OpenBLAS is the OpenMP build, which loads an OpenMP runtime into each worker.");
    if (json_is_false(json_object_get(blas, "lapack")))
        finding_add(findings, FAULT, "no_lapack",
                    "Install an OpenBLAS with LAPACK, and leave it 130 MiB for each thread under "
                    "`ulimit -v` and `ulimit -d`.",
                    "LAPACK did not solve a 2 x 2 system in a worker.");
    judge_kernel(record, blas, "the workers", findings);
    judge_runtimes(json_object_get(blas, "openmp_runtimes"), "a worker", findings);
    const char *name;
    const json_t *is_right;
    json_object_foreach(json_object_get(record, "results"), name, is_right) {
        if (!json_is_true(is_right))
            finding_add(findings, FAULT, "wrong_result",
                        "If the job's own error names a limit on memory, raise that. Otherwise do "
                        "not trust this installation. Try another BLAS build and "
                        "CORELANE_ISA=baseline to see which part is at fault, and report it.",
                        "%s failed or gave a wrong result.", name);
    }
}

static void judge_speed(const json_t *record, json_t *findings) {
    const json_t *gemm = json_object_get(record, "gemm");
    double peak = member_number(gemm, "peak_gflops"), one = member_number(gemm, "one_core_gflops");
    double least = fmin(one, member_number(blas_gemm_of(record), "one_core_gflops"));
    double all = member_number(gemm, "narrow_gflops");
    int64_t cores = member_integer(json_object_get(record, "processor"), "physical_cores");
    if (least < LEAST_SHARE_OF_PEAK * peak)
        finding_add(findings, WARNING, "slow_gemm",
                    "Run again when the machine is idle. If it stays low, install a BLAS that is "
                    "tuned for this processor.",
                    "A matrix product reaches only %.0f%% of a core's peak.", 100 * least / peak);
    if (all < LEAST_SCALING * (double)cores * one)
        finding_add(findings, WARNING, "poor_scaling",
                    "Look for other programs on these cores, and give each a part with --share or "
                    "let them join `corelane serve`. Slow cores, a power limit or a virtual "
                    "machine's hidden SMT have the same effect.",
                    "%" PRId64 " cores are only %.1f times as fast as one.", cores, all / one);
}

void judge_machine(const json_t *record, json_t *findings) {
    judge_cores(record, findings);
    judge_variables(record, findings);
    judge_blas(record, findings);
    judge_speed(record, findings);
}
