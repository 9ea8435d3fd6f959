/* What MONAI's ITKReader and PydicomReader make of DICOM, where that is a sound image. */
#pragma once

#include "kernels/io/dicom/volume.h"

/* Refuses the gathered frames if the reader would take them otherwise than we can. */
corelane_status monai_check_frames(const struct reader *reader, const struct series *series,
                                   const struct dicom_volume *volume, corelane_error *err);

/* Gives a reader that has described a stacked volume the axes and affine of MONAI's. */
corelane_status monai_describe(struct reader *reader, struct dicom_volume *volume,
                               corelane_error *err);
