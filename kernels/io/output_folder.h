/* A folder of files that appears whole or not at all. Messages here leave naming it to the caller.
 *
 * The files go to a hidden folder beside it, which then takes its name in one step. If the process
 * is killed, the next attempt at that output takes the hidden folder over. */
#pragma once

#include "kernels/io/output.h"

/* Fails unless what is at the path, if anything, may be removed. */
typedef corelane_status occupant_check_fn(const char *path, corelane_error *err);

struct output_folder {
    const char *path; /* borrowed; NULL until it is opened */
    occupant_check_fn *check_occupant;
    int fd; /* of the hidden folder, which it locks; or -1 */
    char temp_path[PATH_MAX];
};

/* Makes missing folders. Close the output whether or not this succeeds. */
corelane_status output_folder_open(struct output_folder *output, const char *path,
                                   occupant_check_fn *check_occupant, corelane_error *err);

/* Starts the file of this name in it, and makes the folders that the name has. The file is ended
 * with output_folder_end_file, or after a failure with output_close. */
corelane_status output_folder_begin_file(const struct output_folder *output, const char *name,
                                         struct output_file *file, corelane_error *err);
corelane_status output_folder_end_file(struct output_file *file, corelane_error *err);

/* Gives the folder its name, and removes what had it. */
corelane_status output_folder_commit(struct output_folder *output, corelane_error *err);

/* Discards the folder unless it was committed. Takes one that is all zeros. */
void output_folder_close(struct output_folder *output);
