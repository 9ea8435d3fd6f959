/* What the picture formats share: how pixels lie, and the facts that pass between them. */
#pragma once

#include "kernels/io/reader.h"
#include "kernels/io/writer.h"

#define METRES_PER_INCH 0.0254

/* Pixels in a metre, or with `is_ratio` only in proportion to each other. 0 if not stated. */
struct resolution {
    double across, down;
    bool is_ratio;
};

/* All zeros says nothing. */
struct picture_facts {
    int orientation; /* EXIF's 1 to 8 */
    struct resolution resolution;
    const uint8_t *profile; /* ICC; borrowed */
    size_t profile_bytes;
};

/* Describes interleaved pixels of the shape (H, W, C), turned as the reader's options ask, and
 * keeps the facts that are true of the result. */
corelane_status picture_open(struct reader *reader, corelane_dtype dtype, const int64_t shape[3],
                             const struct picture_facts *facts, corelane_error *err);

/* (H, W, C) of a view that picture_plan_write has accepted. */
struct picture_shape {
    int64_t height, width;
    int channels;
};
struct picture_shape picture_shape(const corelane_view *view);

/* Checks the shape, and asks for rows of interleaved pixels. Bit n of `channel_counts` allows n
 * channels. */
corelane_status picture_plan_write(struct file_writer *writer, const char *format,
                                   unsigned channel_counts, int64_t max_side, corelane_error *err);

/* Refuses the view's type, and says how to get one that shows the same picture. `held` lists the
 * types that the format has. */
corelane_status picture_refuse_type(const corelane_view *view, const char *format, const char *held,
                                    corelane_error *err);

/* The facts in the writer's header that are sound and fit its view. */
struct picture_facts picture_facts_to_write(const struct file_writer *writer);
