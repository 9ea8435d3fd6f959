/* One gzip member whose chunks are compressed apart, so any thread can take any of them.
 *
 * Chunks go in waves, each to a slot. Once a wave is done, the place of its chunks in the file is
 * known, and each is written by whichever thread next needs its slot. */
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <zlib.h>

#include "kernels/io/deflate_floats.h"
#include "kernels/io/tasks.h"
#include "kernels/io/writer.h"

#define SLOTS_PER_THREAD 4
/* For the header, the trailer, and chunks that grow because they do not compress. */
#define SLOT_SLACK_BYTES 2048
#define HISTORY_BYTES 8
/* The float encoder always spends some hundred bytes on its codes. */
#define FLOATS_MIN_BYTES 8192

struct slot {
    int64_t offset; /* in the file */
    size_t bytes, chunk_bytes;
    uint32_t crc;
    uint8_t data[];
};

struct compressor {
    struct isal_zstream stream;
    union {
        _Alignas(64) uint8_t tokens[ISAL_DEF_LVL2_DEFAULT];
        struct float_tokens float_tokens;
    };
};
_Static_assert(CHUNK_BYTES / sizeof(float) <= DEFLATE_MAX_FLOATS, "a chunk is one call");

struct waves {
    const struct file_writer *writer;
    struct output_file *output;
    uint8_t *slots;
    struct compressor *compressors;
    const uint8_t *data; /* of this wave */
    int64_t offset, bytes;
};

static int64_t chunk_count(int64_t bytes) {
    return (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
}

static int64_t slot_count(const struct file_writer *writer) {
    int64_t wanted = writer->thread_count == 1 ? 1 : SLOTS_PER_THREAD * writer->thread_count;
    return max_i64(min_i64(wanted, chunk_count(writer->payload.bytes)), 1);
}

static size_t slot_room(const struct file_writer *writer) {
    return (size_t)min_i64(writer->payload.bytes, CHUNK_BYTES) + SLOT_SLACK_BYTES;
}

static size_t slot_bytes(const struct file_writer *writer) {
    return round_up(sizeof(struct slot) + slot_room(writer), 64);
}

static struct slot *slot_at(const struct waves *waves, int64_t index) {
    return (struct slot *)(waves->slots + index * slot_bytes(waves->writer));
}

static void append_stored(struct slot *slot, const uint8_t *data, size_t bytes, bool is_last) {
    const uint8_t header[] = {is_last, (uint8_t)bytes, 0, (uint8_t)~bytes, 0xff};
    memcpy(slot->data + slot->bytes, header, sizeof header);
    memcpy(slot->data + slot->bytes + sizeof header, data, bytes);
    slot->bytes += sizeof header + bytes;
}

/* With no history, ISA-L 2.30 hashes its stream's address in place of the third byte, so its output
 * differs now and then between processes. A few stored bytes give it a history. */
static void append_deflated(struct compressor *compressor, const uint8_t *data, size_t bytes,
                            bool is_last, struct slot *slot, size_t room) {
    size_t stored = bytes < HISTORY_BYTES ? bytes : HISTORY_BYTES;
    append_stored(slot, data, stored, is_last && stored == bytes);
    if (stored == bytes)
        return;
    struct isal_zstream *stream = &compressor->stream;
    /* Its initialiser leaves the window's size as it finds it, and scratch is recycled. */
    memset(stream, 0, offsetof(struct isal_zstream, internal_state));
    isal_deflate_init(stream);
    stream->level = 2; /* as fast as level 1 on scans, and up to a tenth smaller */
    stream->level_buf = compressor->tokens;
    stream->level_buf_size = sizeof compressor->tokens;
    stream->flush = is_last ? NO_FLUSH : FULL_FLUSH;
    stream->end_of_stream = is_last;
    CHECK(isal_deflate_set_dict(stream, (uint8_t *)data, HISTORY_BYTES) == COMP_OK);
    stream->next_in = (uint8_t *)data + stored;
    stream->avail_in = (uint32_t)(bytes - stored);
    stream->next_out = slot->data + slot->bytes;
    stream->avail_out = (uint32_t)(room - slot->bytes);
    CHECK(isal_deflate(stream) == COMP_OK && stream->avail_in == 0 && stream->avail_out >= 16);
    slot->bytes += stream->total_out;
}

/* Appends blocks that end on a whole byte and refer to nothing before them. `has_samples` says
 * that the data are float32 measurements. */
static void compress_into(struct compressor *compressor, const uint8_t *data, size_t bytes,
                          bool has_samples, bool is_last, struct slot *slot, size_t room) {
    size_t written = 0;
    if (has_samples && bytes >= FLOATS_MIN_BYTES)
        written = deflate_floats(&compressor->float_tokens, data, bytes / sizeof(float), is_last,
                                 slot->data + slot->bytes, room - slot->bytes);
    slot->bytes += written;
    if (written == 0)
        append_deflated(compressor, data, bytes, is_last, slot, room);
    slot->chunk_bytes += bytes;
    slot->crc = crc32_gzip_refl(slot->crc, data, bytes);
}

static corelane_status flush_slot(const struct waves *waves, struct slot *slot,
                                  corelane_error *err) {
    TRY(output_write_at(waves->output, slot->offset, slot->data, slot->bytes, err));
    *slot = (struct slot){0};
    return CORELANE_OK;
}

static corelane_status compress_chunk(void *context, int64_t index, int thread,
                                      corelane_error *err) {
    static const uint8_t member_header[10] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 255};
    const struct waves *waves = context;
    const struct file_writer *writer = waves->writer;
    struct compressor *compressor = &waves->compressors[thread];
    struct slot *slot = slot_at(waves, index);
    TRY(flush_slot(waves, slot, err));
    int64_t start = index * CHUNK_BYTES, bytes = min_i64(waves->bytes - start, CHUNK_BYTES);
    if (waves->offset + start == 0) {
        memcpy(slot->data, member_header, sizeof member_header);
        slot->bytes = sizeof member_header;
        compress_into(compressor, writer->header, writer->header_bytes, false, bytes == 0, slot,
                      slot_room(writer));
    }
    bool has_samples = writer->payload.dtype == CORELANE_FLOAT32 && !writer->payload.view.is_label;
    if (bytes > 0)
        compress_into(compressor, waves->data + start, (size_t)bytes, has_samples,
                      waves->offset + start + bytes == writer->payload.bytes, slot,
                      slot_room(writer));
    return CORELANE_OK;
}

