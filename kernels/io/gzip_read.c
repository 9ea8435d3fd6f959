#include "kernels/io/gzip_read.h"

#include "proto/view.h"

#define DISCARD_BYTES (128 << 10)
#define ZLIB_HEADER_BYTES 2
#define MAX_CALL_BYTES (1 << 30) /* ISA-L counts in 32 bits */

enum { HAS_HEADER_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16 };

bool gzip_has_magic(const struct input *input) {
    return input->head[0] == 0x1f && input->head[1] == 0x8b;
}

corelane_status gzip_find_start(const struct input *input, int64_t offset,
                                struct packed_start *start, corelane_error *err) {
    uint8_t magic[2];
    TRY(input_read(input, offset, magic, sizeof magic, err));
    /* Deflate with no dictionary, and a check of the two bytes. */
    bool is_zlib =
        (magic[0] & 0x8f) == 8 && !(magic[1] & 0x20) && (magic[0] << 8 | magic[1]) % 31 == 0;
    *start = (struct packed_start){offset, is_zlib};
    if (!is_zlib && (magic[0] != 0x1f || magic[1] != 0x8b))
        return fail(err, CORELANE_FORMAT,
                    "the header says that the data is compressed, but there is no gzip or zlib at "
                    "byte %" PRId64,
                    offset);
    return CORELANE_OK;
}

void gzip_reader_init(struct gzip_reader *reader, const struct input *input,
                      struct packed_start start, void *buffer, size_t buffer_bytes) {
    reader->input = input;
    reader->is_zlib = start.is_zlib;
    reader->input_offset = start.offset_bytes + (start.is_zlib ? ZLIB_HEADER_BYTES : 0);
    reader->position = 0;
    reader->buffer = buffer;
    reader->buffer_bytes = buffer_bytes;
    reader->is_in_member = start.is_zlib;
    isal_inflate_init(&reader->state);
    reader->state.crc_flag = ISAL_ZLIB_NO_HDR_VER; /* a gzip member sets its own */
}

static bool is_drained(const struct gzip_reader *reader) {
    return reader->state.avail_in == 0 && reader->input_offset == reader->input->size_bytes;
}

static corelane_status fail_truncated(corelane_error *err) {
    return fail(err, CORELANE_FORMAT, "the gzip data is truncated");
}

static corelane_status refill(struct gzip_reader *reader, corelane_error *err) {
    if (reader->state.avail_in > 0)
        return CORELANE_OK;
    int64_t bytes =
        min_i64((int64_t)reader->buffer_bytes, reader->input->size_bytes - reader->input_offset);
    TRY(input_read(reader->input, reader->input_offset, reader->buffer, (size_t)bytes, err));
    reader->input_offset += bytes;
    reader->state.next_in = reader->buffer;
    reader->state.avail_in = (uint32_t)bytes;
    return CORELANE_OK;
}

/* `to` may be NULL. */
static corelane_status take(struct gzip_reader *reader, uint8_t *to, int count,
                            corelane_error *err) {
    for (int i = 0; i < count; i++) {
        if (is_drained(reader))
            return fail_truncated(err);
        TRY(refill(reader, err));
        if (to)
            to[i] = *reader->state.next_in;
        reader->state.next_in++;
        reader->state.avail_in--;
    }
    return CORELANE_OK;
}

static corelane_status skip_text(struct gzip_reader *reader, corelane_error *err) {
    for (uint8_t letter = 1; letter != 0;)
        TRY(take(reader, &letter, 1, err));
    return CORELANE_OK;
}

/* ISA-L 2.30 forgets a member's flags when its header spans two buffers, so we step over it. */
static corelane_status start_member(struct gzip_reader *reader, corelane_error *err) {
    uint8_t fixed[10], extra[2];
    TRY(take(reader, fixed, sizeof fixed, err));
    if (fixed[0] != 0x1f || fixed[1] != 0x8b || fixed[2] != 8)
        return fail(err, CORELANE_FORMAT, "the gzip data is damaged: a member has no valid header");
    if (fixed[3] & HAS_EXTRA) {
        TRY(take(reader, extra, sizeof extra, err));
        TRY(take(reader, NULL, extra[0] | extra[1] << 8, err));
    }
    if (fixed[3] & HAS_NAME)
        TRY(skip_text(reader, err));
    if (fixed[3] & HAS_COMMENT)
        TRY(skip_text(reader, err));
    if (fixed[3] & HAS_HEADER_CRC)
        TRY(take(reader, NULL, 2, err));
    isal_inflate_reset(&reader->state);
    reader->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
    reader->is_in_member = true;
    return CORELANE_OK;
}

/* Zeros may pad a file between and after its members. */
static corelane_status skip_padding(struct gzip_reader *reader, corelane_error *err) {
    while (!is_drained(reader)) {
        TRY(refill(reader, err));
        if (*reader->state.next_in != 0)
            break;
        TRY(take(reader, NULL, 1, err));
    }
    return CORELANE_OK;
}

static corelane_status inflate_step(struct gzip_reader *reader, uint8_t *to, size_t bytes,
                                    size_t *done, corelane_error *err) {
    struct inflate_state *state = &reader->state;
    TRY(refill(reader, err));
    bool was_drained = is_drained(reader);
    state->next_out = to;
    state->avail_out = (uint32_t)min_i64((int64_t)bytes, MAX_CALL_BYTES);
    int result = isal_inflate(state);
    if (result == ISAL_INCORRECT_CHECKSUM)
        return fail(err, CORELANE_FORMAT, "the gzip data is damaged: its checksum is wrong");
    if (result != ISAL_DECOMP_OK)
        return fail(err, CORELANE_FORMAT, "the gzip data is damaged");
    *done = (size_t)(state->next_out - to);
    reader->position += (int64_t)*done;
    reader->is_in_member = state->block_state != ISAL_BLOCK_FINISH;
    return reader->is_in_member && was_drained && *done == 0 ? fail_truncated(err) : CORELANE_OK;
}

corelane_status gzip_read_some(struct gzip_reader *reader, void *to, size_t bytes, size_t *done,
                               corelane_error *err) {
    for (*done = 0; *done < bytes;) {
        if (!reader->is_in_member) {
            TRY(skip_padding(reader, err));
            if (is_drained(reader) || reader->is_zlib)
                break;
            TRY(start_member(reader, err));
        }
        size_t step;
        TRY(inflate_step(reader, (uint8_t *)to + *done, bytes - *done, &step, err));
        *done += step;
    }
    return CORELANE_OK;
}

static corelane_status read_exactly(struct gzip_reader *reader, void *to, size_t bytes,
                                    corelane_error *err) {
    size_t done;
    TRY(gzip_read_some(reader, to, bytes, &done, err));
    if (done < bytes)
        return fail(err, CORELANE_FORMAT,
                    "the file is truncated: it unpacks to only %" PRId64 " bytes",
                    reader->position);
    return CORELANE_OK;
}

corelane_status gzip_read_at(struct gzip_reader *reader, int64_t offset, void *to, size_t bytes,
                             corelane_error *err) {
    CHECK(offset >= reader->position);
    uint8_t discard[DISCARD_BYTES];
    while (reader->position < offset)
        TRY(read_exactly(reader, discard, (size_t)min_i64(offset - reader->position, DISCARD_BYTES),
                         err));
    return read_exactly(reader, to, bytes, err);
}

corelane_status gzip_reader_finish(struct gzip_reader *reader, corelane_error *err) {
    uint8_t discard[DISCARD_BYTES];
    for (size_t done; reader->is_in_member;)
        TRY(inflate_step(reader, discard, sizeof discard, &done, err));
    return CORELANE_OK;
}
