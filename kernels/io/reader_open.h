/* Finds a file's format in the table, and opens a reader with it. No format calls this. */
#pragma once

#include "kernels/io/reader.h"

/* Both read the header. Close the reader whether or not they succeed. */
corelane_status reader_open(struct reader *reader, const char *path,
                            const struct read_options *options, corelane_error *err);
corelane_status reader_open_bytes(struct reader *reader, const char *name, const void *data,
                                  size_t bytes, const struct read_options *options,
                                  corelane_error *err);
