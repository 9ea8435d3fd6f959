/* The inside of a source: one or more files, stacked on the channel axis. source.c opens them, and
 * stack.c reads boxes from them. */
#pragma once

#include "kernels/io/reader.h"

/* These first files keep their descriptors and decoders. Of the others only the latest does, so a
 * tall stack needs little of either. */
#define MAX_HELD_FILES 8

struct stacked_file {
    struct reader reader;
    corelane_view view;
    int64_t first_channel;
    bool lies_as_stack; /* its axes have the stack's order and directions */
};

struct source {
    struct source_info info;
    corelane_view stack;     /* the files joined */
    struct axis_choice axes; /* of the tensor over that stack, which `monai_channel_dim` can move */
    int thread_count;
    struct source *smaller; /* the next in a list of shrunken ones, which borrow this one's file */
    size_t latest;          /* the last file of the last box that was read */
    size_t count;
    struct stacked_file files[];
};

/* Gives `status`, and puts the file's name in front of a failure's message. */
corelane_status stack_name_failure(const struct stacked_file *file, corelane_status status,
                                   corelane_error *err);
