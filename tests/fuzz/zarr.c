/* A Zarr store. The first byte picks the version, and whether to open the group or its array "0".
 * Then come the group's metadata, the array's, and the first chunk or shard, with a zero byte
 * after each of the first two. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "kernels/io/reader_open.h"
#include "tests/fuzz/fuzz.h"

/* A worker's memory budget refuses larger ones. */
#define MAX_BYTES (1 << 20)
/* Each chunk costs a system call or two. */
#define MAX_COST_NS 1e6

enum { IS_VERSION_3 = 1, OPENS_ARRAY = 2, IS_CROPPED = 4, MOVES_CHANNELS = 8 };

static const char *const metadata_names[2][2] = {{".zattrs", "0/.zarray"},
                                                 {"zarr.json", "0/zarr.json"}};
static const char *const chunk_names[] = {"0/0", "0/0.0", "0/0.0.0", "0/0.0.0.0.0"};

static char store[] = P_tmpdir "/corelane-fuzz-XXXXXX";
static int folder = -1;

static void remove_metadata(void) {
    for (int i = 0; i < 4; i++)
        unlinkat(folder, metadata_names[i / 2][i % 2], 0);
}

static void remove_store(void) {
    remove_metadata();
    for (size_t i = 0; i < COUNT_OF(chunk_names); i++)
        unlinkat(folder, chunk_names[i], 0);
    unlinkat(folder, "0", AT_REMOVEDIR);
    rmdir(store);
}

/* Truncating to nothing first would make some file systems flush the file. */
static void write_file(const char *name, const uint8_t *data, size_t bytes) {
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(write(file, data, bytes) == (ssize_t)bytes && ftruncate(file, (off_t)bytes) == 0);
    close(file);
}

static void make_store(bool is_version_3, const uint8_t *data, const uint8_t *end) {
    if (folder < 0) {
        CHECK(mkdtemp(store) && (folder = open(store, O_RDONLY | O_CLOEXEC)) >= 0);
        CHECK(mkdirat(folder, "0", 0700) == 0 && atexit(remove_store) == 0);
        write_file(chunk_names[0], data, 0);
        for (size_t i = 1; i < COUNT_OF(chunk_names); i++)
            CHECK(linkat(folder, chunk_names[0], folder, chunk_names[i], 0) == 0);
    }
    remove_metadata();
    for (int i = 0; i < 2; i++) {
        size_t bytes = strnlen((const char *)data, (size_t)(end - data));
        write_file(metadata_names[is_version_3][i], data, bytes);
        data += bytes + (data + bytes < end);
    }
    write_file(chunk_names[0], data, (size_t)(end - data));
}

static void read_box(struct reader *reader, bool is_cropped) {
    corelane_view view = reader_view(reader);
    CHECK(view_check(&view, NULL) == CORELANE_OK);
    if (corelane_view_count(&view) == 0)
        return;
    corelane_box box = box_whole(&view);
    for (int i = 0; is_cropped && i < view.ndim; i++)
        box.begin[i] = view.shape[i] / 3;
    struct read_plan plan = reader_plan_read(reader, &box, 1);
    if (view_bytes(&view) > MAX_BYTES || plan.scratch_bytes > MAX_BYTES ||
        plan.cost_ns > MAX_COST_NS)
        return;
    size_t bytes = (size_t)box_count(&plan.box, view.ndim) * corelane_dtype_size(view.dtype);
    void *memory = fuzz_allocate(bytes), *scratch = fuzz_allocate(plan.scratch_bytes);
    corelane_error err = {0};
    fuzz_succeeded(reader_read_box(reader, &plan.box, memory, scratch, NULL, &err), &err);
    free(scratch);
    free(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    make_store(data[0] & IS_VERSION_3, data + 1, data + size);
    char path[sizeof store + 2];
    snprintf(path, sizeof path, "%s%s", store, data[0] & OPENS_ARRAY ? "/0" : "");
    struct read_options options = {.channel_dim = data[0] & MOVES_CHANNELS ? -1 : CHANNEL_DIM_UNSET,
                                   .monai_channel_dim = CHANNEL_DIM_UNSET};
    struct reader reader;
    corelane_error err = {0};
    if (fuzz_succeeded(reader_open(&reader, path, &options, &err), &err))
        read_box(&reader, data[0] & IS_CROPPED);
    reader_close(&reader);
    return 0;
}
