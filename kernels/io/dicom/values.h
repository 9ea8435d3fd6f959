/* Turns a frame's words into the tensor's values: the stored bits, the sign, and then a rescale or
 * a table. */
#pragma once

#include "kernels/io/dicom/file.h"

struct value_rule {
    bool inverts;         /* MONOCHROME1 */
    bool applies_palette; /* else it gives the indices */
    corelane_dtype dtype; /* set by values_choose_type */
};

/* How many channels one frame gives. */
int values_channels(const struct value_rule *rule, const struct dicom_file *file);

/* The smallest type that is exact for all that the frames can hold, and float32 where a slope is
 * not 1 or an intercept is not whole. */
void values_choose_type(struct value_rule *rule, struct dicom_frame *const *frames, int64_t count);

/* Converts `count` pixels. The channels lie `channel_bytes` apart in `to`. */
void values_convert(const struct value_rule *rule, const struct dicom_frame *frame,
                    const uint8_t *words, int64_t count, uint8_t *to, int64_t channel_bytes);
