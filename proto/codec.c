#include "proto/codec.h"

struct codec {
    corelane_status status;
    int depth;
    /* Writing */
    struct writer *writer;
    msgpack_packer packer;
    size_t written; /* values in the innermost array */
    /* Reading */
    msgpack_zone *zone;
    const msgpack_object *next, *end;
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

/* The packer for the next value, or NULL when reading. */
static msgpack_packer *put(struct codec *codec) {
    codec->written++;
    return codec->writer ? &codec->packer : NULL;
}

/* The next value, or NULL if it is absent or of another type. */
static const msgpack_object *take(struct codec *codec, msgpack_object_type type) {
    if (codec->status != CORELANE_OK || codec->next == codec->end)
        return NULL;
    const msgpack_object *object = codec->next++;
    if (object->type == type)
        return object;
    codec_require(codec, object->type == MSGPACK_OBJECT_NIL);
    return NULL;
}

void codec_bool(struct codec *codec, bool *value) {
    const msgpack_object *object;
    if (put(codec))
        (*value ? msgpack_pack_true : msgpack_pack_false)(&codec->packer);
    else if ((object = take(codec, MSGPACK_OBJECT_BOOLEAN)))
        *value = object->via.boolean;
}

void codec_u64(struct codec *codec, uint64_t *value) {
    const msgpack_object *object;
    if (put(codec))
        msgpack_pack_uint64(&codec->packer, *value);
    else if ((object = take(codec, MSGPACK_OBJECT_POSITIVE_INTEGER)))
        *value = object->via.u64;
}

void codec_i64(struct codec *codec, int64_t *value) {
    if (put(codec)) {
        msgpack_pack_int64(&codec->packer, *value);
        return;
    }
    bool is_negative =
        codec->next != codec->end && codec->next->type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
    const msgpack_object *object = take(codec, is_negative ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                                           : MSGPACK_OBJECT_POSITIVE_INTEGER);
    if (object) {
        *value = object->via.i64;
        codec_require(codec, is_negative == (*value < 0));
    }
}

void codec_u32(struct codec *codec, uint32_t *value) {
    uint64_t wide = *value;
    codec_u64(codec, &wide);
    codec_require(codec, wide <= UINT32_MAX);
    if (codec_is_reading(codec))
        *value = (uint32_t)wide;
}

void codec_i32(struct codec *codec, int32_t *value) {
    int64_t wide = *value;
    codec_i64(codec, &wide);
    codec_require(codec, wide >= INT32_MIN && wide <= INT32_MAX);
    if (codec_is_reading(codec))
        *value = (int32_t)wide;
}

void codec_double(struct codec *codec, double *value) {
    const msgpack_object *object;
    if (put(codec))
        msgpack_pack_double(&codec->packer, *value);
    else if ((object = take(codec, MSGPACK_OBJECT_FLOAT64)))
        *value = object->via.f64;
}

void codec_optional_text(struct codec *codec, const char **text) {
    const msgpack_object *object;
    if (put(codec)) {
        if (!*text) {
            msgpack_pack_nil(&codec->packer);
            return;
        }
        size_t length = strlen(*text);
        msgpack_pack_str(&codec->packer, length);
        writer_add(codec->writer, *text, length);
    } else if ((object = take(codec, MSGPACK_OBJECT_STR))) {
        const msgpack_object_str *found = &object->via.str;
        codec_require(codec, found->size == 0 || !memchr(found->ptr, 0, found->size));
        *text = require_memory(codec, zone_text(codec->zone, found->ptr, found->size));
    }
}

void codec_text(struct codec *codec, const char **text) {
    codec_optional_text(codec, text);
    if (codec_is_reading(codec) && !*text)
        *text = "";
}

void codec_span(struct codec *codec, struct span *bytes) {
    const msgpack_object *object;
    if (put(codec)) {
        msgpack_pack_bin(&codec->packer, bytes->size);
        writer_add(codec->writer, bytes->data, bytes->size);
    } else if ((object = take(codec, MSGPACK_OBJECT_BIN))) {
        *bytes = (struct span){object->via.bin.ptr, object->via.bin.size};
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

/* Where reading goes on after a nested array. */
struct outer {
    const msgpack_object *next, *end;
};

static struct outer enter_array(struct codec *codec) {
    const msgpack_object *array = take(codec, MSGPACK_OBJECT_ARRAY);
    struct outer outer = {codec->next, codec->end};
    codec_require(codec, ++codec->depth <= CODEC_MAX_DEPTH);
    codec->next = codec->end = NULL;
    if (array && array->via.array.size > 0 && codec->status == CORELANE_OK) {
        codec->next = array->via.array.ptr;
        codec->end = codec->next + array->via.array.size;
    }
    return outer;
}

static void leave_array(struct codec *codec, struct outer outer) {
    codec->depth--;
    codec->next = outer.next;
    codec->end = outer.end;
}

void codec_record(struct codec *codec, codec_fn *fields, void *record) {
    if (put(codec)) {
        write_record(codec, fields, record);
        return;
    }
    struct outer outer = enter_array(codec);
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
        msgpack_pack_array(&codec->packer, *count);
        memcpy(&memory, items, sizeof memory);
        each_item(codec, memory, *count, item_bytes, item, is_record);
        codec->written = written;
        return;
    }
    struct outer outer = enter_array(codec);
    size_t found = codec->next ? (size_t)(codec->end - codec->next) : 0;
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

static int pack_bytes(void *writer, const char *bytes, size_t size) {
    writer_add(writer, bytes, size);
    return 0;
}

void codec_write(struct writer *writer, codec_fn *fields, const void *record) {
    struct codec codec = {.writer = writer, .packer = {writer, pack_bytes}};
    write_record(&codec, fields, (void *)record);
}

static uint64_t big_endian(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* msgpack-c reserves memory for whatever count an array declares. This walk shows beforehand that
 * every declared value is present. It also turns away maps and extensions, which we never send. */
static bool is_one_whole_value(struct span bytes) {
    enum { REFUSED, FIXED, BYTES, VALUES };
    static const struct {
        uint8_t kind, size;
    } heads[32] = {
        [0x00] = {FIXED, 0},  [0x02] = {FIXED, 0}, [0x03] = {FIXED, 0}, [0x04] = {BYTES, 1},
        [0x05] = {BYTES, 2},  [0x06] = {BYTES, 4}, [0x0a] = {FIXED, 4}, [0x0b] = {FIXED, 8},
        [0x0c] = {FIXED, 1},  [0x0d] = {FIXED, 2}, [0x0e] = {FIXED, 4}, [0x0f] = {FIXED, 8},
        [0x10] = {FIXED, 1},  [0x11] = {FIXED, 2}, [0x12] = {FIXED, 4}, [0x13] = {FIXED, 8},
        [0x19] = {BYTES, 1},  [0x1a] = {BYTES, 2}, [0x1b] = {BYTES, 4}, [0x1c] = {VALUES, 2},
        [0x1d] = {VALUES, 4},
    };
    const uint8_t *data = (const uint8_t *)bytes.data;
    uint64_t at = 0;
    for (uint64_t owed = 1; owed > 0; owed--) {
        if (at >= bytes.size)
            return false;
        uint8_t head = data[at++];
        if (head < 0x80 || head >= 0xe0)
            continue;
        if (head < 0x90)
            return false;
        if (head < 0xa0) {
            owed += head & 0x0f;
        } else if (head < 0xc0) {
            at += head & 0x1f;
        } else {
            size_t kind = heads[head & 0x1f].kind, size = heads[head & 0x1f].size;
            if (kind == REFUSED || size > bytes.size - at)
                return false;
            uint64_t length = kind == FIXED ? 0 : big_endian(data + at, size);
            at += size;
            *(kind == VALUES ? &owed : &at) += length;
        }
    }
    return at == bytes.size;
}

corelane_status codec_read(struct span bytes, msgpack_zone *zone, codec_fn *fields, void *record,
                           corelane_error *err) {
    msgpack_object root;
    struct codec codec = {.zone = zone, .next = &root, .end = &root + 1};
    codec_require(&codec, is_one_whole_value(bytes));
    if (codec.status == CORELANE_OK) {
        msgpack_unpack_return outcome = msgpack_unpack(bytes.data, bytes.size, NULL, zone, &root);
        if (outcome == MSGPACK_UNPACK_NOMEM_ERROR)
            return fail(err, CORELANE_NO_MEMORY, "out of memory, or a message nested too deeply");
        codec_require(&codec, outcome == MSGPACK_UNPACK_SUCCESS);
    }
    if (codec.status == CORELANE_OK)
        codec_record(&codec, fields, record);
    if (codec.status == CORELANE_NO_MEMORY)
        return fail_memory(err);
    if (codec.status != CORELANE_OK)
        return fail(err, CORELANE_INVALID, "a malformed message of %zu bytes", bytes.size);
    return CORELANE_OK;
}
