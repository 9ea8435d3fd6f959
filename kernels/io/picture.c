#include "kernels/io/picture.h"

#include <math.h>
#include <string.h>

#define FACT_ORIENTATION "picture.orientation" /* one byte */
#define FACT_RESOLUTION "picture.resolution"   /* three doubles: across, down, and 1 for a ratio */
#define FACT_PROFILE "picture.profile"

#define ICC_HEADER_BYTES 128
#define ICC_COLOUR_SPACE_OFFSET 16

/* A profile for other colours, such as the inks that a JPEG had, says nothing of these channels. */
static bool profile_fits(const uint8_t *profile, size_t bytes, int64_t channels) {
    return bytes >= ICC_HEADER_BYTES && bytes <= FACT_MAX_BYTES &&
           memcmp(profile + ICC_COLOUR_SPACE_OFFSET, channels < 3 ? "GRAY" : "RGB ", 4) == 0;
}

static bool says_something(struct resolution resolution) {
    return resolution.across > 0 && resolution.down > 0 &&
           isfinite(resolution.across + resolution.down) &&
           !(resolution.is_ratio && resolution.across == resolution.down);
}

/* ---- Reading ---- */

/* The orientation that shows the tensor upright, or 1 if there is nothing left to say. */
static uint8_t remaining_orientation(const struct read_options *options, int in_file) {
    if (options->applies_exif || in_file <= 1)
        return 1;
    /* Orientations that are four apart differ by a transposition of the stored pixels. */
    return (uint8_t)(options->transposes_pictures ? (in_file + 3) % 8 + 1 : in_file);
}

static corelane_status add_facts(struct reader *reader, const struct picture_facts *facts,
                                 bool is_transposed, corelane_error *err) {
    uint8_t orientation = remaining_orientation(&reader->options, facts->orientation);
    if (orientation > 1)
        TRY(facts_add(&reader->facts, FACT_ORIENTATION, &orientation, 1, CHANGE_AXES, err));
    struct resolution resolution = facts->resolution;
    double numbers[3] = {is_transposed ? resolution.down : resolution.across,
                         is_transposed ? resolution.across : resolution.down, resolution.is_ratio};
    if (says_something(resolution))
        TRY(facts_add(&reader->facts, FACT_RESOLUTION, numbers, sizeof numbers,
                      CHANGE_GRID | CHANGE_AXES, err));
    if (reader->options.is_label)
        return CORELANE_OK;
    if (facts->profile_bytes > FACT_MAX_BYTES)
        warnings_add(reader->options.warnings, reader->path,
                     "the colour profile is over the limit of %s, so no output will have it",
                     bytes_text(FACT_MAX_BYTES).text);
    if (!profile_fits(facts->profile, facts->profile_bytes, reader->stored.shape[2]))
        return CORELANE_OK;
    return facts_add(&reader->facts, FACT_PROFILE, facts->profile, facts->profile_bytes,
                     CHANGE_CHANNELS | CHANGE_CONTENT, err);
}

corelane_status picture_open(struct reader *reader, corelane_dtype dtype, const int64_t shape[3],
                             const struct picture_facts *facts, corelane_error *err) {
    if (reader->monai_reader == MONAI_ITK)
        return monai_refuse(MONAI_ITK, "a picture", err);
    TRY(reader_set_stored(reader, dtype, 3, shape, err));
    reader->has_channels = shape[2] > 1;
    int applied = reader->options.applies_exif ? facts->orientation : 1;
    bool is_transposed = (applied >= 5) != reader->options.transposes_pictures;
    reader->axes.from[0] = 2;
    reader->axes.from[1] = is_transposed;
    reader->axes.from[2] = !is_transposed;
    reader->is_reversed[0] = applied == 3 || applied == 4 || applied == 6 || applied == 7;
    reader->is_reversed[1] = applied == 2 || applied == 3 || applied == 7 || applied == 8;
    return add_facts(reader, facts, is_transposed, err);
}

/* ---- Writing ---- */

struct picture_shape picture_shape(const corelane_view *view) {
    return (struct picture_shape){view->shape[view->ndim - 2], view->shape[view->ndim - 1],
                                  view->ndim == 3 ? (int)view->shape[0] : 1};
}

corelane_status picture_plan_write(struct file_writer *writer, const char *format,
                                   unsigned channel_counts, int64_t max_side, corelane_error *err) {
    const corelane_view *view = &writer->view;
    if (view->ndim != 2 &&
        (view->ndim != 3 || view->shape[0] > 4 || !(channel_counts >> view->shape[0] & 1)))
        return fail(err, CORELANE_INVALID, "%s holds (C, H, W) with %s channels, not the shape %s",
                    format, channel_counts >> 4 ? "1 to 4" : "1 or 3",
                    shape_text(view->ndim, view->shape).text);
    struct picture_shape shape = picture_shape(view);
    if (min_i64(shape.height, shape.width) < 1 || max_i64(shape.height, shape.width) > max_side)
        return fail(err, CORELANE_INVALID,
                    "%s holds 1 to %" PRId64 " pixels a side, not the shape %s", format, max_side,
                    shape_text(view->ndim, view->shape).text);
    if (view->ndim == 3)
        memcpy(writer->info.order, (int[]){1, 2, 0}, 3 * sizeof(int));
    writer->row_bytes = (size_t)(shape.width * shape.channels) * corelane_dtype_size(view->dtype);
    return CORELANE_OK;
}

struct picture_facts picture_facts_to_write(const struct file_writer *writer) {
    struct picture_facts facts = {0};
    uint8_t orientation;
    if (header_get(&writer->header, FACT_ORIENTATION, &orientation, 1) && orientation <= 8)
        facts.orientation = orientation;
    double numbers[3];
    if (header_get(&writer->header, FACT_RESOLUTION, numbers, sizeof numbers)) {
        struct resolution resolution = {numbers[0], numbers[1], numbers[2] != 0};
        if (says_something(resolution))
            facts.resolution = resolution;
    }
    const struct header_fact *profile = header_find(&writer->header, FACT_PROFILE);
    if (profile &&
        profile_fits(profile->data, profile->bytes, picture_shape(&writer->view).channels)) {
        facts.profile = profile->data;
        facts.profile_bytes = profile->bytes;
    }
    return facts;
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
