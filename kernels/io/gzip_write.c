/* The elements are cut into chunks at fixed places, and each is compressed apart, so any thread can
 * take any of them.
 *
 * Chunks go in waves, each to a slot. Once a wave is done, the place of its chunks in the file is
 * known, and each is written by whichever thread next needs its slot. Elements that are too few to
 * give every thread a chunk are copied, and wait for the next call. */
#include "kernels/io/gzip_write.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <zlib.h>

#include "kernels/io/deflate_floats.h"
#include "kernels/io/tasks.h"
#include "proto/view.h"

#define CHUNK_BYTES (256 << 10)
#define SLOTS_PER_THREAD 4
/* For the header, the trailer, and chunks that grow because they do not compress. */
#define SLOT_SLACK_BYTES 2048
#define HISTORY_BYTES 8
#define ADLER_START 1
/* The float encoder always spends some hundred bytes on its codes. */
#define FLOATS_MIN_BYTES 8192

static const uint8_t gzip_header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 255};
static const uint8_t zlib_header[] = {0x78, 1};

struct gzip_slot {
    int64_t offset; /* in the file */
    size_t bytes, chunk_bytes;
    uint32_t crc; /* or zlib's Adler-32 */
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

struct gzip_writer {
    _Alignas(64) struct gzip_job job;
    struct output_file *output;
    uint8_t *slots, *waiting;
    struct compressor *compressors;
    int64_t waiting_bytes;
    int64_t compressed_bytes; /* of the elements */
    struct gzip_slot *last;   /* that was filled */
    uint32_t crc;
};

/* Its first chunks are those that waited, and the rest are in `data`. */
struct wave {
    struct gzip_writer *writer;
    int64_t bytes, waited_bytes;
    const uint8_t *data;
};

static int64_t chunk_count(int64_t bytes) {
    return (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
}

static int64_t slot_count(const struct gzip_job *job) {
    int64_t wanted = job->thread_count == 1 ? 1 : SLOTS_PER_THREAD * job->thread_count;
    return max_i64(min_i64(wanted, chunk_count(job->element_bytes)), 1);
}

static size_t slot_room(const struct gzip_job *job) {
    int64_t most = max_i64(job->element_bytes, (int64_t)job->preamble_bytes);
    return (size_t)min_i64(most, CHUNK_BYTES) + SLOT_SLACK_BYTES;
}

static size_t slot_bytes(const struct gzip_job *job) {
    return round_up(sizeof(struct gzip_slot) + slot_room(job), 64);
}

static struct gzip_slot *slot_at(const struct gzip_writer *writer, int64_t index) {
    return (struct gzip_slot *)(writer->slots + index * slot_bytes(&writer->job));
}

/* One chunk for each thread. */
static int64_t round_bytes(const struct gzip_job *job) {
    return (int64_t)job->thread_count * CHUNK_BYTES;
}

static size_t waiting_room(const struct gzip_job *job) {
    return round_up((uint64_t)min_i64(round_bytes(job), job->element_bytes), 64);
}

size_t gzip_writer_bytes(const struct gzip_job *job) {
    /* A lone chunk always runs on the calling thread. */
    size_t compressors = slot_count(job) == 1 ? 1 : (size_t)job->thread_count;
    return sizeof(struct gzip_writer) + (size_t)slot_count(job) * slot_bytes(job) +
           waiting_room(job) + compressors * sizeof(struct compressor);
}

int64_t gzip_good_slab_bytes(const struct gzip_job *job) {
    return slot_count(job) * CHUNK_BYTES;
}

/* Each of these three writes deflate blocks at `to`, and gives their size. */
static size_t write_stored(const uint8_t *data, size_t bytes, bool is_last, uint8_t *to) {
    const uint8_t header[] = {is_last, (uint8_t)bytes, 0, (uint8_t)~bytes, 0xff};
    memcpy(to, header, sizeof header);
    memcpy(to + sizeof header, data, bytes);
    return sizeof header + bytes;
}

/* With no history, ISA-L 2.30 hashes its stream's address in place of the third byte, so its output
 * differs now and then between processes. A few stored bytes give it a history. */
static size_t write_deflated(struct compressor *compressor, const uint8_t *data, size_t bytes,
                             bool is_last, uint8_t *to, size_t room) {
    size_t stored = bytes < HISTORY_BYTES ? bytes : HISTORY_BYTES;
    size_t written = write_stored(data, stored, is_last && stored == bytes, to);
    if (stored == bytes)
        return written;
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
    stream->next_out = to + written;
    stream->avail_out = (uint32_t)(room - written);
    CHECK(isal_deflate(stream) == COMP_OK && stream->avail_in == 0 && stream->avail_out >= 16);
    return written + stream->total_out;
}

/* The blocks end on a whole byte and refer to nothing before them. `is_float_image` says that the
 * data are float32 measurements. */
static size_t write_blocks(struct compressor *compressor, const uint8_t *data, size_t bytes,
                           bool is_float_image, bool is_last, uint8_t *to, size_t room) {
    size_t written = 0;
    if (is_float_image && bytes >= FLOATS_MIN_BYTES && bytes <= CHUNK_BYTES)
        written = deflate_floats(&compressor->float_tokens, data, bytes / sizeof(float), is_last,
                                 to, room);
    return written ?: write_deflated(compressor, data, bytes, is_last, to, room);
}

/* The slot is empty. */
static void compress_into(struct compressor *compressor, const uint8_t *data, size_t bytes,
                          bool is_float_image, bool is_last, struct gzip_slot *slot,
                          const struct gzip_job *job) {
    slot->bytes =
        write_blocks(compressor, data, bytes, is_float_image, is_last, slot->data, slot_room(job));
    slot->chunk_bytes = bytes;
    slot->crc =
        job->is_zlib ? isal_adler32(ADLER_START, data, bytes) : crc32_gzip_refl(0, data, bytes);
}

size_t zlib_pack_scratch_bytes(void) {
    return sizeof(struct compressor);
}

size_t zlib_packed_room(size_t bytes) {
    return bytes + (size_t)chunk_count((int64_t)bytes + 1) * SLOT_SLACK_BYTES;
}

size_t zlib_pack(void *scratch, const uint8_t *data, size_t bytes, bool is_float_image,
                 uint8_t *to) {
    uint32_t checksum = __builtin_bswap32(isal_adler32(ADLER_START, data, bytes));
    uint8_t *end = mempcpy(to, zlib_header, sizeof zlib_header);
    end += write_blocks(scratch, data, bytes, is_float_image, true, end,
                        zlib_packed_room(bytes) - sizeof zlib_header - sizeof checksum);
    return (size_t)((uint8_t *)mempcpy(end, &checksum, sizeof checksum) - to);
}

static corelane_status flush_slot(const struct gzip_writer *writer, struct gzip_slot *slot,
                                  corelane_error *err) {
    TRY(output_write_at(writer->output, slot->offset, slot->data, slot->bytes, err));
    *slot = (struct gzip_slot){0};
    return CORELANE_OK;
}

/* Gives a filled slot the next place in the file. */
static void place_slot(struct gzip_writer *writer, struct gzip_slot *slot) {
    slot->offset = writer->output->size_bytes;
    writer->output->size_bytes += (int64_t)slot->bytes;
    writer->crc = (uint32_t)(writer->job.is_zlib ? adler32_combine : crc32_combine)(
        writer->crc, slot->crc, (z_off_t)slot->chunk_bytes);
    writer->last = slot;
}

corelane_status gzip_writer_begin(void *memory, const struct gzip_job *job,
                                  struct output_file *output, corelane_error *err) {
    struct gzip_writer *writer = memory;
    *writer = (struct gzip_writer){.job = *job, .output = output, .slots = (uint8_t *)(writer + 1)};
    writer->waiting = writer->slots + slot_count(job) * slot_bytes(job);
    writer->compressors = (struct compressor *)(writer->waiting + waiting_room(job));
    for (int64_t i = 0; i < slot_count(job); i++)
        *slot_at(writer, i) = (struct gzip_slot){0};
    writer->crc = job->is_zlib ? ADLER_START : 0;
    return job->is_zlib ? output_append(output, zlib_header, sizeof zlib_header, err)
                        : output_append(output, gzip_header, sizeof gzip_header, err);
}

corelane_status gzip_write_preamble(struct gzip_writer *writer, const uint8_t *data, size_t bytes,
                                    corelane_error *err) {
    struct gzip_slot *slot = slot_at(writer, 0);
    for (size_t at = 0; at < bytes; at += CHUNK_BYTES) {
        TRY(flush_slot(writer, slot, err));
        compress_into(writer->compressors, data + at,
                      (size_t)min_i64((int64_t)(bytes - at), CHUNK_BYTES), false, false, slot,
                      &writer->job);
        place_slot(writer, slot);
    }
    return CORELANE_OK;
}

static corelane_status compress_chunk(void *context, int64_t index, int thread,
                                      corelane_error *err) {
    const struct wave *wave = context;
    const struct gzip_writer *writer = wave->writer;
    struct gzip_slot *slot = slot_at(writer, index);
    TRY(flush_slot(writer, slot, err));
    int64_t start = index * CHUNK_BYTES, bytes = min_i64(wave->bytes - start, CHUNK_BYTES);
    const uint8_t *data = start < wave->waited_bytes ? writer->waiting + start
                                                     : wave->data + (start - wave->waited_bytes);
    bool is_last = writer->compressed_bytes + start + bytes == writer->job.element_bytes;
    compress_into(&writer->compressors[thread], data, (size_t)bytes, writer->job.is_float_image,
                  is_last, slot, &writer->job);
    return CORELANE_OK;
}

/* Of `available` bytes, how many the next wave takes: whole rounds, or all that the file lacks. */
static int64_t wave_bytes(const struct gzip_writer *writer, int64_t available) {
    bool is_end = writer->compressed_bytes + available == writer->job.element_bytes;
    return min_i64(is_end ? available : available - available % round_bytes(&writer->job),
                   slot_count(&writer->job) * CHUNK_BYTES);
}

static void add_waiting(struct gzip_writer *writer, const uint8_t *data, int64_t bytes) {
    memcpy(writer->waiting + writer->waiting_bytes, data, (size_t)bytes);
    writer->waiting_bytes += bytes;
}

corelane_status gzip_write_elements(struct gzip_writer *writer, const uint8_t *data, size_t bytes,
                                    corelane_threads *threads, corelane_error *err) {
    const uint8_t *end = data + bytes;
    struct wave wave = {writer};
    while ((wave.bytes = wave_bytes(writer, writer->waiting_bytes + (end - data))) > 0) {
        /* A chunk's bytes lie together, so one that began in an earlier call is completed. */
        wave.waited_bytes = min_i64(chunk_count(writer->waiting_bytes) * CHUNK_BYTES, wave.bytes);
        wave.data = data + (wave.waited_bytes - writer->waiting_bytes);
        add_waiting(writer, data, wave.data - data);
        TRY(tasks_run(threads, chunk_count(wave.bytes), compress_chunk, &wave, err));
        for (int64_t i = 0; i < chunk_count(wave.bytes); i++)
            place_slot(writer, slot_at(writer, i));
        writer->compressed_bytes += wave.bytes;
        writer->waiting_bytes = 0;
        data = wave.data + (wave.bytes - wave.waited_bytes);
    }
    add_waiting(writer, data, end - data);
    return CORELANE_OK;
}

corelane_status gzip_writer_finish(struct gzip_writer *writer, corelane_error *err) {
    const struct gzip_job *job = &writer->job;
    struct gzip_slot *last = writer->last;
    CHECK(last && writer->compressed_bytes == job->element_bytes);
    if (job->element_bytes == 0)
        last->bytes += write_stored(writer->waiting, 0, true, last->data + last->bytes);
    uint32_t trailer[2] = {writer->crc,
                           (uint32_t)(job->preamble_bytes + (size_t)job->element_bytes)};
    if (job->is_zlib)
        trailer[0] = __builtin_bswap32(trailer[0]);
    size_t trailer_bytes = job->is_zlib ? sizeof *trailer : sizeof trailer;
    memcpy(last->data + last->bytes, trailer, trailer_bytes);
    last->bytes += trailer_bytes;
    writer->output->size_bytes += (int64_t)trailer_bytes;
    for (int64_t i = 0; i < slot_count(job); i++)
        TRY(flush_slot(writer, slot_at(writer, i), err));
    return CORELANE_OK;
}
