/* tifffile's description: JSON with an array's shape, and perhaps a letter for each axis. */
#pragma once

#include "kernels/io/tiff/description.h"

/* Leaves the description as it is if the text is no such JSON, or does not fit the pages. */
corelane_status tifffile_read(const char *text, const struct page_facts *pages,
                              struct tiff_description *description, corelane_error *err);
