/* Any file that can be loaded; the seeds decide the format. The first byte picks the options. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/io/sink.h"
#include "kernels/io/source.h"
#include "tests/fuzz/fuzz.h"

/* A worker's memory budget refuses larger ones. */
#define MAX_BYTES (4 << 20)

enum { IS_LABEL = 1, APPLIES_EXIF = 2, IS_CROPPED = 4, IS_STACKED = 8 };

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

static void read_box(struct source *source, bool is_cropped) {
    const corelane_view *view = &source_info(source)->view;
    CHECK(view_check(view, NULL) == CORELANE_OK);
    corelane_box box = {0};
    for (int i = 0; i < view->ndim; i++) {
        box.begin[i] = is_cropped ? view->shape[i] / 3 : 0;
        box.end[i] = view->shape[i] - box.begin[i];
    }
    struct read_plan plan = source_plan_read(source, &box);
    if (view_bytes(view) > MAX_BYTES || plan.scratch_bytes > MAX_BYTES)
        return;
    corelane_view part;
    view_of_box(&part, view, &plan.box, NULL);
    void *memory = fuzz_allocate((size_t)view_bytes(&part)),
         *scratch = fuzz_allocate(plan.scratch_bytes);
    corelane_error err = {0};
    if (fuzz_succeeded(source_read_box(source, &plan.box, memory, scratch, NULL, &err), &err))
        fuzz_succeeded(source_verify(source, &err), &err);
    free(scratch);
    free(memory);
}

/* Starts an output, which puts the facts to use, and discards it. */
static void begin_output(const char *path, const struct source_info *info) {
    const corelane_arg *args[] = {&(corelane_arg){.integer = 95}, &(corelane_arg){.flag = true}};
    struct sink *sink;
    corelane_error err = {0};
    if (view_bytes(&info->view) > MAX_BYTES ||
        !fuzz_succeeded(sink_open(path, &info->view, &info->header, args, 1, &sink, &err), &err))
        return;
    void *scratch = fuzz_allocate(sink_info(sink)->scratch_bytes);
    CHECK(sink_begin(sink, scratch, &err) == CORELANE_OK);
    sink_close(sink);
    free(scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    const char *channel_dim = ((const char *[]){NULL, "none", "-1", "1"})[data[0] >> 4 & 3];
    const char *monai_channel_dim = ((const char *[]){NULL, "none", "-1", "usual"})[data[0] >> 6];
    static const corelane_arg unset;
    const corelane_arg *args[] = {
        &(corelane_arg){.is_set = channel_dim, .text = channel_dim},
        &(corelane_arg){.flag = data[0] & APPLIES_EXIF},
        &unset,
        &unset,
        &(corelane_arg){.is_set = monai_channel_dim, .text = monai_channel_dim},
        &unset,
        &(corelane_arg){.text = data[0] >> 6 == 3   ? "itk"
                                : data[0] >> 6 == 2 ? "pil nrrd"
                                                    : NULL},
        &unset,
        &unset,
        &unset};
    struct source *source;
    corelane_error err = {0};
    corelane_status status = source_open_bytes("input", data + 1, size - 1, args,
                                               data[0] & IS_LABEL, 1, NULL, &source, &err);
    /* What opens from memory names no other file, so the fuzzer reads only its own. */
    if (status == CORELANE_OK && data[0] & IS_STACKED) {
        source_close(source);
        const char *path = path_with(data + 1, size - 1);
        status = source_open((const char *[]){path, path}, 2, args, data[0] & IS_LABEL, 1, NULL,
                             &source, &err);
    }
    if (!fuzz_succeeded(status, &err))
        return 0;
    read_box(source, data[0] & IS_CROPPED);
    struct source *draft;
    if (fuzz_succeeded(source_shrink(source, 2 << size % 3, &draft, &err), &err) && draft)
        read_box(draft, data[0] & IS_CROPPED);
    bool has_more_than_values =
        source_info(source)->header.count > 0 || source_info(source)->view.has_affine;
    const char *outputs[] = {P_tmpdir "/x.nii.gz", P_tmpdir "/x.png", P_tmpdir "/x.jpg",
                             P_tmpdir "/x.nrrd",   P_tmpdir "/x.mha", P_tmpdir "/x.ome.tif"};
    for (size_t i = 0; i < COUNT_OF(outputs) && has_more_than_values; i++)
        begin_output(outputs[i], source_info(source));
    source_close(source);
    return 0;
}
