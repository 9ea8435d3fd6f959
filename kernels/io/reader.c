#include "kernels/io/reader.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/io/gzip_read.h"

/* ISA-L unpacks all that it is given, up to 64 KiB, so a peek gives it little at a time. */
#define PEEK_FETCH_BYTES 512

#define SIGNATURE(offset, text, name)                                                              \
    { offset, sizeof(text) - 1, text, name }

static const struct {
    size_t offset, bytes;
    const char *text, *name;
} foreign_formats[] = {
    SIGNATURE(0, "II*\0", "TIFF"),
    SIGNATURE(0, "MM\0*", "TIFF"),
    SIGNATURE(0, "II+\0", "BigTIFF"),
    SIGNATURE(0, "GIF8", "GIF"),
    SIGNATURE(8, "WEBP", "WebP"),
    SIGNATURE(4, "ftyp", "HEIF, AVIF or MP4"),
    SIGNATURE(4, "jP  ", "JPEG 2000"),
    SIGNATURE(0, "\xff\x4f\xff\x51", "JPEG 2000"),
    SIGNATURE(4, "JXL ", "JPEG XL"),
    SIGNATURE(0, "\xff\x0a", "JPEG XL"),
    SIGNATURE(0, "NRRD", "NRRD"),
    SIGNATURE(0, "ObjectType", "MetaImage"),
    SIGNATURE(0, "\x89HDF", "HDF5"),
    SIGNATURE(0, "MATLAB", "MATLAB"),
    SIGNATURE(0, "PK\3\4", "ZIP (.npz, .pt)"),
    SIGNATURE(257, "ustar", "tar"),
    SIGNATURE(0, "BZh", "bzip2"),
    SIGNATURE(0, "\x28\xb5\x2f\xfd", "Zstandard"),
    SIGNATURE(1, "7zXZ", "xz"),
    SIGNATURE(0, "\x1f\x8b", "gzip inside gzip"),
    SIGNATURE(0, "\xff\xd8\xff", "JPEG inside gzip"),
    SIGNATURE(0, "\x89PNG\r\n", "PNG inside gzip"),
    SIGNATURE(0, "BM", "BMP"),
};

static bool starts_with(const uint8_t *head, const char *text) {
    return memcmp(head, text, strlen(text)) == 0;
}

static corelane_status refuse(const struct reader *reader, const uint8_t *head, size_t head_bytes,
                              corelane_error *err) {
    if (head_bytes == 0)
        return fail(err, CORELANE_FORMAT, "the file is empty");
    if (starts_with(head, "version https://git-lfs"))
        return fail(err, CORELANE_FORMAT,
                    "this is a Git LFS pointer; fetch the data with `git lfs pull`");
    /* Old DICOM files have no preamble, and so no signature. */
    if (starts_with(head + 128, "DICM") || path_has_suffix(reader->input.path, ".dcm"))
        return fail(err, CORELANE_FORMAT,
                    "DICOM is not supported; convert the series to NIfTI with dcm2niix");
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++)
        if (memcmp(head + foreign_formats[i].offset, foreign_formats[i].text,
                   foreign_formats[i].bytes) == 0)
            return fail(err, CORELANE_FORMAT,
                        "the format is %s, which is not supported; use NIfTI, npy, JPEG or PNG",
                        foreign_formats[i].name);
    return fail(err, CORELANE_FORMAT, "the file is not NIfTI, npy, JPEG or PNG");
}

corelane_status reader_peek(const struct reader *reader, void *to, size_t bytes, size_t *done,
                            corelane_error *err) {
    memset(to, 0, bytes);
    if (!reader->is_gzip) {
        *done = (size_t)min_i64((int64_t)bytes, reader->input.size_bytes);
        return input_read(&reader->input, 0, to, *done, err);
    }
    struct gzip_reader gzip;
    uint8_t buffer[PEEK_FETCH_BYTES];
    gzip_reader_init(&gzip, &reader->input, buffer, sizeof buffer);
    return gzip_read_some(&gzip, to, bytes, done, err);
}

/* Finds the file that has `to` where `path` has `from`, with or without .gz and in either case. */
static bool find_sibling(const char *path, const char *from, const char *to,
                         char sibling[PATH_MAX]) {
    size_t length = strlen(path) - (path_has_suffix(path, ".gz") ? 3 : 0);
    if (length < 4 || length + sizeof ".gz" > PATH_MAX ||
        strncasecmp(path + length - 4, from, 4) != 0)
        return false;
    memcpy(sibling, path, length - 4);
    for (int variant = 0; variant < 4; variant++) {
        char *suffix = sibling + length - 4;
        memcpy(suffix, to, 4);
        bool is_gzip = path_has_suffix(path, ".gz") != (variant & 1);
        memcpy(suffix + 4, ".gz", sizeof ".gz");
        suffix[is_gzip ? 7 : 4] = 0;
        for (; variant >= 2 && *suffix; suffix++)
            *suffix = *suffix == '.' ? '.' : (char)(*suffix - 'a' + 'A');
        if (access(sibling, F_OK) == 0)
            return true;
    }
    return false;
}

