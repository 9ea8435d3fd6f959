/* A DICOM file, through all that we do ourselves. GDCM is known to abort on damaged streams, so the
 * codec is a stand-in. The first byte picks the options. */
#include <string.h>

#include "kernels/io/dicom/codec.h"
#include "kernels/io/module.h"
#include "tests/fuzz/fuzz.h"

/* A worker's memory budget refuses larger ones. */
#define MAX_BYTES (4 << 20)

enum {
    IS_LABEL = 1,
    IS_CROPPED = 2,
    HAS_CHANNELS = 4,
    IS_PLACED = 8,
    AS_ITK = 16,
    AS_PYDICOM = 32
};

extern const struct module_entry corelane_module_entry;

bool codec_decode(const struct codestream *stream, void *to, size_t bytes) {
    memset(to, stream->data[stream->bytes - 1], bytes);
    return true;
}

static void read_box(struct reader *reader, bool is_cropped) {
    corelane_view view = reader_view(reader);
    CHECK(view_check(&view, NULL) == CORELANE_OK);
    corelane_box box = {0};
    for (int i = 0; i < view.ndim; i++) {
        box.begin[i] = is_cropped ? view.shape[i] / 3 : 0;
        box.end[i] = view.shape[i] - box.begin[i];
    }
    struct read_plan plan = reader_plan_read(reader, &box, 1);
    if (view_bytes(&view) > MAX_BYTES || plan.scratch_bytes > MAX_BYTES)
        return;
    void *memory =
        fuzz_allocate((size_t)box_count(&plan.box, view.ndim) * corelane_dtype_size(view.dtype));
    void *scratch = fuzz_allocate(plan.scratch_bytes);
    corelane_error err = {0};
    fuzz_succeeded(reader_read_box(reader, &plan.box, memory, scratch, NULL, &err), &err);
    free(scratch);
    free(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    const struct format *format = &corelane_module_entry.functions;
    struct reader reader = {
        "input",
        {.is_label = data[0] & IS_LABEL,
         .inverts_monochrome1 = true,
         .segment_layout = data[0] & HAS_CHANNELS ? SEGMENTS_AS_CHANNELS : SEGMENTS_AS_NUMBERS,
         .monai_channel_dim = CHANNEL_DIM_UNSET},
        format,
        .monai_reader = data[0] & AS_ITK       ? MONAI_ITK
                        : data[0] & AS_PYDICOM ? MONAI_PYDICOM
                                               : MONAI_NONE};
    input_open_memory(&reader.input, reader.path, data + 1, size - 1);
    corelane_error err = {0};
    if (fuzz_succeeded(format->open(&reader, NULL, &err), &err)) {
        corelane_view grid = {.shape = {1, 9, 9, 9},
                              .has_affine = true,
                              .affine = {{0, 0.8, 0, -14}, {0, 0, -0.5, -19}, {2, 0, 0, -2}}};
        if (reader.wants_grid && data[0] & IS_PLACED)
            fuzz_succeeded(format->place_on_grid(&reader, &grid, &err), &err);
        read_box(&reader, data[0] & IS_CROPPED);
    }
    reader_close(&reader);
    return 0;
}
