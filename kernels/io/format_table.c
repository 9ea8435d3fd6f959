#include "kernels/io/format.h"

/* The first format whose probe accepts a file reads it. */
const struct format *const format_table[] = {
    &format_nifti,     //
    &format_npy,       //
    &format_dicom,     // its preamble may look like any picture
    &format_jpeg,      //
    &format_png,       //
    &format_webp,      //
    &format_tiff,      //
    &format_nrrd,      //
    &format_metaimage, //
    &format_zarr,      //
    NULL,
};
