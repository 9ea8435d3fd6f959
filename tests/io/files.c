#include "tests/io/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "kernels/pointwise/stage.h"

#define GZIP_WINDOW_BITS (16 + 15)

static void **blocks;
static size_t block_count;

void *test_memory(size_t bytes) {
    void **grown = realloc(blocks, (block_count + 1) * sizeof *blocks);
    require(grown);
    blocks = grown;
    require(posix_memalign(&blocks[block_count], 64, bytes + !bytes) == 0);
    return memset(blocks[block_count++], 0, bytes);
}

int files_teardown(void **state) {
    (void)state;
    while (block_count > 0)
        free(blocks[--block_count]);
    return 0;
}

struct bytes bytes_join(struct bytes first, const void *second, size_t size) {
    struct bytes joined = {test_memory(first.size + size), first.size + size};
    if (first.size > 0)
        memcpy(joined.data, first.data, first.size);
    memcpy(joined.data + first.size, second, size);
    return joined;
}

struct bytes bytes_gzip(struct bytes contents) {
    z_stream stream = {.next_in = contents.data, .avail_in = (uInt)contents.size};
    require(deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, contents.size);
    uint8_t *data = stream.next_out = test_memory(stream.avail_out);
    require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&stream);
    return (struct bytes){data, stream.total_out};
}

struct bytes bytes_gunzip(struct bytes packed) {
    z_stream stream = {.next_in = packed.data, .avail_in = (uInt)packed.size};
    memcpy(&stream.avail_out, packed.data + packed.size - 4, 4);
    uint8_t *data = stream.next_out = test_memory(stream.avail_out);
    require(inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK);
    require(inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in == 0);
    inflateEnd(&stream);
    return (struct bytes){data, stream.total_out};
}

struct bytes file_bytes(const char *path) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    struct bytes contents = {test_memory(size), size};
    require(fseek(file, 0, SEEK_SET) == 0 && fread(contents.data, 1, size, file) == size);
    fclose(file);
    return contents;
}

const char *file_with(const char *name, struct bytes contents) {
    const char *path = temp_path(name);
    remove(path);
    FILE *file = fopen(path, "wb");
    require(file && fwrite(contents.data, 1, contents.size, file) == contents.size);
    require(fclose(file) == 0);
    return path;
}

corelane_status load_paths(const char *const *paths, size_t count, struct load_options options,
                           corelane_view *view, corelane_error *err) {
    static const corelane_arg unset;
    const corelane_arg *args[] = {
        &(corelane_arg){.is_set = options.channel_dim, .text = options.channel_dim},
        &(corelane_arg){.is_set = true, .flag = options.applies_exif},
        &unset,
        &unset,
        &unset,
        &unset};
    struct source *source;
    TRY(source_open(paths, count, args, options.is_label, corelane_threads_count(options.threads),
                    NULL, &source, err));
    const struct source_layout *layout = source_layout(source);
    uint8_t *memory = memset(test_memory(layout->bytes), UNTOUCHED, layout->bytes);
    *view = layout->view;
    view->data = memory + layout->offset_bytes;
    corelane_status status = source_read(source, options.window, memory,
                                         test_memory(layout->scratch_bytes), options.threads, err);
    source_close(source);
    return status;
}

corelane_view load_with(const char *path, struct load_options options) {
    corelane_error err;
    corelane_view view;
    assert_ok(load_paths(&path, 1, options, &view, &err));
    return view;
}

corelane_view load(const char *path) {
    return load_with(path, (struct load_options){0});
}

void assert_refused(const char *path, corelane_status status, const char *text) {
    corelane_error err = {0};
    corelane_view view;
    assert_fails(load_paths(&path, 1, (struct load_options){0}, &view, &err), status, text);
    require(strstr(err.message, path));
}

corelane_status try_save(const char *path, const corelane_view *view, corelane_threads *threads,
                         corelane_error *err) {
    const corelane_arg *args[] = {&(corelane_arg){.is_set = true, .integer = 95}};
    corelane_view planned = *view;
    planned.data = NULL;
    size_t bytes;
    TRY(sink_plan(path, &planned, args, corelane_threads_count(threads), &bytes, err));
    return sink_write(path, view, args, memset(test_memory(bytes), UNTOUCHED, bytes), threads, err);
}

