#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/io/nifti_affine.h"
#include "kernels/io/nifti_facts.h"
#include "kernels/io/raw_write.h"

static void write_narrow_header(const struct nifti2_header *from, struct preamble *preamble) {
    struct nifti1_header header = {
        .sizeof_hdr = NIFTI1_SIZE,
        .vox_offset = (float)(NIFTI1_DATA_OFFSET + preamble->extension_bytes),
        .magic = "n+1",
    };
    struct nifti1_header *to = &header;
    NIFTI_NUMBERS(NIFTI_COPY_NUMBER)
    NIFTI_ARRAYS(NIFTI_COPY_ARRAY)
    memcpy(preamble->header, &header, sizeof header);
    preamble->header_bytes = sizeof header;
}

static corelane_status write_header(struct file_writer *writer, corelane_error *err) {
    corelane_view view = writer->view;
    struct nifti2_header header = {
        .sizeof_hdr = NIFTI2_SIZE,
        .magic = {'n', '+', '2', 0, '\r', '\n', 26, '\n'},
        .datatype = (int16_t)nifti_datatype(writer->info.dtype),
        .bitpix = (int16_t)(8 * corelane_dtype_size(writer->info.dtype)),
        .dim = {view.shape[0] > 1 ? 4 : view.ndim - 1, 1, 1, 1, view.shape[0], 1, 1, 1},
        .scl_slope = 1,
    };
    for (int i = 1; i < view.ndim; i++)
        header.dim[i] = view.shape[i];
    nifti_choose_unit(writer->header.millimetres, &header, &view);
    for (int i = 0; view.has_affine && i < 12; i++)
        if (!(fabs(view.affine[i / 4][i % 4]) <= FLT_MAX / 2))
            return fail(err, CORELANE_INVALID, "the affine is not finite");
    nifti_set_affine(&header, &view);
    struct preamble *preamble = &writer->preamble;
    nifti_write_facts(&writer->header, view.shape[0], &header, preamble);

    int64_t longest = 0;
    for (int i = 1; i < 8; i++)
        longest = max_i64(longest, header.dim[i]);
    if (longest <= INT16_MAX) {
        write_narrow_header(&header, preamble);
        return CORELANE_OK;
    }
    header.vox_offset = NIFTI2_DATA_OFFSET + (int64_t)preamble->extension_bytes;
    memcpy(preamble->header, &header, sizeof header);
    preamble->header_bytes = sizeof header;
    return CORELANE_OK;
}

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    TRY(raw_plan_volume(writer, "NIfTI", err));
    TRY(write_header(writer, err));
    raw_plan_write(writer);
    return CORELANE_OK;
}

const struct format_writer nifti_writer = {plan, raw_begin, raw_write, raw_finish};
