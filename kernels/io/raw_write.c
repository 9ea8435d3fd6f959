/* Writes a preamble and then the elements side by side, plain or inside gzip. */
#include "kernels/io/gzip_write.h"
#include "kernels/io/raw.h"

static struct gzip_job describe_job(const struct file_writer *writer) {
    return (struct gzip_job){
        .preamble_bytes = writer->preamble.header_bytes + writer->preamble.extension_bytes,
        .element_bytes =
            corelane_view_count(&writer->view) * (int64_t)corelane_dtype_size(writer->info.dtype),
        .has_samples = writer->info.dtype == CORELANE_FLOAT32 && !writer->view.is_label,
        .thread_count = writer->thread_count,
    };
}

void raw_plan_write(struct file_writer *writer) {
    if (!writer->is_gzip)
        return;
    struct gzip_job job = describe_job(writer);
    writer->info.scratch_bytes = gzip_writer_bytes(&job);
    writer->info.good_slab_bytes = gzip_good_slab_bytes(&job);
}

corelane_status raw_begin(struct file_writer *writer, corelane_error *err) {
    const struct preamble *preamble = &writer->preamble;
    if (!writer->is_gzip) {
        TRY(output_append(&writer->output, preamble->header, preamble->header_bytes, err));
        return output_append(&writer->output, preamble->extensions, preamble->extension_bytes, err);
    }
    struct gzip_job job = describe_job(writer);
    gzip_writer_init(writer->scratch, &job, &writer->output);
    TRY(gzip_write_preamble(writer->scratch, preamble->header, preamble->header_bytes, err));
    return gzip_write_preamble(writer->scratch, preamble->extensions, preamble->extension_bytes,
                               err);
}

corelane_status raw_write(struct file_writer *writer, const uint8_t *data, size_t bytes,
                          corelane_threads *threads, corelane_error *err) {
    return writer->is_gzip ? gzip_write_elements(writer->scratch, data, bytes, threads, err)
                           : output_append(&writer->output, data, bytes, err);
}

corelane_status raw_finish(struct file_writer *writer, corelane_threads *threads,
                           corelane_error *err) {
    (void)threads;
    return writer->is_gzip ? gzip_writer_finish(writer->scratch, err) : CORELANE_OK;
}
