#include "proto/codec.h"

#include "proto/cursor.h"

/* A tiny job is some three hundred of these calls. */
#define FLAT __attribute__((flatten))

struct codec {
    corelane_status status;
    int depth;
    /* Writing */
    struct writer *writer;
    size_t written; /* values in the innermost array */
    /* Reading */
    msgpack_zone *zone;
    struct cursor cursor;
    uint64_t unread; /* values in the innermost array */
};

bool codec_is_reading(const struct codec *codec) {
    return codec->writer == NULL;
}

void codec_require(struct codec *codec, bool condition) {
    if (!condition && codec->status == CORELANE_OK)
        codec->status = CORELANE_INVALID;
}

static void *require_memory(struct codec *codec, void *memory) {
    if (!memory)
        codec->status = CORELANE_NO_MEMORY;
    return memory;
}

/* Counts the next value, and returns whether it is to be written. */
static bool put(struct codec *codec) {
    codec->written++;
    return codec->writer != NULL;
}

static inline int pack_bytes(void *writer, const char *bytes, size_t size) {
    writer_add(writer, bytes, size);
    return 0;
}

/* A fresh packer for each value lets the compiler see through its callback. */
#define PACKER(codec) (&(msgpack_packer){(codec)->writer, pack_bytes})

/* The next value, if it is of one of the two kinds. An absent one is nil. */
static struct token take(struct codec *codec, enum token_kind kind, enum token_kind other) {
    if (codec->unread == 0 || codec->status != CORELANE_OK)
        return (struct token){TOKEN_NIL};
    codec->unread--;
    struct token token = cursor_next(&codec->cursor);
    if (token.kind == kind || token.kind == other)
        return token;
    codec_require(codec, token.kind == TOKEN_NIL);
    return (struct token){TOKEN_NIL};
}

FLAT void codec_bool(struct codec *codec, bool *value) {
    if (put(codec))
        (void)(*value ? msgpack_pack_true(PACKER(codec)) : msgpack_pack_false(PACKER(codec)));
    else
        *value = take(codec, TOKEN_BOOL, TOKEN_NIL).bits;
}

FLAT void codec_u64(struct codec *codec, uint64_t *value) {
    if (put(codec))
        msgpack_pack_uint64(PACKER(codec), *value);
    else
        *value = take(codec, TOKEN_UNSIGNED, TOKEN_NIL).bits;
}

FLAT void codec_i64(struct codec *codec, int64_t *value) {
    if (put(codec)) {
        msgpack_pack_int64(PACKER(codec), *value);
        return;
    }
    struct token token = take(codec, TOKEN_UNSIGNED, TOKEN_NEGATIVE);
    *value = (int64_t)token.bits;
    codec_require(codec, (token.kind == TOKEN_NEGATIVE) == (*value < 0));
}

FLAT void codec_u32(struct codec *codec, uint32_t *value) {
    uint64_t wide = *value;
    codec_u64(codec, &wide);
    codec_require(codec, wide <= UINT32_MAX);
    if (codec_is_reading(codec))
        *value = (uint32_t)wide;
}

FLAT void codec_i32(struct codec *codec, int32_t *value) {
    int64_t wide = *value;
    codec_i64(codec, &wide);
    codec_require(codec, wide >= INT32_MIN && wide <= INT32_MAX);
    if (codec_is_reading(codec))
        *value = (int32_t)wide;
}

void codec_double(struct codec *codec, double *value) {
    if (put(codec))
        msgpack_pack_double(PACKER(codec), *value);
    else
        memcpy(value, &(uint64_t){take(codec, TOKEN_FLOAT64, TOKEN_NIL).bits}, sizeof *value);
}

/* With no data if it is absent. */
static struct span take_span(struct codec *codec, enum token_kind kind) {
    struct token token = take(codec, kind, TOKEN_NIL);
    const char *data = token.kind == kind ? (const char *)codec->cursor.at - token.bits : NULL;
    return (struct span){data, token.bits};
}

FLAT void codec_optional_text(struct codec *codec, const char **text) {
    if (!put(codec)) {
        struct span found = take_span(codec, TOKEN_TEXT);
        if (!found.data)
            return;
        codec_require(codec, !memchr(found.data, 0, found.size));
        *text = require_memory(codec, zone_text(codec->zone, found.data, found.size));
    } else if (*text) {
        size_t length = strlen(*text);
        msgpack_pack_str(PACKER(codec), length);
        writer_add(codec->writer, *text, length);
    } else {
        msgpack_pack_nil(PACKER(codec));
    }
}

