/* Records. Bytes that are spelled out follow the MessagePack specification. */
#include <math.h>
#include <stdlib.h>

#include "proto/codec.h"
#include "tests/support/check.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

static corelane_error err;
static msgpack_zone zone;

enum colour { RED, GREEN, BLUE };

struct sample {
    uint32_t u32;
    int32_t i32;
    uint64_t u64;
    int64_t i64;
    bool flag;
    enum colour colour;
    double number;
    const char *text, *optional_text;
    struct span span;
    uint64_t *values;
    size_t value_count;
    struct sample *children;
    size_t child_count;
};

static void first_two_fields(struct codec *codec, void *record) {
    struct sample *sample = record;
    codec_u32(codec, &sample->u32);
    codec_i32(codec, &sample->i32);
}

static void sample_fields(struct codec *codec, void *record) {
    struct sample *sample = record;
    first_two_fields(codec, record);
    codec_u64(codec, &sample->u64);
    codec_i64(codec, &sample->i64);
    codec_bool(codec, &sample->flag);
    codec_enum(codec, &sample->colour, BLUE);
    codec_double(codec, &sample->number);
    codec_text(codec, &sample->text);
    codec_optional_text(codec, &sample->optional_text);
    codec_span(codec, &sample->span);
    codec_values(codec, &sample->values, &sample->value_count, 3, codec_u64_item);
    codec_records(codec, &sample->children, &sample->child_count, 2, sample_fields);
}

static corelane_status read_sample(struct span bytes, struct sample *sample) {
    *sample = (struct sample){0};
    return codec_read(bytes, &zone, sample_fields, sample, &err);
}

/* The result lives until the next call. */
static struct span write_sample(const struct sample *sample) {
    static struct writer writer;
    writer_clear(&writer);
    codec_write(&writer, sample_fields, sample);
    require(!writer.failed);
    return writer_span(&writer);
}

static const struct span spelled_out = BYTES("\xdc\0\x0c"
                                             "\xcd\x01\x00"
                                             "\xfe"
                                             "\xcf\0\0\0\1\0\0\0\0"
                                             "\xd1\xff\x00"
                                             "\xc3"
                                             "\x02"
                                             "\xcb\x3f\xf8\0\0\0\0\0\0"
                                             "\xa2hi"
                                             "\xc0"
                                             "\xc4\x02\0\1"
                                             "\x92\x07\xcc\x80"
                                             "\x90");

static void a_record_is_a_messagepack_array_of_its_fields(void **state) {
    (void)state;
    uint64_t values[] = {7, 128};
    struct sample sample = {256, -2,   1ULL << 32, -256,        true,   BLUE,
                            1.5, "hi", NULL,       {"\0\1", 2}, values, 2};
    struct span bytes = write_sample(&sample);
    assert_int_equal(bytes.size, spelled_out.size);
    assert_memory_equal(bytes.data, spelled_out.data, bytes.size);

    assert_ok(read_sample(spelled_out, &sample));
    require(sample.u32 == 256 && sample.i32 == -2 && sample.u64 == 1ULL << 32);
    require(sample.i64 == -256 && sample.flag && sample.colour == BLUE && sample.number == 1.5);
    require(!sample.optional_text && sample.span.size == 2 && sample.value_count == 2);
    assert_string_equal(sample.text, "hi");
    assert_memory_equal(sample.span.data, "\0\1", 2);
    assert_memory_equal(sample.values, values, sizeof values);
}

static void integers_survive_on_both_sides_of_every_width(void **state) {
    (void)state;
    for (int bit = 0; bit < 64; bit++) {
        for (int variant = 0; variant < 6; variant++) {
            uint64_t near = (UINT64_C(1) << bit) + (uint64_t)(variant % 3) - 1;
            uint64_t bits = variant < 3 ? near : -near;
            struct sample sent = {(uint32_t)bits, (int32_t)bits, bits, (int64_t)bits}, got;
            assert_ok(read_sample(write_sample(&sent), &got));
            require(got.u32 == sent.u32 && got.i32 == sent.i32);
            require(got.u64 == sent.u64 && got.i64 == sent.i64);
        }
    }
}

static void numbers_keep_their_bits(void **state) {
    (void)state;
    const double numbers[] = {0.0, -0.0, 0.1, 3, INFINITY, -INFINITY, NAN, 0x1p-1074};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sample got;
        assert_ok(read_sample(write_sample(&(struct sample){.number = numbers[i]}), &got));
        assert_memory_equal(&got.number, &numbers[i], sizeof(double));
    }
}

static void text_and_bytes_survive_on_both_sides_of_every_length_class(void **state) {
    (void)state;
    static char text[65537];
    memset(text, 'x', sizeof text - 1);
    const size_t lengths[] = {0, 1, 31, 32, 255, 256, 65535, 65536};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const char *tail = text + sizeof text - 1 - lengths[i];
        struct sample sent = {.optional_text = tail, .span = {text, lengths[i]}}, got;
        assert_ok(read_sample(write_sample(&sent), &got));
        assert_string_equal(got.optional_text, tail);
        assert_int_equal(got.span.size, lengths[i]);
        assert_memory_equal(got.span.data, text, lengths[i]);
    }
}

static void fields_that_an_older_writer_lacks_read_as_zero(void **state) {
    (void)state;
    struct sample got;
    assert_ok(read_sample(BYTES("\x92\x05\xff"), &got));
    require(got.u32 == 5 && got.i32 == -1 && got.u64 == 0 && !got.flag && got.number == 0);
    require(!got.optional_text && got.span.size == 0 && got.value_count == 0);
    assert_string_equal(got.text, "");
}

