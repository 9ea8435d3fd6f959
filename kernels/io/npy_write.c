#include <stdio.h>
#include <string.h>

#include "kernels/io/writer.h"

#define PREFIX_BYTES 10

corelane_status npy_plan(struct file_writer *writer, const corelane_view *view,
                         corelane_error *err) {
    (void)err;
    char *text = (char *)writer->header + PREFIX_BYTES;
    size_t size = corelane_dtype_size(view->dtype);
    size_t length = (size_t)snprintf(text, WRITER_HEADER_BYTES - PREFIX_BYTES,
                                     "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': %s, }",
                                     size == 1 ? '|' : '<', corelane_dtype_name(view->dtype)[0],
                                     size, shape_text(view->ndim, view->shape).text);
    writer->header_bytes = round_up(PREFIX_BYTES + length + 1, 64);
    uint16_t padded = (uint16_t)(writer->header_bytes - PREFIX_BYTES);
    memset(text + length, ' ', padded - length);
    text[padded - 1] = '\n';
    static const uint8_t signature[8] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0};
    memcpy(writer->header, signature, sizeof signature);
    memcpy(writer->header + sizeof signature, &padded, sizeof padded);
    payload_init(&writer->payload, view, (int[]){0, 1, 2, 3, 4, 5, 6, 7}, view->dtype,
                 writer->thread_count);
    return CORELANE_OK;
}
