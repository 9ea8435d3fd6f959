/* Reads elements that lie side by side after a header, plain or compressed. */
#pragma once

#include "kernels/io/reader.h"

/* Once `stored` and `raw` are set: checks that the file can hold them, and sets the rest. */
corelane_status raw_open(struct reader *reader, corelane_error *err);

/* For the descriptors. */
struct read_plan raw_plan_read(const struct reader *reader, const corelane_box *box,
                               int thread_count);
corelane_status raw_read_box(struct reader *reader, const corelane_box *box, void *memory,
                             void *scratch, corelane_threads *threads, corelane_error *err);
