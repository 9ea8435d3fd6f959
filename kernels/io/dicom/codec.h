/* JPEG, JPEG-LS and JPEG 2000, as GDCM decodes them. This header is also read as C++. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum dicom_codec { CODEC_NONE, CODEC_RLE, CODEC_JPEG, CODEC_JPEG_LS, CODEC_JPEG_2000 };

/* One compressed frame, and what its own markers say. */
struct codestream {
    enum dicom_codec codec;
    const uint8_t *data;
    size_t bytes;
    int64_t width, height;
    int samples, precision;
    int word_bytes; /* of a decoded sample: 1, 2 or 4 */
    bool is_signed;
    bool is_rgb, is_ybr; /* once decoded; neither if the stream does not say */
};

/* Fills exactly `bytes` with interleaved samples, and converts no colours but for JPEG 2000's own
 * transform. It is false if the stream is damaged, and such a stream may also abort the process.
 * Safe from several threads at once. */
bool codec_decode(const struct codestream *stream, void *to, size_t bytes);

#ifdef __cplusplus
}
#endif
