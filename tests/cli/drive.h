/* Runs the real command, which CORELANE_COMMAND names, and makes and reads its files. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "tests/support/check.h"

/* A test with a new, empty working folder. */
#define cli_test(name) cmocka_unit_test_setup(name, enter_new_folder)
int enter_new_folder(void **state);

/* Everything that these return lives until the program ends. */
struct outcome {
    int status; /* the exit status, or minus the signal */
    const char *out, *err;
};

struct child {
    pid_t pid;
    int out, err;
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define cli(...) cli_finish(cli_start(WORDS(__VA_ARGS__), -1))

/* The child leads a process group, like a shell's job. `terminal` is its stderr, unless it is -1.
 */
struct child cli_start(const char *const *words, int terminal);
struct outcome cli_finish(struct child child);

/* Checks the exit status, and that stderr holds `text`. */
#define expect(outcome, status, text) expect_at(outcome, status, text, __FILE__, __LINE__)
struct outcome expect_at(struct outcome outcome, int status, const char *text, const char *file,
                         int line);

const json_t *parse_json(const char *text);

/* The value at a path such as "items/0/status". It fails the test if there is none. */
const json_t *json_at(const json_t *value, const char *path);
#define integer_at(value, path) json_integer_value(json_at(value, path))
#define text_at(value, path) json_string_value(json_at(value, path))

__attribute__((format(printf, 1, 2))) const char *format(const char *pattern, ...);
int count_in(const char *text, const char *part);

/* Writing makes any missing folders. What is read ends with a zero byte. */
void write_bytes(const char *path, const void *bytes, size_t count);
void write_text(const char *path, const char *text);
const char *read_bytes(const char *path, size_t *count);
bool exists(const char *path);
void wait_for_file(const char *path);

/* NIfTI-1 with int32 voxels, X fastest, and a diagonal affine. NULL `values` gives seeded noise. */
enum { NIFTI_TYPE_AT = 70, NIFTI_DATA_AT = 352 };
void write_scan(const char *path, const int16_t shape[3], float spacing, const int32_t *values);

/* `count` scans of 8 x 6 x 4 with different values: FOLDER/0.nii and so on. */
void write_scans(const char *folder, int count);

/* `descr` and `shape` are spelt as in the header: "<f8" and "(2, 2)". */
void write_npy(const char *path, const char *descr, const char *shape, const void *data,
               size_t bytes);
const void *read_npy(const char *path, const char *descr, size_t bytes);

/* The number of files below a folder, hidden ones too, but for those in .corelane. It checks that
 * each equals the file of its name below `reference`, unless that is NULL. */
int count_files(const char *folder, const char *reference);
