#include "kernels/io/raw_write.h"

#include "kernels/io/gzip_write.h"

static struct gzip_job describe_job(const struct file_writer *writer) {
    const struct preamble *preamble = &writer->preamble;
    return (struct gzip_job){
        .preamble_bytes = writer->packing == PACK_GZIP_ALL
                              ? preamble->header_bytes + preamble->extension_bytes
                              : 0,
        .element_bytes =
            corelane_view_count(&writer->view) * (int64_t)corelane_dtype_size(writer->info.dtype),
        .is_float_image = writer->info.dtype == CORELANE_FLOAT32 && !writer->view.is_label,
        .thread_count = writer->thread_count,
        .is_zlib = writer->packing == PACK_ZLIB_ELEMENTS,
    };
}

static struct output_file *file_of_elements(struct file_writer *writer) {
    return writer->data_suffix ? &writer->data : &writer->output;
}

corelane_status raw_plan_volume(struct file_writer *writer, const char *format,
                                corelane_error *err) {
    const corelane_view *view = &writer->view;
    if (view->ndim < 2 || view->ndim > 4 || corelane_view_count(view) == 0)
        return fail(err, CORELANE_INVALID,
                    "%s holds channels and 1 to 3 spatial axes, none empty, not the shape %s; "
                    "save it as .npy",
                    format, shape_text(view->ndim, view->shape).text);
    if (view->dtype == CORELANE_BOOL)
        writer->info.dtype = CORELANE_UINT8;
    if (view->dtype == CORELANE_FLOAT16)
        writer->info.dtype = CORELANE_FLOAT32;
    for (int i = 1; i < view->ndim; i++)
        writer->info.order[i] = view->ndim - i;
    return CORELANE_OK;
}

void raw_plan_write(struct file_writer *writer) {
    if (writer->packing == PACK_NOTHING)
        return;
    struct gzip_job job = describe_job(writer);
    writer->info.scratch_bytes = gzip_writer_bytes(&job);
    writer->info.good_slab_bytes = gzip_good_slab_bytes(&job);
}

corelane_status raw_begin(struct file_writer *writer, corelane_error *err) {
    const struct preamble *preamble = &writer->preamble;
    if (writer->packing != PACK_GZIP_ALL) {
        TRY(output_append(&writer->output, preamble->header, preamble->header_bytes, err));
        TRY(output_append(&writer->output, preamble->extensions, preamble->extension_bytes, err));
    }
    if (writer->packing == PACK_NOTHING)
        return CORELANE_OK;
    struct gzip_job job = describe_job(writer);
    TRY(gzip_writer_begin(writer->scratch, &job, file_of_elements(writer), err));
    if (writer->packing != PACK_GZIP_ALL)
        return CORELANE_OK;
    TRY(gzip_write_preamble(writer->scratch, preamble->header, preamble->header_bytes, err));
    return gzip_write_preamble(writer->scratch, preamble->extensions, preamble->extension_bytes,
                               err);
}

corelane_status raw_write(struct file_writer *writer, const uint8_t *data, size_t bytes,
                          corelane_threads *threads, corelane_error *err) {
    return writer->packing == PACK_NOTHING
               ? output_append(file_of_elements(writer), data, bytes, err)
               : gzip_write_elements(writer->scratch, data, bytes, threads, err);
}

corelane_status raw_finish(struct file_writer *writer, corelane_threads *threads,
                           corelane_error *err) {
    (void)threads;
    return writer->packing == PACK_NOTHING ? CORELANE_OK : gzip_writer_finish(writer->scratch, err);
}
