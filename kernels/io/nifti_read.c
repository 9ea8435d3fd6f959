#include <math.h>
#include <string.h>

#include "kernels/io/convert.h"
#include "kernels/io/gzip_read.h"
#include "kernels/io/nifti_affine.h"
#include "kernels/io/nifti_facts.h"
#include "kernels/io/raw_read.h"

enum { FIRST_VECTOR_INTENT = 1004, FIRST_CIFTI_INTENT = 3000, LAST_CIFTI_INTENT = 3099 };

/* Each reverses the bytes of a field of `header`, which is of either version. */
#define SWAP_NUMBER(field) convert_swap(&header.field, sizeof header.field, 1);
#define SWAP_ARRAY(field) convert_swap(header.field, sizeof *header.field, COUNT_OF(header.field));
#define SWAP_HEADER()                                                                              \
    SWAP_NUMBER(sizeof_hdr)                                                                        \
    SWAP_NUMBER(vox_offset) NIFTI_NUMBERS(SWAP_NUMBER) NIFTI_ARRAYS(SWAP_ARRAY)

/* 348, 540, or 0 for neither. */
static size_t header_size(const uint8_t *head, bool *is_swapped) {
    uint32_t size;
    memcpy(&size, head, sizeof size);
    *is_swapped = size > UINT16_MAX;
    size = *is_swapped ? __builtin_bswap32(size) : size;
    return size == NIFTI1_SIZE || size == NIFTI2_SIZE ? size : 0;
}

static bool probe(const struct file_head *head) {
    bool is_swapped;
    return header_size(head->data, &is_swapped) != 0;
}

static void read_wide_header(const uint8_t *head, bool is_swapped, struct nifti2_header *to) {
    struct nifti2_header header;
    memcpy(&header, head, sizeof header);
    if (is_swapped) {
        SWAP_HEADER()
    }
    *to = header;
}

static void read_narrow_header(const uint8_t *head, bool is_swapped, struct nifti2_header *to) {
    struct nifti1_header header, *from = &header;
    memcpy(&header, head, sizeof header);
    if (is_swapped) {
        SWAP_HEADER()
        SWAP_NUMBER(glmin)
    }
    bool has_offset = header.vox_offset >= 0 && header.vox_offset <= (float)VIEW_MAX_BYTES;
    *to = (struct nifti2_header){.sizeof_hdr = header.sizeof_hdr,
                                 .vox_offset = has_offset ? (int64_t)header.vox_offset : -1};
    memcpy(to->magic, header.magic, sizeof header.magic);
    NIFTI_NUMBERS(NIFTI_COPY_NUMBER)
    NIFTI_ARRAYS(NIFTI_COPY_ARRAY)
    /* FreeSurfer, and nibabel after it, keep a vector's length here when 16 bits are too few. */
    if (header.dim[1] == -1 && header.dim[2] == 1 && header.dim[3] == 1)
        to->dim[1] = header.glmin;
}

