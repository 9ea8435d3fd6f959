#include <stdlib.h>
#include <string.h>
#include <webp/decode.h>

#include "kernels/io/exif.h"
#include "kernels/io/module.h"
#include "kernels/io/picture.h"

#define RIFF_HEADER_BYTES 12
#define CHUNK_HEADER_BYTES 8
#define MAX_CHUNKS 64 /* that are searched for facts */
#define DECODE_NS_PER_BYTE 6

static corelane_status fail_decoding(VP8StatusCode code, corelane_error *err) {
    if (code == VP8_STATUS_OUT_OF_MEMORY)
        return fail_memory(err);
    return fail(err, CORELANE_FORMAT, "cannot decode the WebP picture: it is %s",
                code == VP8_STATUS_NOT_ENOUGH_DATA ? "cut short" : "damaged");
}

static struct read_plan plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    (void)thread_count;
    const struct input *input = &reader->input;
    return (struct read_plan){*box, input->kind == INPUT_MEMORY ? 0 : (size_t)input->size_bytes,
                              input->size_bytes,
                              (double)view_bytes(&reader->stored) * DECODE_NS_PER_BYTE};
}

static corelane_status read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    (void)box, (void)threads;
    const struct input *input = &reader->input;
    const corelane_view *stored = &reader->stored;
    if (input->kind != INPUT_MEMORY)
        TRY(input_read(input, 0, scratch, (size_t)input->size_bytes, err));
    WebPDecoderConfig config;
    CHECK(WebPInitDecoderConfig(&config));
    config.output.colorspace = stored->shape[2] == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA =
        (WebPRGBABuffer){memory, (int)stored->strides[0], (size_t)view_bytes(stored)};
    VP8StatusCode code = WebPDecode(input->kind == INPUT_MEMORY ? input->memory : scratch,
                                    (size_t)input->size_bytes, &config);
    if (code != VP8_STATUS_OK)
        return fail_decoding(code, err);
    if (config.output.height != stored->shape[0] || config.output.width != stored->shape[1])
        return fail(err, CORELANE_IO, "the file changed while it was being read");
    return CORELANE_OK;
}

/* The contents of a chunk, which the caller frees. `*data` stays NULL if there is no sound one. */
static corelane_status read_chunk(const struct input *input, const char *name, uint8_t **data,
                                  size_t *bytes, corelane_error *err) {
    int64_t at = RIFF_HEADER_BYTES;
    for (int i = 0; i < MAX_CHUNKS && input->size_bytes - at >= CHUNK_HEADER_BYTES; i++) {
        struct {
            char name[4];
            uint32_t bytes;
        } chunk;
        TRY(input_read(input, at, &chunk, sizeof chunk, err));
        at += CHUNK_HEADER_BYTES;
        if (memcmp(chunk.name, name, 4) == 0) {
            if (chunk.bytes == 0 || chunk.bytes > min_i64(input->size_bytes - at, FACT_MAX_BYTES))
                break;
            *data = malloc(*bytes = chunk.bytes);
            return *data ? input_read(input, at, *data, *bytes, err) : fail_memory(err);
        }
        at += (int64_t)chunk.bytes + (chunk.bytes & 1);
    }
    return CORELANE_OK;
}

static corelane_status describe(struct reader *reader, const int64_t shape[3], bool is_extended,
                                corelane_error *err) {
    struct picture_facts facts = {0};
    uint8_t *exif = NULL, *profile = NULL;
    size_t exif_bytes = 0;
    corelane_status status = CORELANE_OK;
    if (is_extended)
        status = read_chunk(&reader->input, "EXIF", &exif, &exif_bytes, err)
                     ?: read_chunk(&reader->input, "ICCP", &profile, &facts.profile_bytes, err);
    if (status == CORELANE_OK) {
        /* Some writers keep the name that EXIF data has in a JPEG. */
        size_t skipped = exif_bytes > 6 && memcmp(exif, "Exif\0", 6) == 0 ? 6 : 0;
        if (exif)
            exif_read(exif + skipped, exif_bytes - skipped, &facts);
        facts.profile = profile;
        status = picture_open(reader, CORELANE_UINT8, shape, &facts, err);
    }
    free(exif);
    free(profile);
    return status;
}

static corelane_status open_webp(struct reader *reader, const struct file_head *head,
                                 corelane_error *err) {
    WebPBitstreamFeatures features;
    VP8StatusCode code = WebPGetFeatures(head->data, head->bytes, &features);
    if (code != VP8_STATUS_OK)
        return fail_decoding(code, err);
    if (features.has_animation)
        return fail(err, CORELANE_FORMAT,
                    "this WebP file is an animation, which is not supported; save its frames as "
                    "pictures");
    /* libwebp's own crops differ from the whole at their edges. */
    reader->is_read_whole = true;
    return describe(reader, (int64_t[]){features.height, features.width, 3 + !!features.has_alpha},
                    memcmp(head->data + RIFF_HEADER_BYTES, "VP8X", 4) == 0, err);
}

FORMAT_MODULE(.open = open_webp, .plan_read = plan_read, .read_box = read_box);