static corelane_status encode(struct file_writer *writer, struct output_file *output, void *scratch,
                              corelane_threads *threads, corelane_error *err) {
    struct payload *payload = &writer->payload;
    int64_t slots = slot_count(writer);
    struct waves waves = {.writer = writer, .output = output, .slots = scratch};
    payload->band = waves.slots + slots * slot_bytes(writer);
    waves.compressors = (struct compressor *)(payload->band + payload_scratch_bytes(payload));
    for (int64_t i = 0; i < slots; i++)
        *slot_at(&waves, i) = (struct slot){0};

    uint32_t crc = 0;
    struct slot *last = slot_at(&waves, 0);
    do {
        if (payload->bytes > 0)
            waves.data = payload_fetch(payload, waves.offset, threads);
        waves.bytes = min_i64(payload->band_end - waves.offset, slots * CHUNK_BYTES);
        int64_t count = max_i64(chunk_count(waves.bytes), 1);
        TRY(tasks_run(threads, count, compress_chunk, &waves, err));
        for (int64_t i = 0; i < count; i++) {
            last = slot_at(&waves, i);
            last->offset = output->size_bytes;
            output->size_bytes += (int64_t)last->bytes;
            crc = (uint32_t)crc32_combine(crc, last->crc, (z_off_t)last->chunk_bytes);
        }
        waves.offset += waves.bytes;
    } while (waves.offset < payload->bytes);

    uint32_t trailer[2] = {crc, (uint32_t)(writer->header_bytes + (size_t)payload->bytes)};
    memcpy(last->data + last->bytes, trailer, sizeof trailer);
    last->bytes += sizeof trailer;
    for (int64_t i = 0; i < slots; i++)
        TRY(flush_slot(&waves, slot_at(&waves, i), err));
    return CORELANE_OK;
}

void gzip_plan(struct file_writer *writer) {
    /* A lone chunk always runs on the calling thread. */
    size_t compressors = slot_count(writer) == 1 ? 1 : (size_t)writer->thread_count;
    writer->scratch_bytes = (size_t)slot_count(writer) * slot_bytes(writer) +
                            payload_scratch_bytes(&writer->payload) +
                            compressors * sizeof(struct compressor);
    writer->encode = encode;
}
