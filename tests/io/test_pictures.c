#include <stdio.h>
#include <string.h>

#include <jpeglib.h>
#include <zlib.h>

#include "tests/io/files.h"

#define WIDTH 83
#define HEIGHT 69
#define IEND_BYTES 12

struct jpeg_kind {
    J_COLOR_SPACE space;
    int across, down; /* how many luma samples share a chroma sample */
    bool is_progressive;
    int restart_interval;
    bool is_arithmetic;
};

/* Noise, or one colour if `pixel` is given. */
static struct bytes make_jpeg(struct jpeg_kind kind, const uint8_t *pixel) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct codec = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&codec);
    unsigned long size = 1 << 17;
    uint8_t *data = test_memory(size);
    jpeg_mem_dest(&codec, &data, &size);
    bool has_inks = kind.space == JCS_CMYK || kind.space == JCS_YCCK;
    codec.image_width = WIDTH;
    codec.image_height = HEIGHT;
    codec.input_components = has_inks ? 4 : 3;
    codec.in_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_colorspace(&codec, kind.space);
    jpeg_set_quality(&codec, 95, TRUE);
    codec.comp_info[0].h_samp_factor = kind.across;
    codec.comp_info[0].v_samp_factor = kind.down;
    codec.restart_interval = (unsigned)kind.restart_interval;
    codec.arith_code = kind.is_arithmetic;
    if (kind.is_progressive)
        jpeg_simple_progression(&codec);
    jpeg_start_compress(&codec, TRUE);
    uint64_t seed = 1;
    for (uint8_t row[WIDTH * 4]; codec.next_scanline < HEIGHT;) {
        for (int i = 0; i < WIDTH * 4; i++)
            row[i] = pixel ? pixel[i % codec.input_components] : (uint8_t)random_bits(&seed);
        jpeg_write_scanlines(&codec, (JSAMPROW[]){row}, 1);
    }
    jpeg_finish_compress(&codec);
    jpeg_destroy_compress(&codec);
    return (struct bytes){data, size};
}

static struct bytes photo(void) {
    return make_jpeg((struct jpeg_kind){JCS_YCbCr, 2, 2}, NULL);
}

static struct bytes with_chunk(struct bytes file, const char *type, const void *data,
                               uint32_t size) {
    file = bytes_join(file, &(uint32_t){__builtin_bswap32(size)}, 4);
    file = bytes_join(bytes_join(file, type, 4), data, size);
    uint32_t crc = (uint32_t)crc32(0, file.data + file.size - size - 4, size + 4);
    return bytes_join(file, &(uint32_t){__builtin_bswap32(crc)}, 4);
}

/* The data is one row of `size` bytes, whatever the header says. */
static const char *make_png(uint32_t width, uint32_t height, uint8_t depth, uint8_t colour_type,
                            const char *row, size_t size) {
    struct {
        uint32_t width, height;
        uint8_t rest[5];
    } header = {__builtin_bswap32(width), __builtin_bswap32(height), {depth, colour_type}};
    struct bytes file = bytes_join((struct bytes){0}, "\x89PNG\r\n\x1a\n", 8);
    file = with_chunk(file, "IHDR", &header, 13);
    if (colour_type == 3) {
        file = with_chunk(file, "PLTE", (uint8_t[]){1, 2, 3, 4, 5, 6, 7, 8, 9}, 9);
        file = with_chunk(file, "tRNS", "\0", 1);
    }
    struct bytes filtered = bytes_join((struct bytes){(uint8_t[]){0}, 1}, row, size);
    uint8_t packed[128];
    uLongf packed_size = sizeof packed;
    require(compress(packed, &packed_size, filtered.data, filtered.size) == Z_OK);
    file = with_chunk(file, "IDAT", packed, (uint32_t)packed_size);
    return file_with("made.png", with_chunk(file, "IEND", "", 0));
}

static void jpeg_window_has_the_pixels_of_a_full_decode(void **state) {
    (void)state;
    const struct jpeg_kind kinds[] = {
        {JCS_YCbCr, 1, 1},       {JCS_YCbCr, 2, 1},       {JCS_YCbCr, 1, 2},
        {JCS_YCbCr, 2, 2},       {JCS_YCbCr, 4, 1},       {JCS_YCbCr, 4, 2},
        {JCS_YCbCr, 2, 2, true}, {JCS_YCbCr, 1, 2, true}, {JCS_YCbCr, 2, 2, false, 3},
        {JCS_GRAYSCALE, 1, 1},   {JCS_GRAYSCALE, 2, 2},   {JCS_GRAYSCALE, 2, 2, true},
        {JCS_CMYK, 1, 1},        {JCS_YCCK, 2, 2},        {JCS_RGB, 1, 1}};
    uint64_t seed = 1;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const char *path = file_with("photo.jpg", make_jpeg(kinds[kind], NULL));
        corelane_view whole = load(path);
        for (int i = 0; i < 150; i++) {
            corelane_box window = random_window(&seed, &whole);
            corelane_view part = load_with(path, (struct load_options){.window = &window});
            assert_same_values(part, cropped(whole, &window));
        }
    }
}

