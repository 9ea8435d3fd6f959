#include "tests/support/check.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/os.h"

void fail_test_at(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

void assert_near_at(double actual, double expected, double tolerance, const char *file, int line) {
    if (actual == expected || (isnan(actual) && isnan(expected)))
        return;
    if (!isfinite(expected) || !(fabs(actual - expected) <= tolerance))
        fail_test_at(file, line, "%.17g is not within %g of %.17g", actual, tolerance, expected);
}

void assert_fails_at(corelane_status actual, const corelane_error *err, corelane_status expected,
                     const char *text, const char *file, int line) {
    if (actual != expected || err->status != expected || !strstr(err->message, text))
        fail_test_at(file, line, "expected status %d with \"%s\", got %d with \"%s\"", expected,
                     text, actual, actual == CORELANE_OK ? "" : err->message);
}

uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t random_below(uint64_t *state, int64_t count) {
    return (int64_t)((unsigned __int128)random_bits(state) * (uint64_t)count >> 64);
}

double random_between(uint64_t *state, double low, double high) {
    return low + (high - low) * (double)(random_bits(state) >> 11) * 0x1p-53;
}

struct kept_path {
    struct kept_path *next;
    char text[];
};

static struct kept_path *kept_paths;
static char temp_folder[512];
static pid_t temp_owner;

static const char *join_path(const char *folder, const char *name) {
    size_t bytes = strlen(folder) + strlen(name) + 2;
    struct kept_path *path = malloc(sizeof *path + bytes);
    require(path);
    snprintf(path->text, bytes, "%s/%s", folder, name);
    path->next = kept_paths;
    kept_paths = path;
    return path->text;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_temp_folder(void) {
    if (getpid() == temp_owner)
        nftw(temp_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *temp_path(const char *name) {
    if (!temp_owner) {
        const char *parent = getenv("TMPDIR");
        snprintf(temp_folder, sizeof temp_folder, "%s/corelane-test-XXXXXX",
                 parent ? parent : "/tmp");
        require(mkdtemp(temp_folder));
        temp_owner = getpid();
        atexit(remove_temp_folder);
    }
    return join_path(temp_folder, name);
}

const char *data_path(const char *name) {
    const char *folder = getenv("CORELANE_TEST_DATA");
    if (!folder || access(folder, R_OK) != 0) {
        skip();
        abort();
    }
    return join_path(folder, name);
}

bool is_portable_build(void) {
    return strcmp(os_back_end(), "portable") == 0;
}

void needs_linux_back_end(const char *feature) {
    if (!is_portable_build())
        return;
    print_message("the portable back end lacks %s\n", feature);
    skip();
}
