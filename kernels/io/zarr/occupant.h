/* What a new store may take the place of. */
#pragma once

#include "proto/error.h"

/* Fails if the path is a folder that holds anything but one array or one image. Replacing it would
 * remove other data, such as a group's members or an image's labels. */
corelane_status zarr_check_occupant(const char *path, corelane_error *err);