static corelane_status read_type(const struct nifti2_header *header, struct raw_layout *raw,
                                 corelane_error *err) {
    int code = header->datatype;
    raw->samples = code == NIFTI_RGB ? 3 : code == NIFTI_RGBA ? 4 : 1;
    for (raw->dtype = CORELANE_INT8; raw->dtype <= CORELANE_FLOAT64; raw->dtype++)
        if (raw->samples > 1 ? raw->dtype == CORELANE_UINT8
                             : code != 0 && code == nifti_datatype(raw->dtype))
            return CORELANE_OK;
    static const struct {
        int code;
        const char *name;
    } refused[] = {{1, "1-bit"},
                   {32, "complex64"},
                   {1536, "float128"},
                   {1792, "complex128"},
                   {2048, "complex256"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (code == refused[i].code)
            return fail(err, CORELANE_FORMAT, "%s voxels are not supported", refused[i].name);
    return fail(err, CORELANE_FORMAT, "%d is not a NIfTI data type", code);
}

static corelane_status read_scaling(const struct nifti2_header *header, struct raw_layout *raw,
                                    corelane_error *err) {
    raw->slope = header->scl_slope;
    raw->intercept = header->scl_inter;
    raw->is_scaled = raw->samples == 1 && isfinite(raw->slope) && raw->slope != 0 &&
                     (raw->slope != 1 || raw->intercept != 0);
    if (raw->is_scaled && !isfinite(raw->intercept))
        return fail(err, CORELANE_FORMAT, "the header has a slope but its intercept is %g",
                    raw->intercept);
    return CORELANE_OK;
}

static corelane_dtype loaded_dtype(const struct raw_layout *raw, bool is_label) {
    if (!raw->is_scaled)
        return raw->dtype;
    /* Whole numbers are exact in float32 only up to 2^24. */
    double most = ldexp(fabs(raw->slope), 8 * (int)corelane_dtype_size(raw->dtype));
    if (is_label && most + fabs(raw->intercept) > 0x1p24)
        return CORELANE_FLOAT64;
    return dtype_common(raw->dtype, CORELANE_FLOAT32);
}

static corelane_status read_shape(const struct nifti2_header *header, struct reader *reader,
                                  corelane_error *err) {
    if (header->dim[0] < 1 || header->dim[0] > 7)
        return fail(err, CORELANE_FORMAT, "the header claims %" PRId64 " axes", header->dim[0]);
    int rank = (int)header->dim[0], spatial = rank < 3 ? rank : 3;
    int64_t shape[5] = {reader->raw.samples};
    for (int i = 1; i <= rank; i++) {
        if (header->dim[i] < 1)
            return fail(err, CORELANE_FORMAT, "the header's shape %s has a length below 1",
                        shape_text(rank, header->dim + 1).text);
        if (i <= spatial)
            shape[spatial + 1 - i] = header->dim[i];
        else if (__builtin_mul_overflow(shape[0], header->dim[i], &shape[0]))
            shape[0] = INT64_MAX;
    }
    corelane_dtype dtype = loaded_dtype(&reader->raw, reader->options.is_label);
    reader->has_channels = rank > spatial || reader->raw.samples > 1;
    /* The samples of one colour volume are its fastest axis. With several volumes no stride leads
     * from channel to channel, so the samples are moved apart as they are read. */
    bool is_interleaved = reader->raw.samples > 1 && shape[0] == reader->raw.samples;
    if (is_interleaved) {
        shape[spatial + 1] = reader->raw.samples;
        reader->raw.samples = 1;
    }
    TRY(reader_set_stored(reader, dtype, spatial + 1, shape + is_interleaved, err));
    reader->axes.from[0] = is_interleaved ? spatial : 0;
    for (int i = 1; i <= spatial; i++)
        reader->axes.from[i] = spatial + 1 - i - is_interleaved;
    return CORELANE_OK;
}

/* ITK has its own ways with further axes, with units, and with a header that contradicts itself. */
static corelane_status follow_itk(const struct nifti2_header *header, struct reader *reader,
                                  corelane_error *err) {
    if (header->dim[0] < 3 || header->dim[0] > 4 || header->intent_code >= FIRST_VECTOR_INTENT ||
        header->datatype == NIFTI_RGB || header->datatype == NIFTI_RGBA)
        return monai_refuse(MONAI_ITK, "a NIfTI file that is not scalars on 3 or 4 axes", err);
    if (reader->millimetres != 0 && reader->millimetres != 1)
        return monai_refuse(MONAI_ITK, "a NIfTI file that is not in millimetres", err);
    if (!nifti_has_one_geometry(header, &reader->stored))
        return monai_refuse(MONAI_ITK, "a NIfTI file whose forms are unset, sheared or at odds",
                            err);
    reader->has_channels = reader->stored.shape[0] > 1;
    reader->raw.zeroes_non_finite = dtype_is_float(reader->raw.dtype);
    return CORELANE_OK;
}

static corelane_status open_nifti(struct reader *reader, const struct file_head *head,
                                  corelane_error *err) {
    struct raw_layout *raw = &reader->raw;
    size_t size = header_size(head->data, &raw->is_swapped);
    if (head->bytes < size)
        return fail(err, CORELANE_FORMAT, "the NIfTI header is truncated");
    struct nifti2_header header;
    (size == NIFTI1_SIZE ? read_narrow_header : read_wide_header)(head->data, raw->is_swapped,
                                                                  &header);

    bool is_pair = memcmp(header.magic, size == NIFTI1_SIZE ? "ni1" : "ni2", 4) == 0;
    if (!is_pair && memcmp(header.magic, size == NIFTI1_SIZE ? "n+1" : "n+2", 4) != 0)
        return fail(err, CORELANE_FORMAT, "the header has no NIfTI signature%s",
                    size == NIFTI1_SIZE ? "; Analyze 7.5 is not supported" : "");
    if (header.intent_code >= FIRST_CIFTI_INTENT && header.intent_code <= LAST_CIFTI_INTENT)
        return fail(err, CORELANE_FORMAT,
                    "the format is CIFTI-2, which is not supported: it holds a table of surface "
                    "points and voxels, not a volume");
    if (header.vox_offset < 0 || header.vox_offset > VIEW_MAX_BYTES)
        return fail(err, CORELANE_FORMAT, "the header's vox_offset is not a place in a file");
    /* The standard reads an offset inside the header as the first place after it. */
    raw->offset_bytes = max_i64(header.vox_offset, is_pair ? 0 : (int64_t)size + 4);

    TRY(read_type(&header, raw, err));
    TRY(read_scaling(&header, raw, err));
    TRY(read_shape(&header, reader, err));
    TRY(nifti_get_affine(&header, &reader->stored, reader->input.path, reader->options.warnings,
                         err));
    int64_t most_bytes = reader->input.size_bytes * (reader->is_gzip ? DEFLATE_MAX_RATIO : 1);
    TRY(nifti_read_facts(reader, &header,
                         is_pair ? most_bytes : min_i64(raw->offset_bytes, most_bytes), err));
    if (reader->monai_reader == MONAI_ITK)
        TRY(follow_itk(&header, reader, err));
    if (is_pair)
        TRY(reader_open_data_file(reader, err));
    return raw_open(reader, err);
}

const struct format format_nifti = {
    .name = "NIfTI",
    .suffixes = (const struct format_suffix[]){{".nii.gz"},
                                               {".nii"},
                                               {".hdr", SUFFIX_HEADER},
                                               {".hdr.gz", SUFFIX_HEADER},
                                               {".img", SUFFIX_DATA},
                                               {".img.gz", SUFFIX_DATA},
                                               {0}},
    .reads_gzip = true,
    .is_primary = true,
    .is_self_contained = true,
    .monai_readers = MONAI_NIBABEL | MONAI_ITK,
    .probe = probe,
    .open = open_nifti,
    .plan_read = raw_plan_read,
    .read_box = raw_read_box,
    .writer = &nifti_writer,
};
