/* Siemens scanners store a volume as the tiles of one large image. */
#pragma once

#include "kernels/io/dicom/tags.h"

/* Replaces the file's one frame by a frame for each tile. */
corelane_status mosaic_split(struct dicom_file *file, const struct tags *tags, corelane_error *err);
