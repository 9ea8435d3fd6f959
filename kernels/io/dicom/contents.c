#include "kernels/io/dicom/contents.h"

#include "kernels/io/gzip_read.h"
#include "proto/view.h"

static corelane_status start_unpacking(struct contents *contents, corelane_error *err) {
    contents_close(contents);
    contents->zlib = (z_stream){0};
    if (inflateInit2(&contents->zlib, -MAX_WBITS) != Z_OK)
        return fail_memory(err);
    contents->position = contents->fetched = contents->deflated_at;
    return CORELANE_OK;
}

/* Unpacks the next bytes. */
static corelane_status unpack(struct contents *contents, uint8_t *to, size_t bytes, size_t *done,
                              corelane_error *err) {
    z_stream *zlib = &contents->zlib;
    int result = Z_OK;
    for (*done = 0; *done < bytes && result != Z_STREAM_END;) {
        if (zlib->avail_in == 0) {
            zlib->next_in = contents->packed;
            zlib->avail_in = (uInt)min_i64(sizeof contents->packed,
                                           contents->input->size_bytes - contents->fetched);
            TRY(input_read(contents->input, contents->fetched, zlib->next_in, zlib->avail_in, err));
            contents->fetched += zlib->avail_in;
        }
        zlib->next_out = to + *done;
        zlib->avail_out = (uInt)min_u64(bytes - *done, 1 << 30);
        result = inflate(zlib, Z_NO_FLUSH);
        *done = (size_t)(zlib->next_out - to);
        if (result == Z_BUF_ERROR)
            return fail_cut_short(err);
        if (result != Z_OK && result != Z_STREAM_END)
            return fail(err, CORELANE_FORMAT, "the deflated DICOM file is damaged");
    }
    contents->position += (int64_t)*done;
    return CORELANE_OK;
}

corelane_status contents_read_some(struct contents *contents, int64_t offset, void *to,
                                   size_t bytes, size_t *done, corelane_error *err) {
    if (!contents->deflated_at) {
        *done = (size_t)max_i64(min_i64((int64_t)bytes, contents->input->size_bytes - offset), 0);
        return *done ? input_read(contents->input, offset, to, *done, err) : CORELANE_OK;
    }
    if (!contents->position || offset < contents->position)
        TRY(start_unpacking(contents, err));
    while (contents->position < offset) {
        uint8_t skipped[16384];
        TRY(unpack(contents, skipped, (size_t)min_i64(sizeof skipped, offset - contents->position),
                   done, err));
        if (*done == 0)
            return fail_cut_short(err);
    }
    return unpack(contents, to, bytes, done, err);
}

corelane_status contents_read(struct contents *contents, int64_t offset, void *to, size_t bytes,
                              corelane_error *err) {
    size_t done;
    TRY(contents_read_some(contents, offset, to, bytes, &done, err));
    return done == bytes ? CORELANE_OK : fail_cut_short(err);
}

int64_t contents_most_bytes(const struct contents *contents) {
    int64_t bytes = contents->input->size_bytes, start = contents->deflated_at;
    return start ? start + (bytes - start) * DEFLATE_MAX_RATIO : bytes;
}

void contents_close(struct contents *contents) {
    if (contents->position)
        inflateEnd(&contents->zlib);
    contents->position = 0;
}
