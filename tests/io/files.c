#include "tests/io/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "kernels/io/convert.h"
#include "kernels/pointwise/pass.h"

#define GZIP_WINDOW_BITS (16 + 15)

static void **blocks;
static size_t block_count;
static struct source *sources[1024];
static size_t source_count;

void *test_memory(size_t bytes) {
    void **grown = realloc(blocks, (block_count + 1) * sizeof *blocks);
    require(grown);
    blocks = grown;
    require(posix_memalign(&blocks[block_count], 64, bytes + !bytes) == 0);
    return memset(blocks[block_count++], 0, bytes);
}

int files_teardown(void **state) {
    (void)state;
    while (source_count > 0)
        source_close(sources[--source_count]);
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

const corelane_arg *const *load_args(struct load_options options) {
    const corelane_arg values[] = {
        {.is_set = options.channel_dim, .text = options.channel_dim},
        {.flag = options.applies_exif},
        {.flag = options.transposes_pictures},
        {0},
        {.is_set = options.monai_channel_dim, .text = options.monai_channel_dim},
        {0},
        {.is_set = options.monai_readers, .text = options.monai_readers},
        {0},
        {.flag = true},
        {0}};
    corelane_arg *kept = memcpy(test_memory(sizeof values), values, sizeof values);
    const corelane_arg **args = test_memory(COUNT_OF(values) * sizeof(const corelane_arg *));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        args[i] = &kept[i];
    return args;
}

static corelane_status try_open(const char *const *paths, size_t count, struct load_options options,
                                struct source **source, corelane_error *err) {
    return source_open(paths, count, load_args(options), options.is_label,
                       corelane_threads_count(options.threads), NULL, source, err);
}

struct source *open_paths(const char *const *paths, size_t count, struct load_options options) {
    corelane_error err;
    require(source_count < COUNT_OF(sources));
    assert_ok(try_open(paths, count, options, &sources[source_count], &err));
    return sources[source_count++];
}

struct source *open_path(const char *path, struct load_options options) {
    return open_paths(&path, 1, options);
}

static uint8_t *untouched_memory(size_t bytes) {
    return memset(test_memory(bytes), UNTOUCHED, bytes);
}

corelane_status try_read(struct source *source, const corelane_box *box, corelane_threads *threads,
                         corelane_view *view, corelane_error *err) {
    struct read_plan plan = source_plan_read(source, box),
                     again = source_plan_read(source, &plan.box);
    view_of_box(view, &source_info(source)->view, &plan.box, NULL);
    corelane_box inner = {0};
    for (int i = 0; i < view->ndim; i++) {
        require(plan.box.begin[i] <= box->begin[i] && plan.box.end[i] >= box->end[i]);
        require(again.box.begin[i] == plan.box.begin[i] && again.box.end[i] == plan.box.end[i]);
        inner.begin[i] = box->begin[i] - plan.box.begin[i];
        inner.end[i] = box->end[i] - plan.box.begin[i];
    }
    require(again.scratch_bytes == plan.scratch_bytes);
    /* One element lies either side of the memory, and one byte after the scratch. */
    size_t size = corelane_dtype_size(view->dtype), bytes = (size_t)view_bytes(view);
    uint8_t *memory = untouched_memory(bytes + 2 * size) + size;
    uint8_t *scratch = untouched_memory(plan.scratch_bytes + 1);
    corelane_status status = source_read_box(source, &plan.box, memory, scratch, threads, err);
    require(memory[-1] == UNTOUCHED && memory[bytes] == UNTOUCHED);
    require(scratch[plan.scratch_bytes] == UNTOUCHED);
    view_of_box(view, &source_info(source)->view, &plan.box, memory);
    *view = cropped(*view, &inner);
    return status;
}

corelane_view read_box(struct source *source, const corelane_box *box, corelane_threads *threads) {
    corelane_error err;
    corelane_view view;
    assert_ok(try_read(source, box, threads, &view, &err));
    return view;
}

corelane_status load_paths(const char *const *paths, size_t count, struct load_options options,
                           corelane_view *view, corelane_error *err) {
    struct source *source;
    TRY(try_open(paths, count, options, &source, err));
    corelane_box box = options.window ? *options.window : box_whole(&source_info(source)->view);
    corelane_status status = try_read(source, &box, options.threads, view, err);
    if (status == CORELANE_OK)
        status = source_verify(source, err);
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

static corelane_status open_sink(const char *path, corelane_view view, struct save_options options,
                                 int thread_count, struct sink **sink, corelane_error *err) {
    view.data = NULL;
    memset(view.strides, 0, sizeof view.strides);
    return sink_open(path, &view, options.header,
                     (const corelane_arg *[]){&(corelane_arg){.integer = 95},
                                              &(corelane_arg){.flag = !options.is_plain}},
                     thread_count, sink, err);
}

size_t save_scratch_bytes(const char *path, const corelane_view *view, int thread_count) {
    corelane_error err;
    struct sink *sink;
    assert_ok(open_sink(path, *view, (struct save_options){0}, thread_count, &sink, &err));
    size_t bytes = sink_info(sink)->scratch_bytes;
    sink_close(sink);
    return bytes;
}

static corelane_status write_slabs(struct sink *sink, const corelane_view *view,
                                   struct save_options options, corelane_error *err) {
    const struct sink_info *info = sink_info(sink);
    corelane_view from = *view;
    for (int i = 0; i < view->ndim; i++) {
        from.shape[i] = view->shape[info->order[i]];
        from.strides[i] = view->strides[info->order[i]];
    }
    corelane_view all = from;
    all.dtype = info->dtype;
    view_set_contiguous(&all);
    char *at = all.data = test_memory((size_t)view_bytes(&all));
    if (view_bytes(&all) > 0)
        pass_copy(&from, &all, NULL);

    TRY(sink_begin(sink, options.scratch ? options.scratch : untouched_memory(info->scratch_bytes),
                   err));
    for (int64_t left = corelane_view_count(view), count; left > 0; left -= count) {
        count = options.most_per_slab > 0
                    ? min_i64(random_below(&options.seed, options.most_per_slab + 1), left)
                    : left;
        TRY(sink_write_slab(sink, at, count, options.threads, err));
        size_t bytes = (size_t)count * corelane_dtype_size(all.dtype);
        memset(at, UNTOUCHED, bytes); /* a slab is not kept */
        at += bytes;
    }
    TRY(sink_finish(sink, options.threads, err));
    return sink_publish(sink, err);
}

corelane_status try_save_with(const char *path, const corelane_view *view,
                              struct save_options options, corelane_error *err) {
    struct sink *sink;
    TRY(open_sink(path, *view, options, corelane_threads_count(options.threads), &sink, err));
    corelane_status status = write_slabs(sink, view, options, err);
    sink_close(sink);
    return status;
}

corelane_status try_save(const char *path, const corelane_view *view, corelane_threads *threads,
                         corelane_error *err) {
    return try_save_with(path, view, (struct save_options){.threads = threads}, err);
}

const char *save_with(const char *name, const corelane_view *view, struct save_options options) {
    corelane_error err;
    const char *path = temp_path(name);
    assert_ok(try_save_with(path, view, options, &err));
    return path;
}

const char *save(const char *name, const corelane_view *view) {
    return save_with(name, view, (struct save_options){0});
}

void assert_same_bytes(struct bytes a, struct bytes b) {
    assert_int_equal(a.size, b.size);
    require(memcmp(a.data, b.data, a.size) == 0);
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

corelane_box random_window(uint64_t *seed, const corelane_view *view) {
    corelane_box window = {0};
    for (int i = 0; i < view->ndim; i++) {
        int64_t a = random_below(seed, view->shape[i]), b = random_below(seed, view->shape[i]);
        bool is_whole = random_below(seed, 4) == 0;
        window.begin[i] = is_whole ? 0 : min_i64(a, b);
        window.end[i] = is_whole ? view->shape[i] : max_i64(a, b) + 1;
    }
    return window;
}

corelane_view cropped(corelane_view view, const corelane_box *window) {
    for (int i = 0; i < view.ndim; i++) {
        view.data = (char *)view.data + window->begin[i] * view.strides[i];
        view.shape[i] = window->end[i] - window->begin[i];
    }
    return view;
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