const char *save(const char *name, const corelane_view *view) {
    corelane_error err;
    const char *path = temp_path(name);
    assert_ok(try_save(path, view, NULL, &err));
    return path;
}

corelane_view random_view(uint64_t *seed, corelane_dtype dtype, int ndim, const int64_t *shape) {
    corelane_error err;
    corelane_view view;
    assert_ok(corelane_view_init(&view, NULL, dtype, ndim, shape, &err));
    int64_t count = corelane_view_count(&view);
    uint8_t *values = test_memory((size_t)count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (uint8_t)random_below(seed, dtype == CORELANE_BOOL ? 2 : 100);
    view.data = test_memory((size_t)view_bytes(&view));
    cast_row(CORELANE_UINT8, values, dtype, view.data, count);
    return view;
}

corelane_view scrambled(uint64_t *seed, const corelane_view *view) {
    corelane_view copy = *view;
    int order[CORELANE_MAX_DIMS] = {0};
    for (int i = 0; i < view->ndim; i++) {
        int other = (int)random_below(seed, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    int64_t size = (int64_t)corelane_dtype_size(view->dtype), span = size, offset = 0;
    for (int i = 0; i < view->ndim; i++) {
        int axis = order[i];
        bool is_reversed = random_below(seed, 3) == 0;
        copy.strides[axis] = is_reversed ? -span : span;
        offset += is_reversed ? span * (view->shape[axis] - 1) : 0;
        span *= view->shape[axis] + random_below(seed, 2);
    }
    copy.data = (char *)test_memory((size_t)span) + offset;
    for (int64_t i = 0, count = corelane_view_count(view); i < count; i++)
        memcpy(element_at(&copy, i), element_at(view, i), (size_t)size);
    return copy;
}

struct box random_window(uint64_t *seed, const corelane_view *view) {
    struct box window = {0};
    for (int i = 0; i < view->ndim; i++) {
        int64_t a = random_below(seed, view->shape[i]), b = random_below(seed, view->shape[i]);
        bool is_whole = random_below(seed, 4) == 0;
        window.begin[i] = is_whole ? 0 : min_i64(a, b);
        window.end[i] = is_whole ? view->shape[i] : max_i64(a, b) + 1;
    }
    return window;
}

corelane_view cropped(corelane_view view, const struct box *window) {
    for (int i = 0; i < view.ndim; i++) {
        view.data = (char *)view.data + window->begin[i] * view.strides[i];
        view.shape[i] = window->end[i] - window->begin[i];
    }
    return view;
}

void *element_at(const corelane_view *view, int64_t place) {
    char *at = view->data;
    for (int i = view->ndim - 1; i >= 0; place /= view->shape[i--])
        at += place % view->shape[i] * view->strides[i];
    return at;
}

double value_at(const corelane_view *view, int64_t place) {
    double value;
    cast_row(view->dtype, element_at(view, place), CORELANE_FLOAT64, &value, 1);
    return value;
}

void assert_shape(const corelane_view *view, int ndim, const int64_t *shape) {
    assert_string_equal(shape_text(view->ndim, view->shape).text, shape_text(ndim, shape).text);
}

void assert_same_values(corelane_view a, corelane_view b) {
    assert_shape(&a, b.ndim, b.shape);
    size_t size = corelane_dtype_size(a.dtype);
    for (int64_t i = 0, count = corelane_view_count(&a); i < count; i++)
        if (a.dtype == b.dtype ? memcmp(element_at(&a, i), element_at(&b, i), size) != 0
                               : value_at(&a, i) != value_at(&b, i))
            fail_test("element %" PRId64 " of %s is %g, not %g", i,
                      shape_text(a.ndim, a.shape).text, value_at(&a, i), value_at(&b, i));
}

void assert_values_in(corelane_view view, const double *values, int64_t count) {
    assert_int_equal(corelane_view_count(&view), count);
    for (int64_t i = 0; i < count; i++)
        assert_near(value_at(&view, i), values[i], 0);
}
