/* OME-XML, as far as it says which page is which plane and how large a voxel is. */
#pragma once

#include "kernels/io/tiff/description.h"

corelane_status ome_read(const char *text, const struct page_facts *pages,
                         struct tiff_description *description, corelane_error *err);