static void jpeg_box_grows_to_all_channels_and_costs_more_further_down(void **state) {
    (void)state;
    struct source *source = open_path(file_with("photo.jpg", photo()), (struct load_options){0});
    struct read_plan top = source_plan_read(source, &(corelane_box){{1, 0, 40}, {2, 10, 50}});
    assert_memory_equal(&top.box, (&(corelane_box){{0, 0, 40}, {3, 10, 50}}), sizeof top.box);
    struct read_plan bottom = source_plan_read(source, &(corelane_box){{0, 59, 40}, {3, 69, 50}});
    require(top.cost_ns < bottom.cost_ns && top.file_bytes * 4 < bottom.file_bytes);
}

static void cmyk_and_ycck_decode_to_rgb(void **state) {
    (void)state;
    for (J_COLOR_SPACE space = JCS_CMYK; space <= JCS_YCCK; space++) {
        struct bytes file =
            make_jpeg((struct jpeg_kind){space, 1, 1}, (uint8_t[]){250, 100, 0, 204});
        corelane_view view = load(file_with("inks.jpg", file));
        assert_shape(&view, SHAPE(3, HEIGHT, WIDTH));
        for (int channel = 0; channel < 3; channel++)
            assert_near(value_at(&view, channel * HEIGHT * WIDTH), ((int[]){200, 80, 0})[channel],
                        3);
    }
}

static const char *with_orientation(struct bytes file, uint8_t orientation) {
    uint8_t little[] = "\xff\xd8\xff\xe1\0\036Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0?\0\0";
    uint8_t big[] = "\xff\xd8\xff\xe1\0\036Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0?\0";
    little[30] = big[31] = orientation;
    struct bytes start = {orientation % 2 ? little : big, sizeof little};
    return file_with("turned.jpg", bytes_join(start, file.data + 2, file.size - 2));
}

static void all_eight_exif_orientations_apply_on_request(void **state) {
    (void)state;
    enum { TOP_RIGHT = WIDTH - 1, BOTTOM_LEFT = (HEIGHT - 1) * WIDTH, LAST = HEIGHT * WIDTH - 1 };
    /* The stored pixel that shows at the top left, and the steps to the right and downwards. */
    const int64_t walks[9][3] = {{0, 1, WIDTH},
                                 {0, 1, WIDTH},
                                 {TOP_RIGHT, -1, WIDTH},
                                 {LAST, -1, -WIDTH},
                                 {BOTTOM_LEFT, 1, -WIDTH},
                                 {0, WIDTH, 1},
                                 {BOTTOM_LEFT, -WIDTH, 1},
                                 {LAST, -WIDTH, -1},
                                 {TOP_RIGHT, WIDTH, -1}};
    struct bytes file = photo();
    corelane_view stored = load(file_with("photo.jpg", file));
    uint64_t seed = 1;
    for (uint8_t orientation = 0; orientation <= 8; orientation++) {
        const char *path = with_orientation(file, orientation);
        assert_same_values(load(path), stored);
        const int64_t *walk = walks[orientation];
        corelane_view expected = {element_at(&stored, walk[0]),
                                  CORELANE_UINT8,
                                  3,
                                  {3, HEIGHT, WIDTH},
                                  {1, walk[2] * 3, walk[1] * 3}};
        if (orientation >= 5) {
            expected.shape[1] = WIDTH;
            expected.shape[2] = HEIGHT;
        }
        struct load_options options = {.applies_exif = true};
        assert_same_values(load_with(path, options), expected);
        for (int i = 0; i < 10; i++) {
            corelane_box window = random_window(&seed, &expected);
            options.window = &window;
            assert_same_values(load_with(path, options), cropped(expected, &window));
            /* A stack has one order, so a turned file is moved into it. */
            corelane_error err;
            corelane_view part;
            corelane_box second = window;
            second.begin[0] += 3;
            second.end[0] += 3;
            options.window = &second;
            assert_ok(load_paths((const char *[]){path, path}, 2, options, &part, &err));
            assert_same_values(part, cropped(expected, &window));
        }
    }
}

