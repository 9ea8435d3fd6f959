/* Writes a preamble and then the elements side by side, plain or compressed. */
#pragma once

#include "kernels/io/writer.h"

/* For a format of channels and 1 to 3 spatial axes: checks the shape, widens bool and float16, and
 * asks for the first spatial axis to be fastest and the channels slowest. */
corelane_status raw_plan_volume(struct file_writer *writer, const char *format,
                                corelane_error *err);

/* Once `info.dtype` and the preamble are set: sets the rest. */
void raw_plan_write(struct file_writer *writer);

/* For the writers. */
corelane_status raw_begin(struct file_writer *writer, corelane_error *err);
corelane_status raw_write(struct file_writer *writer, const uint8_t *data, size_t bytes,
                          corelane_threads *threads, corelane_error *err);
corelane_status raw_finish(struct file_writer *writer, corelane_threads *threads,
                           corelane_error *err);
