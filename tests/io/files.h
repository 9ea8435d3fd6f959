/* Making files byte by byte, and reading and writing tensors as a worker does. */
#pragma once

#include "kernels/io/sink.h"
#include "kernels/io/source.h"
#include "tests/support/elements.h"

/* What memory holds before a read. */
#define UNTOUCHED 0xa5

/* Zeroed memory, aligned to 64 bytes, that lasts until files_teardown. */
void *test_memory(size_t bytes);
int files_teardown(void **state);
#define FILES_TEST(name) cmocka_unit_test_teardown(name, files_teardown)

struct bytes {
    uint8_t *data;
    size_t size;
};

struct bytes bytes_join(struct bytes first, const void *second, size_t size);
struct bytes bytes_gzip(struct bytes contents);
struct bytes bytes_gunzip(struct bytes packed);
struct bytes file_bytes(const char *path);

/* Returns the path of the new temporary file. */
const char *file_with(const char *name, struct bytes contents);

struct load_options {
    const char *channel_dim, *monai_channel_dim, *monai_readers;
    bool applies_exif, transposes_pictures, is_label;
    const corelane_box *window; /* the part to load, or NULL for all */
    corelane_threads *threads;
};

/* op_load's arguments, which last until files_teardown. */
const corelane_arg *const *load_args(struct load_options options);

/* The source lasts until files_teardown. */
struct source *open_paths(const char *const *paths, size_t count, struct load_options options);
struct source *open_path(const char *path, struct load_options options);

/* Plans the box and reads it, into memory that is barely aligned. Gives just the box asked for. */
corelane_status try_read(struct source *source, const corelane_box *box, corelane_threads *threads,
                         corelane_view *view, corelane_error *err);
corelane_view read_box(struct source *source, const corelane_box *box, corelane_threads *threads);

corelane_status load_paths(const char *const *paths, size_t count, struct load_options options,
                           corelane_view *view, corelane_error *err);
corelane_view load_with(const char *path, struct load_options options);
corelane_view load(const char *path);

/* The message must name the file and hold `text`. */
void assert_refused(const char *path, corelane_status status, const char *text);

struct save_options {
    const struct header *header;
    corelane_threads *threads;
    int64_t most_per_slab; /* above 0, slabs have random lengths of up to this many elements */
    uint64_t seed;
    void *scratch; /* or NULL for a fresh one */
    bool is_plain; /* not compressed, where the suffix leaves that open */
};

corelane_status try_save_with(const char *path, const corelane_view *view,
                              struct save_options options, corelane_error *err);
const char *save_with(const char *name, const corelane_view *view, struct save_options options);
size_t save_scratch_bytes(const char *path, const corelane_view *view, int thread_count);
void assert_same_bytes(struct bytes a, struct bytes b);

corelane_status try_save(const char *path, const corelane_view *view, corelane_threads *threads,
                         corelane_error *err);
const char *save(const char *name, const corelane_view *view);

#define SHAPE(...)                                                                                 \
    (int)COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]) {                                       \
        __VA_ARGS__                                                                                \
    }

/* C-contiguous, with values from 0 to 99 (bool: 0 and 1). */
corelane_view random_view(uint64_t *seed, corelane_dtype dtype, int ndim, const int64_t *shape);

/* The same values with the axes in a random order in memory, some reversed and some with gaps. */
corelane_view scrambled(uint64_t *seed, const corelane_view *view);

corelane_box random_window(uint64_t *seed, const corelane_view *view);
corelane_view cropped(corelane_view view, const corelane_box *window);

void assert_shape(const corelane_view *view, int ndim, const int64_t *shape);
void assert_same_values(corelane_view a, corelane_view b);

#define assert_values(view, ...)                                                                   \
    assert_values_in(view, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))
void assert_values_in(corelane_view view, const double *values, int64_t count);
