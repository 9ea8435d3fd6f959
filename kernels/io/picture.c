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

/* A bare cast keeps the numbers, so it turns a picture white or black unless they are in range. */
static const char *type_advice(const corelane_view *view) {
    if (view->is_label)
        return "save it as .npy, or add the step `cast: {dtype: uint16, keys: [KEY]}` if its "
               "classes are whole numbers from 0 to 65535";
    if (view->dtype == CORELANE_UINT16)
        return "save it as PNG, or add the step `to_dtype: {dtype: uint8, scale: true}`";
    return "save it as .npy, or stretch its values from black to white with the step "
           "`scale_intensity_range_percentiles: {lower: 0, upper: 100, b_min: 0, b_max: 255, "
           "dtype: uint8}`. To keep the values of a picture that was only resampled, give "
           "the resampling step that picture's dtype instead";
}

corelane_status picture_refuse_type(const corelane_view *view, const char *format, const char *held,
                                    corelane_error *err) {
    return fail(err, CORELANE_INVALID, "%s holds %s, not %s; %s", format, held,
                corelane_dtype_name(view->dtype), type_advice(view));
}

uint8_t *picture_row(const struct file_writer *writer, int64_t row, void *scratch) {
    const corelane_view *view = &writer->payload.view;
    int64_t length = view->shape[1] * view->shape[2];
    if (row % BAND_ROWS == 0)
        payload_gather(&writer->payload, row * length,
                       min_i64(BAND_ROWS, view->shape[0] - row) * length, scratch, NULL);
    return (uint8_t *)scratch + row % BAND_ROWS * length * corelane_dtype_size(view->dtype);
}