/* Moves from a pair's header to its voxels, in `path` if that is the one which the user named. */
static corelane_status open_pair_data(struct reader *reader, const char *path,
                                      corelane_error *err) {
    input_close(&reader->input);
    if (!reader->pair_path) {
        char sibling[PATH_MAX];
        if (!find_sibling(path, ".hdr", ".img", sibling))
            return fail(err, CORELANE_IO, "this NIfTI header has no .img file beside it");
        path = reader->pair_path = strdup(sibling);
        if (!path)
            return fail_memory(err);
    }
    TRY(input_open(&reader->input, path, err));
    /* Bare voxels can start with any bytes, so here the name has a say. */
    reader->is_gzip = gzip_has_magic(&reader->input) && path_has_suffix(path, ".gz");
    return CORELANE_OK;
}

static corelane_status open_format(struct reader *reader, const char *path, corelane_error *err) {
    if (starts_with(reader->input.head, "\xff\xd8\xff"))
        return jpeg_open(reader, err);
    if (starts_with(reader->input.head, "\x89PNG"))
        return png_open(reader, err);

    reader->is_gzip = gzip_has_magic(&reader->input);
    uint8_t head[READER_HEAD_BYTES];
    size_t head_bytes;
    TRY(reader_peek(reader, head, sizeof head, &head_bytes, err));
    if (starts_with(head, "\x93NUMPY")) {
        TRY(npy_open(reader, head, head_bytes, err));
    } else if (nifti_has_magic(head)) {
        bool is_pair;
        TRY(nifti_open(reader, head, head_bytes, &is_pair, err));
        if (is_pair)
            TRY(open_pair_data(reader, path, err));
    } else {
        return refuse(reader, head, head_bytes, err);
    }
    return raw_open(reader, err);
}

corelane_status reader_open(struct reader *reader, const char *path,
                            const struct read_options *options, corelane_error *err) {
    *reader = (struct reader){.options = *options, .input.fd = -1};
    char header[PATH_MAX];
    if (find_sibling(path, ".img", ".hdr", header) && !(reader->pair_path = strdup(header)))
        return fail_memory(err);
    TRY(input_open(&reader->input, reader->pair_path ? reader->pair_path : path, err));
    return open_format(reader, path, err);
}

void reader_close(struct reader *reader) {
    input_close(&reader->input);
    free(reader->pair_path);
    reader->pair_path = NULL;
}

corelane_status reader_set_stored(struct reader *reader, corelane_dtype dtype, int ndim,
                                  const int64_t *shape, corelane_error *err) {
    if (corelane_view_init(&reader->stored, NULL, dtype, ndim, shape, err) != CORELANE_OK)
        return fail(err, CORELANE_FORMAT, "the header claims more than the limit of %s",
                    bytes_text(VIEW_MAX_BYTES).text);
    for (int i = 0; i < ndim; i++)
        reader->axes[i] = i;
    return CORELANE_OK;
}

corelane_status reader_set_picture(struct reader *reader, corelane_dtype dtype, int64_t height,
                                   int64_t width, int channels, int orientation,
                                   corelane_error *err) {
    TRY(reader_set_stored(reader, dtype, 3, (int64_t[]){height, width, channels}, err));
    bool is_transposed = (orientation >= 5) != reader->options.transposes_pictures;
    reader->has_channels = channels > 1;
    reader->axes[0] = 2;
    reader->axes[1] = is_transposed;
    reader->axes[2] = !is_transposed;
    reader->is_reversed[0] =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    reader->is_reversed[1] =
        orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    return CORELANE_OK;
}

corelane_view reader_view(const struct reader *reader, int64_t *offset_bytes) {
    const corelane_view *stored = &reader->stored;
    corelane_view view = *stored;
    view.is_label = reader->options.is_label;
    *offset_bytes = 0;
    for (int i = 0; i < view.ndim; i++) {
        int axis = reader->axes[i];
        view.shape[i] = stored->shape[axis];
        view.strides[i] = stored->strides[axis];
        if (reader->is_reversed[axis]) {
            *offset_bytes += (view.shape[i] - 1) * view.strides[i];
            view.strides[i] = -view.strides[i];
        }
    }
    return view;
}

/* Returns false if the window holds nothing. */
static bool map_window(const struct reader *reader, const struct box *window, struct box *stored) {
    for (int i = 0; i < reader->stored.ndim; i++) {
        int axis = reader->axes[i];
        int64_t length = reader->stored.shape[axis];
        int64_t begin = window ? max_i64(window->begin[i], 0) : 0;
        int64_t end = window ? min_i64(window->end[i], length) : length;
        if (begin >= end)
            return false;
        stored->begin[axis] = reader->is_reversed[axis] ? length - end : begin;
        stored->end[axis] = reader->is_reversed[axis] ? length - begin : end;
    }
    return true;
}

corelane_status reader_read(struct reader *reader, const struct box *window, void *memory,
                            void *scratch, corelane_threads *threads, corelane_error *err) {
    struct box stored = {0};
    if (!map_window(reader, window, &stored))
        return CORELANE_OK;
    bool was_closed = reader->input.fd < 0;
    corelane_status status = was_closed ? input_reopen(&reader->input, err) : CORELANE_OK;
    if (status == CORELANE_OK)
        status = reader->decode(reader, &stored, memory, scratch, threads, err);
    if (was_closed)
        input_close(&reader->input);
    return status;
}
