/* The logs in DIR/.corelane/resume, which say what is finished and whose each output is.
 *
 * Each process appends to a file of its own, RECIPE-RANDOM, since appends from several machines may
 * overlap on NFS. After the line "corelane-resume 2", a line is one of these:
 *
 *     FINISHED
 *     REVISION <tab> OUTPUT_STAMP <tab> INPUT_STAMP <tab> OUTPUT <tab> INPUT [<tab> LEAD]
 *
 * FINISHED is a hash of 32 digits. The other line is a `struct origin`. Numbers are hexadecimal,
 * and a percent sign, tab or line break in a path is written %25, %09 or %0A. Version 1 has only
 * the first kind of line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <xxhash.h>

/* Where an output came from. Paths are as seen from DIR. A stamp stands for a file's size and
 * modification time, and is 0 if there was no file yet. */
struct origin {
    uint64_t revision; /* of all the lines for one output, the highest holds */
    uint64_t output_stamp, input_stamp;
    uint64_t lead; /* a hash of the path that names the sample, or 0 if that is the input's */
    char input[];
};

/* Reads the finished samples of one recipe from the logs in `folder`, and writes nothing. */
struct records *records_open(const char *folder, uint64_t recipe);
void records_close(struct records *records);

/* Reads what other processes have logged since the last look. */
void records_refresh(struct records *records);

size_t records_finished_count(const struct records *records);

/* The newest version of the format that lists a sample as finished, or 0 if none does. */
int records_finished_version(const struct records *records, XXH128_hash_t sample);

/* Looks in the logs of every recipe. NULL if none knows the output. It lives until the next call on
 * `records`. */
const struct origin *records_origin(struct records *records, const char *output);

/* Added lines are logged together by records_flush, which warns once if it cannot. */
void records_add_finished(struct records *records, XXH128_hash_t sample);
/* It sets the revision of `numbers` itself. */
void records_add_origin(struct records *records, const char *output, const struct origin *numbers,
                        const char *input);
void records_flush(struct records *records);
