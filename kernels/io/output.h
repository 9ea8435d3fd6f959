/* A file that appears whole or not at all. Messages here leave naming it to the caller.
 *
 * The bytes go to a file with no name, so a killed process leaves nothing. Where the file system
 * has no such files (NFS), they go to a hidden one that the next attempt takes over. */
#pragma once

#include <limits.h>

#include "proto/error.h"

struct output_file {
    const char *path; /* borrowed */
    int fd;
    int64_t size_bytes; /* where output_append writes next */
    bool has_temp_name;
    char temp_path[PATH_MAX];
};

/* Makes missing folders. Close the output whether or not this succeeds. */
corelane_status output_open(struct output_file *output, const char *path, corelane_error *err);

/* The way that output_open falls back on. The folder exists. */
corelane_status output_open_named(struct output_file *output, const char *path,
                                  corelane_error *err);

/* Safe from several threads at once. */
corelane_status output_write_at(const struct output_file *output, int64_t offset, const void *data,
                                size_t bytes, corelane_error *err);
corelane_status output_append(struct output_file *output, const void *data, size_t bytes,
                              corelane_error *err);

/* Gives the file its name, replacing any file that had it. */
corelane_status output_commit(struct output_file *output, corelane_error *err);

/* Discards the file unless it was committed. */
void output_close(struct output_file *output);

/* Opens a file to spill to, for reading and writing. It has no name, so closing `fd` removes it. It
 * lies in the folder of the file `beside`, or in TMPDIR if that is NULL. Makes missing folders. */
corelane_status output_open_unnamed(const char *beside, int *fd, corelane_error *err);

/* ---- Shared with output_folder.c ---- */

/* Makes the missing folders above the path, and checks that a hidden name fits beside it. */
corelane_status output_make_folders(const char *path, corelane_error *err);

/* The hidden name beside an output. The same attempt at the same output has the same number. */
void output_temp_path(const char *path, uint64_t number, char temp_path[PATH_MAX]);
uint64_t output_temp_number(const char *path, uint32_t attempt);

/* Whether what is open still has this name. */
bool output_is_named(int fd, const char *path);