void codec_text(struct codec *codec, const char **text) {
    codec_optional_text(codec, text);
    if (codec_is_reading(codec) && !*text)
        *text = "";
}

FLAT void codec_span(struct codec *codec, struct span *bytes) {
    if (put(codec)) {
        msgpack_pack_bin(PACKER(codec), bytes->size);
        writer_add(codec->writer, bytes->data, bytes->size);
    } else {
        *bytes = take_span(codec, TOKEN_BYTES);
    }
}

static void write_record(struct codec *codec, codec_fn *fields, void *record) {
    /* The count is known only afterwards, so the array has a fixed 16-bit one. */
    size_t outer = codec->written, at = codec->writer->size;
    writer_add(codec->writer, "\xdc\0", 3);
    codec->written = 0;
    fields(codec, record);
    CHECK(codec->written <= UINT8_MAX);
    if (!codec->writer->failed)
        codec->writer->data[at + 2] = (char)codec->written;
    codec->written = outer;
}

/* Returns what is left of the array around it. */
static uint64_t enter_array(struct codec *codec) {
    uint64_t count = take(codec, TOKEN_ARRAY, TOKEN_NIL).bits, outer = codec->unread;
    codec_require(codec, ++codec->depth <= CODEC_MAX_DEPTH);
    codec->unread = count;
    return outer;
}

static void leave_array(struct codec *codec, uint64_t outer) {
    if (codec->unread > 0 && codec->status == CORELANE_OK)
        codec_require(codec, cursor_skip(&codec->cursor, codec->unread));
    codec->depth--;
    codec->unread = outer;
}

void codec_record(struct codec *codec, codec_fn *fields, void *record) {
    if (put(codec)) {
        write_record(codec, fields, record);
        return;
    }
    uint64_t outer = enter_array(codec);
    fields(codec, record);
    leave_array(codec, outer);
}

static void each_item(struct codec *codec, char *items, size_t count, size_t item_bytes,
                      codec_fn *item, bool is_record) {
    for (size_t i = 0; i < count; i++) {
        if (is_record)
            codec_record(codec, item, items + i * item_bytes);
        else
            item(codec, items + i * item_bytes);
    }
}

void codec_array(struct codec *codec, void *items, size_t *count, size_t item_bytes, size_t limit,
                 codec_fn *item, bool is_record) {
    char *memory = NULL;
    if (put(codec)) {
        size_t written = codec->written;
        msgpack_pack_array(PACKER(codec), *count);
        memcpy(&memory, items, sizeof memory);
        each_item(codec, memory, *count, item_bytes, item, is_record);
        codec->written = written;
        return;
    }
    uint64_t outer = enter_array(codec);
    size_t found = codec->unread;
    codec_require(codec, found <= limit);
    if (found > 0 && codec->status == CORELANE_OK)
        memory = require_memory(codec, zone_alloc(codec->zone, found, item_bytes));
    *count = memory ? found : 0;
    memcpy(items, &memory, sizeof memory);
    each_item(codec, memory, *count, item_bytes, item, is_record);
    leave_array(codec, outer);
}

void codec_text_item(struct codec *codec, void *record) {
    codec_text(codec, record);
}

void codec_u64_item(struct codec *codec, void *record) {
    codec_u64(codec, record);
}

void codec_i32_item(struct codec *codec, void *record) {
    codec_i32(codec, record);
}

void codec_write(struct writer *writer, codec_fn *fields, const void *record) {
    struct codec codec = {.writer = writer};
    write_record(&codec, fields, (void *)record);
}

corelane_status codec_read(struct span bytes, msgpack_zone *zone, codec_fn *fields, void *record,
                           corelane_error *err) {
    const uint8_t *data = (const uint8_t *)(bytes.data ? bytes.data : "");
    struct codec codec = {.zone = zone, .cursor = {data, data + bytes.size}, .unread = 1};
    codec_record(&codec, fields, record);
    codec_require(&codec, codec.cursor.at == codec.cursor.end);
    if (codec.status == CORELANE_NO_MEMORY)
        return fail_memory(err);
    if (codec.status != CORELANE_OK)
        return fail(err, CORELANE_INVALID, "a malformed message of %zu bytes", bytes.size);
    return CORELANE_OK;
}
