/* What the writers of NRRD and MetaImage share. */
#pragma once

#include "kernels/io/placement.h"
#include "kernels/io/raw_write.h"
#include "kernels/io/text_header.h"

/* Appends the lengths of the placement's axes to the header, each after a space. */
void volume_add_lengths(struct file_writer *writer, const struct placement *placement);

/* Puts the elements in a file of their own, which has the header's stem and this suffix. Appends a
 * line with its name to the header. */
corelane_status volume_detach(struct file_writer *writer, const char *data_suffix,
                              corelane_error *err);

/* For the writers. It is raw_begin, but never takes the data file of another format's header. */
corelane_status volume_begin(struct file_writer *writer, corelane_error *err);