static void older_pair_fields(struct codec *codec, void *record) {
    struct sample *pair = record;
    codec_record(codec, first_two_fields, &pair[0]);
    codec_record(codec, first_two_fields, &pair[1]);
}

static void newer_pair_fields(struct codec *codec, void *record) {
    struct sample *pair = record;
    codec_record(codec, sample_fields, &pair[0]);
    codec_record(codec, sample_fields, &pair[1]);
    codec_record(codec, sample_fields, &pair[0]);
}

static void fields_that_a_newer_writer_appends_are_passed_over_at_any_depth(void **state) {
    (void)state;
    struct sample child = {.text = "deep", .number = 2, .span = {"abc", 3}}, got[2] = {0};
    struct sample sent[2] = {{1, 2, 1ULL << 40, .children = &child, .child_count = 1}, {3, 4}};
    struct writer writer = {0};
    codec_write(&writer, newer_pair_fields, sent);
    assert_ok(codec_read(writer_span(&writer), &zone, older_pair_fields, got, &err));
    require(got[0].u32 == 1 && got[0].i32 == 2 && got[1].u32 == 3 && got[1].i32 == 4);
    writer_free(&writer);
}

static void a_record_cut_at_any_byte_is_malformed(void **state) {
    (void)state;
    struct sample got;
    for (size_t size = 0; size < spelled_out.size; size++) {
        /* A copy of just that size lets a sanitizer see any read past the end. */
        char *copy = malloc(size ?: 1);
        require(copy);
        struct span cut = {memcpy(copy, spelled_out.data, size), size};
        assert_fails(read_sample(cut, &got), CORELANE_INVALID, "malformed");
        assert_fails(codec_read(cut, &zone, first_two_fields, &got, &err), CORELANE_INVALID,
                     "malformed");
        free(copy);
    }
}

#define NINE_NILS "\xc0\xc0\xc0\xc0\xc0\xc0\xc0\xc0\xc0"

static void wrong_types_ranges_and_counts_are_malformed(void **state) {
    (void)state;
    const struct {
        const char *fault;
        struct span bytes;
    } cases[] = {
        {"no array", BYTES("\x01")},
        {"a map", BYTES("\x81\x01\x01")},
        {"a byte after the record", BYTES("\x90\x00")},
        {"the unused head", BYTES("\x91\xc1")},
        {"text for a number", BYTES("\x91\xa1x")},
        {"a negative count", BYTES("\x91\xff")},
        {"2^32 in 32 bits", BYTES("\x91\xcf\0\0\0\1\0\0\0\0")},
        {"2^31 in 32 signed bits", BYTES("\x92\x00\xce\x80\0\0\0")},
        {"2^63 in 64 signed bits", BYTES("\x94\0\0\0\xcf\x80\0\0\0\0\0\0\0")},
        {"a number for a flag", BYTES("\x95\0\0\0\0\x01")},
        {"a value past the enum", BYTES("\x96\0\0\0\0\xc2\x03")},
        {"a NUL in text", BYTES("\x98\0\0\0\0\xc2\0\xc0\xa2x\0")},
        {"bytes longer than the record", BYTES("\x9a" NINE_NILS "\xc6\xff\xff\xff\xff")},
        {"a list over its limit", BYTES("\x9b" NINE_NILS "\xc0\x94\1\2\3\4")},
        {"a count that nothing backs", BYTES("\xdd\xff\xff\xff\xff\x01")},
        {"an appended extension", BYTES("\x9d" NINE_NILS "\xc0\xc0\xc0\xd4\1\1")},
    };
    struct sample got;
    assert_ok(read_sample(BYTES("\x9d" NINE_NILS "\xc0\x93\1\2\3\xc0\x01"), &got));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (read_sample(cases[i].bytes, &got) != CORELANE_INVALID)
            fail_test("%s was accepted", cases[i].fault);
}

static void nesting_has_a_limit(void **state) {
    (void)state;
    /* A sample and its list of children are two levels. */
    struct sample chain[CODEC_MAX_DEPTH / 2 + 1] = {0}, got;
    for (size_t i = 1; i < COUNT_OF(chain); i++)
        chain[i - 1] = (struct sample){.children = &chain[i], .child_count = 1};
    assert_ok(read_sample(write_sample(&chain[1]), &got));
    assert_fails(read_sample(write_sample(&chain[0]), &got), CORELANE_INVALID, "malformed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_a_messagepack_array_of_its_fields),
        cmocka_unit_test(integers_survive_on_both_sides_of_every_width),
        cmocka_unit_test(numbers_keep_their_bits),
        cmocka_unit_test(text_and_bytes_survive_on_both_sides_of_every_length_class),
        cmocka_unit_test(fields_that_an_older_writer_lacks_read_as_zero),
        cmocka_unit_test(fields_that_a_newer_writer_appends_are_passed_over_at_any_depth),
        cmocka_unit_test(a_record_cut_at_any_byte_is_malformed),
        cmocka_unit_test(wrong_types_ranges_and_counts_are_malformed),
        cmocka_unit_test(nesting_has_a_limit),
    };
    CHECK(msgpack_zone_init(&zone, ZONE_CHUNK_BYTES));
    return cmocka_run_group_tests_name("codec", tests, NULL, NULL);
}
