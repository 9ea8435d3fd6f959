/* The headers of NIfTI-1 and NIfTI-2 as they lie in a file. */
#pragma once

#include "proto/view.h"

/* In both, the last four bytes are the extension flag that follows the header. */
struct nifti1_header {
    int32_t sizeof_hdr;
    char unused[35];
    uint8_t dim_info;
    int16_t dim[8];
    float intent_p[3];
    int16_t intent_code;
    int16_t datatype, bitpix, slice_start;
    float pixdim[8];
    float vox_offset, scl_slope, scl_inter;
    int16_t slice_end;
    uint8_t slice_code, xyzt_units;
    float cal_max, cal_min, slice_duration, toffset;
    int32_t glmax, glmin;
    char descrip[80], aux_file[24];
    int16_t qform_code, sform_code;
    float quatern[3], qoffset[3], srow[12];
    char intent_name[16];
    char magic[4];
    uint8_t extension[4];
};
_Static_assert(sizeof(struct nifti1_header) == 352, "the size is part of the format");

struct nifti2_header {
    int32_t sizeof_hdr;
    char magic[8];
    int16_t datatype, bitpix;
    int64_t dim[8];
    double intent_p[3];
    double pixdim[8];
    int64_t vox_offset;
    double scl_slope, scl_inter;
    double cal_max, cal_min, slice_duration, toffset;
    int64_t slice_start, slice_end;
    char descrip[80], aux_file[24];
    int32_t qform_code, sform_code;
    double quatern[3], qoffset[3], srow[12];
    int32_t slice_code, xyzt_units, intent_code;
    char intent_name[16];
    uint8_t dim_info;
    char unused[15];
    uint8_t extension[4];
};
_Static_assert(sizeof(struct nifti2_header) == 544, "the size is part of the format");

/* The fields that both versions have under one name and with one meaning, though in other types.
 * These lists swap a header's bytes, and turn either version into the other. */
/* clang-format off */
#define NIFTI_NUMBERS(X)                                                                           \
    X(dim_info) X(intent_code) X(datatype) X(bitpix) X(slice_start) X(scl_slope) X(scl_inter)      \
    X(slice_end) X(slice_code) X(xyzt_units) X(cal_max) X(cal_min) X(slice_duration) X(toffset)    \
    X(qform_code) X(sform_code)
#define NIFTI_ARRAYS(X)                                                                            \
    X(dim) X(intent_p) X(pixdim) X(descrip) X(aux_file) X(quatern) X(qoffset) X(srow)              \
    X(intent_name) X(extension)
/* clang-format on */

/* Copies those fields from the header `from` to the header `to`, which are both pointers. */
#define NIFTI_COPY_NUMBER(field) to->field = (__typeof__(to->field))from->field;
#define NIFTI_COPY_ARRAY(field)                                                                    \
    for (size_t i = 0; i < COUNT_OF(to->field); i++)                                               \
        to->field[i] = (__typeof__(to->field[i]))from->field[i];

enum { NIFTI_RGB = 128, NIFTI_RGBA = 2304 };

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
