#include <stdio.h>
#include <string.h>

#include "kernels/io/raw_write.h"

#define PREFIX_BYTES 10

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    (void)err;
    const corelane_view *view = &writer->view;
    struct preamble *preamble = &writer->preamble;
    char *text = (char *)preamble->header + PREFIX_BYTES;
    size_t size = corelane_dtype_size(view->dtype);
    size_t length = (size_t)snprintf(text, PREAMBLE_BYTES - PREFIX_BYTES,
                                     "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': %s, }",
                                     size == 1 ? '|' : '<', corelane_dtype_name(view->dtype)[0],
                                     size, shape_text(view->ndim, view->shape).text);
    preamble->header_bytes = round_up(PREFIX_BYTES + length + 1, 64);
    uint16_t padded = (uint16_t)(preamble->header_bytes - PREFIX_BYTES);
    memset(text + length, ' ', padded - length);
    text[padded - 1] = '\n';
    static const uint8_t signature[8] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0};
    memcpy(preamble->header, signature, sizeof signature);
    memcpy(preamble->header + sizeof signature, &padded, sizeof padded);
    raw_plan_write(writer);
    return CORELANE_OK;
}

const struct format_writer npy_writer = {plan, raw_begin, raw_write, raw_finish};
