/* Describes a record once, as a function that both writes and reads it.
 *
 * A record is a msgpack array of its fields. Fields are only ever appended: a reader ignores extra
 * ones and reads missing ones as zero. Reading distrusts the bytes; any fault makes the whole
 * record fail. What was read points into the bytes and the zone.
 */
#pragma once

#include "proto/writer.h"

#define CODEC_MAX_DEPTH 96 /* a step inside another takes nine */

struct codec;
typedef void codec_fn(struct codec *codec, void *record);

/* Appends the record. Running out of memory sets the writer's `failed`. */
void codec_write(struct writer *writer, codec_fn *fields, const void *record);

/* Fills a record that starts as zero. Gives CORELANE_INVALID or CORELANE_NO_MEMORY on failure. */
corelane_status codec_read(struct span bytes, msgpack_zone *zone, codec_fn *fields, void *record,
                           corelane_error *err);

/* For use inside a codec_fn. Writing never changes the record. */
bool codec_is_reading(const struct codec *codec);
void codec_require(struct codec *codec, bool condition);
void codec_bool(struct codec *codec, bool *value);
void codec_u32(struct codec *codec, uint32_t *value);
void codec_u64(struct codec *codec, uint64_t *value);
void codec_i32(struct codec *codec, int32_t *value);
void codec_i64(struct codec *codec, int64_t *value);
void codec_double(struct codec *codec, double *value);
void codec_text(struct codec *codec, const char **text);          /* read as "" if absent */
void codec_optional_text(struct codec *codec, const char **text); /* may be NULL */
void codec_span(struct codec *codec, struct span *bytes);
void codec_record(struct codec *codec, codec_fn *fields, void *record);

/* An enum whose values run from 0 to `last`. */
#define codec_enum(codec, value, last)                                                             \
    do {                                                                                           \
        uint32_t codec_enum_value = *(value);                                                      \
        codec_u32(codec, &codec_enum_value);                                                       \
        codec_require(codec, codec_enum_value <= (last));                                          \
        if (codec_is_reading(codec) && codec_enum_value <= (last))                                 \
            *(value) = codec_enum_value;                                                           \
    } while (0)

/* An array of at most `limit` items. `item` handles one value; see codec_record for several. */
void codec_array(struct codec *codec, void *items, size_t *count, size_t item_bytes, size_t limit,
                 codec_fn *item, bool is_record);
#define codec_values(codec, items, count, limit, item)                                             \
    codec_array(codec, items, count, sizeof **(items), limit, item, false)
#define codec_records(codec, items, count, limit, fields)                                          \
    codec_array(codec, items, count, sizeof **(items), limit, fields, true)

/* Items for codec_values. */
codec_fn codec_text_item, codec_u64_item, codec_i32_item;
