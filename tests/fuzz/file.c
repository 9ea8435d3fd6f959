/* Any file that can be loaded; the seeds decide the format. The first byte picks the options. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/io/file.h"
#include "tests/fuzz/fuzz.h"

/* A worker's memory budget refuses larger ones. */
#define MAX_BYTES (4 << 20)

enum { IS_LABEL = 1, APPLIES_EXIF = 2, HAS_WINDOW = 4, IS_STACKED = 8 };

static const char *path_with(const uint8_t *data, size_t size) {
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    CHECK(ftruncate(fd, (off_t)size) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}

static void read_all(struct source *source, bool has_window) {
    const struct source_layout *layout = source_layout(source);
    CHECK(view_check(&layout->view, NULL) == CORELANE_OK);
    int64_t low, high;
    view_span(&layout->view, &low, &high);
    CHECK(layout->offset_bytes + low >= 0 && layout->offset_bytes + high <= (int64_t)layout->bytes);
    if (layout->bytes > MAX_BYTES || layout->scratch_bytes > MAX_BYTES)
        return;

    struct box window = {0};
    for (int i = 0; i < layout->view.ndim; i++) {
        window.begin[i] = layout->view.shape[i] / 3;
        window.end[i] = layout->view.shape[i] - window.begin[i];
    }
    void *memory = fuzz_allocate(layout->bytes), *scratch = fuzz_allocate(layout->scratch_bytes);
    corelane_error err = {0};
    fuzz_succeeded(source_read(source, has_window ? &window : NULL, memory, scratch, NULL, &err),
                   &err);
    free(scratch);
    free(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    const char *path = path_with(data + 1, size - 1);
    const char *channel_dim = ((const char *[]){NULL, "none", "-1", "1"})[data[0] >> 4 & 3];
    static const corelane_arg unset;
    const corelane_arg *args[] = {&(corelane_arg){.is_set = channel_dim, .text = channel_dim},
                                  &(corelane_arg){.flag = data[0] & APPLIES_EXIF},
                                  &unset,
                                  &unset,
                                  &unset,
                                  &unset};
    struct source *source;
    corelane_error err = {0};
    if (!fuzz_succeeded(source_open((const char *[]){path, path}, data[0] & IS_STACKED ? 2 : 1,
                                    args, data[0] & IS_LABEL, 1, NULL, &source, &err),
                        &err))
        return 0;
    read_all(source, data[0] & HAS_WINDOW);
    size_t scratch_bytes;
    const corelane_arg *save_args[] = {&(corelane_arg){.integer = 95}};
    fuzz_succeeded(
        sink_plan("x.nii.gz", &source_layout(source)->view, save_args, 1, &scratch_bytes, &err),
        &err);
    source_close(source);
    return 0;
}
