#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/io/nifti.h"
#include "kernels/io/writer.h"

#define UNITS_MILLIMETRES 2

static void write_narrow_header(struct file_writer *writer, const struct nifti2_header *wide) {
    struct nifti1_header header = {
        .sizeof_hdr = NIFTI1_SIZE,
        .datatype = wide->datatype,
        .bitpix = wide->bitpix,
        .vox_offset = NIFTI1_DATA_OFFSET,
        .scl_slope = 1,
        .xyzt_units = UNITS_MILLIMETRES,
        .qform_code = (int16_t)wide->qform_code,
        .sform_code = (int16_t)wide->sform_code,
        .magic = "n+1",
    };
    for (int i = 0; i < 8; i++) {
        header.dim[i] = (int16_t)wide->dim[i];
        header.pixdim[i] = (float)wide->pixdim[i];
    }
    for (int i = 0; i < 12; i++)
        header.srow[i] = (float)wide->srow[i];
    for (int i = 0; i < 3; i++) {
        header.quatern[i] = (float)wide->quatern[i];
        header.qoffset[i] = (float)wide->qoffset[i];
    }
    memset(writer->header, 0, NIFTI1_DATA_OFFSET);
    memcpy(writer->header, &header, sizeof header);
    writer->header_bytes = NIFTI1_DATA_OFFSET;
}

static void write_header(struct file_writer *writer, const corelane_view *view,
                         corelane_dtype dtype) {
    struct nifti2_header header = {
        .sizeof_hdr = NIFTI2_SIZE,
        .magic = {'n', '+', '2', 0, '\r', '\n', 26, '\n'},
        .datatype = (int16_t)nifti_datatype(dtype),
        .bitpix = (int16_t)(8 * corelane_dtype_size(dtype)),
        .dim = {view->shape[0] > 1 ? 4 : view->ndim - 1, 1, 1, 1, view->shape[0], 1, 1, 1},
        .vox_offset = NIFTI2_DATA_OFFSET,
        .scl_slope = 1,
        .xyzt_units = UNITS_MILLIMETRES,
    };
    int64_t longest = view->shape[0];
    for (int i = 1; i < view->ndim; i++) {
        header.dim[i] = view->shape[i];
        longest = max_i64(longest, view->shape[i]);
    }
    nifti_set_affine(&header, view);
    if (longest <= INT16_MAX) {
        write_narrow_header(writer, &header);
        return;
    }
    memcpy(writer->header, &header, sizeof header);
    writer->header_bytes = sizeof header;
}

corelane_status nifti_plan(struct file_writer *writer, const corelane_view *view,
                           corelane_error *err) {
    if (view->ndim < 2 || view->ndim > 4 || corelane_view_count(view) == 0)
        return fail(err, CORELANE_INVALID,
                    "NIfTI holds channels and 1 to 3 spatial axes, none empty, not the shape %s; "
                    "save it as .npy",
                    shape_text(view->ndim, view->shape).text);
    for (int i = 0; view->has_affine && i < 12; i++)
        if (!(fabs(view->affine[i / 4][i % 4]) <= FLT_MAX / 2))
            return fail(err, CORELANE_INVALID, "the affine is not finite");

    corelane_view voxels = *view;
    if (voxels.dtype == CORELANE_BOOL)
        voxels.dtype = CORELANE_UINT8;
    corelane_dtype dtype = voxels.dtype == CORELANE_FLOAT16 ? CORELANE_FLOAT32 : voxels.dtype;
    write_header(writer, view, dtype);
    int axes[CORELANE_MAX_DIMS] = {0};
    for (int i = 1; i < view->ndim; i++)
        axes[i] = view->ndim - i;
    payload_init(&writer->payload, &voxels, axes, dtype, writer->thread_count);
    return CORELANE_OK;
}
