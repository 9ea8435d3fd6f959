/* What writing JPEG and PNG share. */
#include "kernels/io/writer.h"

#define BAND_ROWS 16

corelane_status picture_plan(struct file_writer *writer, const corelane_view *view,
                             const char *format, unsigned channel_counts, int64_t max_side,
                             corelane_error *err) {
    corelane_view picture = *view;
    if (view->ndim == 2)
        view_broadcast(&picture, 3, (int64_t[]){1, view->shape[0], view->shape[1]});
    const int64_t *shape = picture.shape;
    if (picture.ndim != 3 || shape[0] > 4 || !(channel_counts >> shape[0] & 1))
        return fail(err, CORELANE_INVALID, "%s holds (C, H, W) with %s channels, not the shape %s",
                    format, channel_counts >> 4 ? "1 to 4" : "1 or 3",
                    shape_text(view->ndim, view->shape).text);
    if (min_i64(shape[1], shape[2]) < 1 || max_i64(shape[1], shape[2]) > max_side)
        return fail(err, CORELANE_INVALID,
                    "%s holds 1 to %" PRId64 " pixels a side, not the shape %s", format, max_side,
                    shape_text(view->ndim, view->shape).text);
    payload_init(&writer->payload, &picture, (int[]){1, 2, 0}, view->dtype, 1);
    writer->scratch_bytes = (size_t)(writer->payload.bytes / shape[1] * BAND_ROWS);
    return CORELANE_OK;
}

uint8_t *picture_row(const struct file_writer *writer, int64_t row, void *scratch) {
    const corelane_view *view = &writer->payload.view;
    int64_t length = view->shape[1] * view->shape[2];
    if (row % BAND_ROWS == 0)
        payload_gather(&writer->payload, row * length,
                       min_i64(BAND_ROWS, view->shape[0] - row) * length, scratch, NULL);
    return (uint8_t *)scratch + row % BAND_ROWS * length * corelane_dtype_size(view->dtype);
}
