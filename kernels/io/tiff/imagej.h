/* ImageJ's description: lines of key=value. */
#pragma once

#include "kernels/io/tiff/description.h"

corelane_status imagej_read(const char *text, const struct page_facts *pages,
                            struct tiff_description *description, corelane_error *err);