static void half_a_jpeg_is_an_error_whatever_the_window(void **state) {
    (void)state;
    for (int is_progressive = 0; is_progressive < 2; is_progressive++) {
        struct bytes file = make_jpeg((struct jpeg_kind){JCS_YCbCr, 2, 2, is_progressive}, NULL);
        file.size /= 2;
        const char *path = file_with("half.jpg", file);
        assert_refused(path, CORELANE_FORMAT, "truncated");
        corelane_error err;
        corelane_view view;
        struct load_options options = {.window = &(corelane_box){.end = {3, 1, 1}}};
        assert_fails(load_paths(&path, 1, options, &view, &err), CORELANE_FORMAT, "truncated");
        assert_refused(file_with("closed.jpg", bytes_join(file, "\xff\xd9", 2)), CORELANE_FORMAT,
                       "premature end");
    }
}

static void half_an_arithmetic_jpeg_with_an_end_marker_is_an_error(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        struct jpeg_kind kind = {JCS_YCbCr, 2, 2, i & 1, i & 2};
        corelane_view huffman = load(file_with("huffman.jpg", make_jpeg(kind, NULL)));
        kind.is_arithmetic = true;
        struct bytes file = make_jpeg(kind, NULL);
        assert_same_values(load(file_with("whole.jpg", file)), huffman);
        assert_same_values(load(file_with("longer.jpg", bytes_join(file, "\n", 1))), huffman);
        file.size /= 2;
        const char *path = file_with("closed.jpg", bytes_join(file, "\xff\xd9", 2));
        assert_refused(path, CORELANE_FORMAT, "JPEG");
        static const char padded_end[3000] = "\xff\xd9";
        assert_refused(file_with("padded.jpg", bytes_join(file, padded_end, sizeof padded_end)),
                       CORELANE_FORMAT, "JPEG");
        corelane_error err;
        corelane_view view;
        struct load_options options = {.window = &(corelane_box){.end = {3, 1, 1}}};
        assert_fails(load_paths(&path, 1, options, &view, &err), CORELANE_FORMAT, "JPEG");
        /* Its encoder drops nearly all of a plain picture's bytes. */
        corelane_view plain = load(file_with("grey.jpg", make_jpeg(kind, (uint8_t[]){99, 99, 99})));
        assert_int_equal(*(uint8_t *)element_at(&plain, corelane_view_count(&plain) - 1), 99);
    }
}

static void jpeg_that_lacks_only_its_end_marker_loads(void **state) {
    (void)state;
    struct bytes file = photo();
    corelane_view whole = load(file_with("whole.jpg", file));
    file.size -= 2;
    assert_same_values(load(file_with("open.jpg", file)), whole);
}

static void crop_of_a_jpeg_with_only_early_scans_is_part_of_the_whole(void **state) {
    (void)state;
    struct bytes file = make_jpeg((struct jpeg_kind){JCS_YCbCr, 2, 2, true}, NULL);
    uint64_t seed = 1;
    uint8_t *scan = memmem(file.data, file.size, "\xff\xda", 2);
    for (int scans = 1; scans <= 4; scans++) {
        require(scan);
        scan = memmem(scan + 2, file.size - (size_t)(scan + 2 - file.data), "\xff\xda", 2);
        require(scan);
        struct bytes early = {file.data, (size_t)(scan - file.data)};
        const char *path = file_with("early.jpg", bytes_join(early, "\xff\xd9", 2));
        corelane_view whole = load(path);
        for (int i = 0; i < 20; i++) {
            corelane_box window = random_window(&seed, &whole);
            corelane_view part = load_with(path, (struct load_options){.window = &window});
            assert_same_values(part, cropped(whole, &window));
        }
    }
}

static void pictures_larger_than_their_files_are_refused(void **state) {
    (void)state;
    struct bytes file = photo();
    uint8_t *frame = memmem(file.data, file.size, "\xff\xc0", 2);
    require(frame);
    frame[5] = frame[7] = 0xf0;
    assert_refused(file_with("huge.jpg", file), CORELANE_FORMAT, "can hold");
    assert_refused(make_png(90000, 90000, 8, 0, "a", 1), CORELANE_FORMAT, "can hold");
}

static void sixteen_bit_png_is_exact(void **state) {
    (void)state;
    assert_values(load(make_png(2, 1, 16, 0, "\1\2\xff\xfe", 4)), 258, 65534);
    corelane_view colour = load(make_png(1, 1, 16, 2, "\1\2\3\4\5\6", 6));
    assert_shape(&colour, SHAPE(3, 1, 1));
    assert_values(colour, 258, 772, 1286);
}

