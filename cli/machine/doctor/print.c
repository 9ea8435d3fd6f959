#include "print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "blas.h"
#include "finding.h"
#include "machine/samples.h"
#include "member.h"
#include "output.h"
#include "python.h"
#include "text.h"

#define LABEL "%-11s"

static void print_blas(const char *label, const json_t *blas, bool lapack_works) {
    char *text = blas_text(blas);
    print_line(LABEL "%s", label, text);
    print_line(LABEL "%s", "", member_text(blas, "path"));
    const char *path = member_text(blas, "lapack_path");
    bool is_apart = path[0] == '/' && strcmp(path, member_text(blas, "path")) != 0;
    print_line(LABEL "LAPACK %s%s%s", "", lapack_works ? "works" : "does not work",
               is_apart ? ", from " : "", is_apart ? path : "");
    free(text);
}

static void print_runtimes(const char *label, const json_t *owner) {
    if (json_array_size(json_object_get(owner, "openmp_runtimes")) == 0)
        print_line(LABEL "no runtime is loaded", label);
    foreach (path, owner, "openmp_runtimes")
        print_line(LABEL "%s", path_index ? "" : label,
                   json_is_string(path) ? json_string_value(path) : "unknown");
}

static void print_machine(const json_t *record) {
    const json_t *plan = json_object_get(record, "plan"), *memory = json_object_get(plan, "memory");
    const json_t *processor = json_object_get(record, "processor");
    print_line(LABEL "%" PRId64 " usable (%s)", "Cores", member_integer(plan, "cores"),
               member_text(plan, "reason"));
    print_line(LABEL "%s (%s)", "Memory", figure_bytes(member_integer(memory, "bytes")).text,
               member_text(memory, "reason"));
    const json_t *quota = json_object_get(plan, "quota");
    const json_t *throttling = json_object_get(record, "throttling");
    if (json_is_object(quota))
        print_line(LABEL "%g cores; throttled in %" PRId64 " of %" PRId64 " periods", "Quota",
                   member_number(quota, "cores"), member_integer(throttling, "throttled_periods"),
                   member_integer(throttling, "periods"));
    else
        print_line(LABEL "none", "Quota");
    print_line(LABEL "%s with %s; workers use %s", "Processor", member_text(processor, "model"),
               member_text(processor, "isa"),
               member_text(json_object_get(record, "worker"), "isa"));
}

static void print_gemm(const char *label, const json_t *gemm) {
    if (!gemm)
        return;
    double one = member_number(gemm, "one_core_gflops"), peak = member_number(gemm, "peak_gflops");
    double wide = member_number(gemm, "wide_gflops"), narrow = member_number(gemm, "narrow_gflops");
    print_line(LABEL "%.0f GFLOP/s in float32 on one core, %.0f%% of its peak of %.0f", label, one,
               100 * one / peak, peak);
    print_line(LABEL "on all cores, %.0f in a wide worker (%.2fx), %.0f in narrow ones (%.2fx)", "",
               wide, wide / one, narrow, narrow / one);
}

static void print_workers(const json_t *record) {
    const json_t *blas = json_object_get(json_object_get(record, "worker"), "blas");
    print_blas("BLAS", blas, json_is_true(json_object_get(blas, "lapack")));
    print_runtimes("OpenMP", blas);
    char *results = NULL;
    const char *name;
    const json_t *is_right;
    json_object_foreach(json_object_get(record, "results"), name, is_right) {
        text_append(&results, "%s%s %s", results ? ", " : "", name,
                    json_is_true(is_right) ? "right" : "WRONG");
    }
    print_line(LABEL "%s", "Results", results ? results : "not checked");
    free(results);
    print_gemm("GEMM", json_object_get(record, "gemm"));
    print_gemm("BLAS GEMM", json_object_get(record, "blas_gemm"));
}

static void print_python(const json_t *python) {
    print_line("%s", "");
    print_line(LABEL "%s %s", "Python", member_text(python, "executable"),
               member_text(python, "version"));
    for (const char *const *name = python_libraries; *name; name++) {
        const json_t *library = json_object_get(python, *name);
        if (!json_object_get(library, "blas"))
            continue;
        double one = member_number(library, "one_core_gflops");
        double all = member_number(library, "gflops");
        int64_t threads = member_integer(library, "busy_threads");
        print_line(
            LABEL "%s: %.0f GFLOP/s on one thread, %.0f by default (%" PRId64 " thread%s, %.2fx)",
            *name, member_text(library, "version"), one, all, threads, plural(threads), all / one);
        print_blas("", json_object_get(library, "blas"),
                   json_is_true(json_object_get(library, "lapack")));
    }
    if (!json_object_get(python, "error"))
        print_runtimes("OpenMP", python);
}

static void print_timings(const json_t *timings, const json_t *old_timings) {
    printf("\n%-19s %10s %10s%s\n", "Timing", "median", "quartiles",
           old_timings ? "    earlier   ratio" : "");
    const char *name;
    const json_t *samples;
    json_object_foreach((json_t *)timings, name, samples) {
        double median = samples_quantile(samples, 0.5);
        double spread = samples_quantile(samples, 0.75) - samples_quantile(samples, 0.25);
        double earlier = samples_quantile(json_object_get(old_timings, name), 0.5);
        char *row =
            text_format("%-19s %7.2f ms  +-%6.1f%%", name, median * 1e3, 50 * spread / median);
        if (earlier > 0)
            text_append(&row, " %7.2f ms %7.2f", earlier * 1e3, median / earlier);
        print_line("%s", row);
        free(row);
    }
}

void print_record(const json_t *record, const json_t *before, const json_t *findings) {
    print_machine(record);
    print_workers(record);
    if (json_object_get(record, "python"))
        print_python(json_object_get(record, "python"));
    if (json_object_get(record, "timings"))
        print_timings(json_object_get(record, "timings"), json_object_get(before, "timings"));
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        print_line("%s", "");
        print_line("%s: %s", member_text(finding, "severity"), member_text(finding, "message"));
        fputs("  remedy: ", stdout);
        print_wrapped(stdout, (int)strlen("  remedy: "), member_text(finding, "remedy"));
    }
    size_t faults = findings_count(findings, FAULT), warnings = findings_count(findings, WARNING);
    printf("\n%zu fault%s, %zu warning%s.\n", faults, plural(faults), warnings, plural(warnings));
}
