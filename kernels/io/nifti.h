/* The headers of NIfTI-1 and NIfTI-2 as they lie in a file, and the geometry in them. */
#pragma once

#include "proto/view.h"
#include "proto/warnings.h"

struct nifti1_header {
    int32_t sizeof_hdr;
    char unused_1[36];
    int16_t dim[8];
    char unused_2[12];
    int16_t intent_code;
    int16_t datatype, bitpix, slice_start;
    float pixdim[8];
    float vox_offset, scl_slope, scl_inter;
    char unused_3[3];
    uint8_t xyzt_units;
    char unused_4[20];
    int32_t glmin;
    char unused_5[104];
    int16_t qform_code, sform_code;
    float quatern[3], qoffset[3], srow[12];
    char intent_name[16];
    char magic[4];
};
_Static_assert(sizeof(struct nifti1_header) == 348, "the size is part of the format");

/* The last four bytes are the extension flag that follows the header. */
struct nifti2_header {
    int32_t sizeof_hdr;
    char magic[8];
    int16_t datatype, bitpix;
    int64_t dim[8];
    char unused_1[24];
    double pixdim[8];
    int64_t vox_offset;
    double scl_slope, scl_inter;
    char unused_2[152];
    int32_t qform_code, sform_code;
    double quatern[3], qoffset[3], srow[12];
    int32_t slice_code, xyzt_units, intent_code;
    char unused_3[36];
};
_Static_assert(sizeof(struct nifti2_header) == 544, "the size is part of the format");

enum {
    NIFTI1_SIZE = 348,
    NIFTI1_DATA_OFFSET = 352,
    NIFTI2_SIZE = 540,
    NIFTI2_DATA_OFFSET = 544,
    NIFTI_MAX_SPACE = 5
};

/* The code of an element type, or 0 if NIfTI has none. */
static inline int nifti_datatype(corelane_dtype dtype) {
    static const int codes[] = {
        [CORELANE_UINT8] = 2,    [CORELANE_INT16] = 4,    [CORELANE_INT32] = 8,
        [CORELANE_FLOAT32] = 16, [CORELANE_FLOAT64] = 64, [CORELANE_INT8] = 256,
        [CORELANE_UINT16] = 512, [CORELANE_UINT32] = 768, [CORELANE_INT64] = 1024,
        [CORELANE_UINT64] = 1280};
    return codes[dtype];
}

/* Sets the view's affine and space from the first that is set and sound of the sform, the qform and
 * the voxel sizes. Warns, naming `path`, where the header contradicts itself. */
corelane_status nifti_get_affine(const struct nifti2_header *header, corelane_view *view,
                                 const char *path, struct warnings *warnings, corelane_error *err);

/* Sets both forms and the voxel sizes. A sheared affine has no qform. */
void nifti_set_affine(struct nifti2_header *header, const corelane_view *view);