static void palette_gives_colours_but_indices_for_a_label(void **state) {
    (void)state;
    const char *path = make_png(2, 1, 2, 3, "\x80", 1);
    assert_values(load(path), 7, 1, 8, 2, 9, 3);
    assert_values(load_with(path, (struct load_options){.is_label = true}), 2, 0);
}

static void one_bit_png_nine_pixels_wide_decodes(void **state) {
    (void)state;
    const char *path = make_png(9, 1, 1, 0, "\xa1\x80", 2);
    assert_values(load(path), 255, 0, 255, 0, 0, 0, 0, 255, 255);
    assert_values(load_with(path, (struct load_options){.is_label = true}), 1, 0, 1, 0, 0, 0, 0, 1,
                  1);
}

static void damaged_png_is_an_error(void **state) {
    (void)state;
    struct bytes file = file_bytes(make_png(2, 1, 8, 0, "ab", 2));
    for (size_t size = 4; size < file.size - IEND_BYTES; size++)
        assert_refused(file_with("cut.png", (struct bytes){file.data, size}), CORELANE_FORMAT,
                       "truncated");
    file.data[file.size - 13] ^= 1;
    assert_refused(file_with("bad.png", file), CORELANE_FORMAT, "CRC");
}

static void png_with_all_its_pixels_needs_no_end_chunk(void **state) {
    (void)state;
    struct bytes file = file_bytes(make_png(2, 1, 8, 0, "ab", 2));
    for (size_t size = file.size - IEND_BYTES; size < file.size; size++)
        assert_values(load(file_with("open.png", (struct bytes){file.data, size})), 'a', 'b');
}

static void png_survives_saving_from_any_layout(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 9; i++) {
        corelane_dtype dtype = i == 8 ? CORELANE_BOOL : i < 4 ? CORELANE_UINT8 : CORELANE_UINT16;
        corelane_view view = random_view(&seed, dtype, SHAPE(1 + i % 4, 37, 21));
        corelane_view strided = scrambled(&seed, &view);
        assert_same_values(
            load_with(save("x.png", &strided), (struct load_options){.is_label = true}), view);
    }
}

static void saved_jpeg_is_close_to_its_source(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int channels = 1; channels <= 3; channels += 2) {
        corelane_view view = random_view(&seed, CORELANE_UINT8, SHAPE(channels, 300, 290));
        corelane_view back = load(save("x.JPEG", &view));
        assert_shape(&back, view.ndim, view.shape);
        for (int64_t i = 0; i < corelane_view_count(&view); i++)
            assert_near(value_at(&back, i), value_at(&view, i), 30);
    }
}

static void what_a_picture_cannot_hold_is_refused(void **state) {
    (void)state;
    corelane_error err;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_FLOAT32, SHAPE(3, 4, 5));
    assert_fails(try_save(temp_path("x.png"), &view, NULL, &err), CORELANE_INVALID, "float32");
    assert_fails(try_save(temp_path("x.jpg"), &view, NULL, &err), CORELANE_INVALID, "float32");
    view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(9, 4, 3));
    assert_fails(try_save(temp_path("x.png"), &view, NULL, &err), CORELANE_INVALID, "(9, 4, 3)");
    view.shape[0] = 1;
    view.is_label = true;
    assert_fails(try_save(temp_path("x.jpg"), &view, NULL, &err), CORELANE_INVALID, "label");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(jpeg_window_has_the_pixels_of_a_full_decode),
        FILES_TEST(jpeg_box_grows_to_all_channels_and_costs_more_further_down),
        FILES_TEST(cmyk_and_ycck_decode_to_rgb),
        FILES_TEST(all_eight_exif_orientations_apply_on_request),
        FILES_TEST(half_a_jpeg_is_an_error_whatever_the_window),
        FILES_TEST(pictures_larger_than_their_files_are_refused),
        FILES_TEST(sixteen_bit_png_is_exact),
        FILES_TEST(palette_gives_colours_but_indices_for_a_label),
        FILES_TEST(one_bit_png_nine_pixels_wide_decodes),
        FILES_TEST(damaged_png_is_an_error),
        FILES_TEST(png_with_all_its_pixels_needs_no_end_chunk),
        FILES_TEST(half_an_arithmetic_jpeg_with_an_end_marker_is_an_error),
        FILES_TEST(jpeg_that_lacks_only_its_end_marker_loads),
        FILES_TEST(crop_of_a_jpeg_with_only_early_scans_is_part_of_the_whole),
        FILES_TEST(png_survives_saving_from_any_layout),
        FILES_TEST(saved_jpeg_is_close_to_its_source),
        FILES_TEST(what_a_picture_cannot_hold_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
