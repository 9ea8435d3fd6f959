#include "kernels/io/file.h"
#include "kernels/io/input.h"
#include "kernels/io/writer.h"

enum { SAVE_QUALITY };

const corelane_op op_save = {
    .name = "save",
    .help = "Writes a NIfTI, npy, JPEG or PNG file, as the path's suffix says. The file is absent "
            "or whole whatever happens.",
    .kind = CORELANE_OP_OPERANDS,
    .params =
        (const corelane_arg_info[]){
            {"quality", CORELANE_ARG_INTEGER, "95",
             "For JPEG files. Below 90, colour is stored at half the resolution.",
             .flags = CORELANE_ARG_RANGE, .min = 1, .max = 100},
            {0},
        },
};

static corelane_status encode_plain(struct file_writer *writer, struct output_file *output,
                                    void *scratch, corelane_threads *threads, corelane_error *err) {
    struct payload *payload = &writer->payload;
    payload->band = scratch;
    TRY(output_append(output, writer->header, writer->header_bytes, err));
    for (int64_t offset = 0; offset < payload->bytes; offset = payload->band_end) {
        const uint8_t *data = payload_fetch(payload, offset, threads);
        TRY(output_append(output, data, (size_t)(payload->band_end - offset), err));
    }
    return CORELANE_OK;
}

static void plain_plan(struct file_writer *writer) {
    writer->scratch_bytes = payload_scratch_bytes(&writer->payload);
    writer->encode = encode_plain;
}

static const struct {
    const char *suffix;
    corelane_status (*plan)(struct file_writer *, const corelane_view *, corelane_error *);
    void (*plan_packing)(struct file_writer *);
} formats[] = {
    {".nii.gz", nifti_plan, gzip_plan},
    {".nii", nifti_plan, plain_plan},
    {".npy", npy_plan, plain_plan},
    {".npy.gz", npy_plan, gzip_plan},
    {".png", png_plan},
    {".jpg", jpeg_plan},
    {".jpeg", jpeg_plan},
};

static corelane_status plan_writer(struct file_writer *writer, const char *path,
                                   const corelane_view *view, const corelane_arg *const *args,
                                   int thread_count, corelane_error *err) {
    *writer = (struct file_writer){.thread_count = thread_count,
                                   .quality = (int)args[SAVE_QUALITY]->integer};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!path_has_suffix(path, formats[i].suffix))
            continue;
        TRY(formats[i].plan(writer, view, err));
        if (formats[i].plan_packing)
            formats[i].plan_packing(writer);
        return CORELANE_OK;
    }
    return fail(err, CORELANE_INVALID,
                "an output's name must end in .nii.gz, .nii, .npy, .npy.gz, .png, .jpg or .jpeg");
}

corelane_status sink_plan(const char *path, const corelane_view *view,
                          const corelane_arg *const *args, int thread_count, size_t *scratch_bytes,
                          corelane_error *err) {
    struct file_writer writer;
    corelane_status status = plan_writer(&writer, path, view, args, thread_count, err);
    if (status == CORELANE_OK)
        *scratch_bytes = writer.scratch_bytes;
    else
        error_prefix(err, "%s", path);
    return status;
}

static corelane_status write_file(struct file_writer *writer, const char *path, void *scratch,
                                  corelane_threads *threads, corelane_error *err) {
    struct output_file output;
    corelane_status status = output_open(&output, path, err);
    if (status == CORELANE_OK)
        status = writer->encode(writer, &output, scratch, threads, err);
    if (status == CORELANE_OK)
        status = output_commit(&output, err);
    output_close(&output);
    return status;
}

corelane_status sink_write(const char *path, const corelane_view *view,
                           const corelane_arg *const *args, void *scratch,
                           corelane_threads *threads, corelane_error *err) {
    struct file_writer writer;
    corelane_status status =
        plan_writer(&writer, path, view, args, corelane_threads_count(threads), err);
    if (status == CORELANE_OK)
        status = write_file(&writer, path, scratch, threads, err);
    if (status != CORELANE_OK)
        error_prefix(err, "%s", path);
    return status;
}
