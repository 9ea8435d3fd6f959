#include "kernels/io/dicom/values.h"

#include <string.h>

#include "kernels/io/bit_field.h"
#include "kernels/io/convert.h"
#include "kernels/pointwise/stage.h"

#define BLOCK 1024 /* pixels */

static int table_count(const struct value_rule *rule, const struct dicom_file *file) {
    return file->colour == COLOUR_PALETTE ? 3 * rule->applies_palette : file->tables[0].count > 0;
}

int values_channels(const struct value_rule *rule, const struct dicom_file *file) {
    return table_count(rule, file) == 3 ? 3 : file->samples;
}

static bool is_shifted_only(const struct frame_info *info) {
    return info->slope == 1 && info->intercept == floor(info->intercept);
}

static corelane_dtype table_type(const struct lookup_table *table) {
    uint16_t all = 0;
    for (int32_t i = 0; i < table->count; i++)
        all |= table->entries[i];
    return table->descriptor[2] > 8 || all > UINT8_MAX ? CORELANE_UINT16 : CORELANE_UINT8;
}

/* The type of a file's values before any rescale. */
static corelane_dtype own_type(const struct value_rule *rule, const struct dicom_file *file) {
    corelane_dtype dtype = table_count(rule, file) ? CORELANE_UINT8 : file->dtype;
    for (int i = 0; i < table_count(rule, file); i++)
        dtype = dtype_common(dtype, table_type(&file->tables[i]));
    return dtype;
}

void values_choose_type(struct value_rule *rule, struct dicom_frame *const *frames, int64_t count) {
    corelane_dtype own = own_type(rule, frames[0]->file), common = own;
    bool is_whole = true, is_plain = true;
    double least = 0, most = 0;
    size_t widest = 1;
    for (int64_t i = 0; i < count; i++) {
        const struct dicom_file *file = frames[i]->file;
        const struct frame_info *info = &frames[i]->info;
        if (i > 0 && file != frames[i - 1]->file)
            own = own_type(rule, file);
        is_plain &= own == common && info->slope == 1 && info->intercept == 0;
        is_whole &= is_shifted_only(info) && !dtype_is_float(own);
        common = dtype_common(common, own);
        widest = max_u64(widest, corelane_dtype_size(own));
        double span = ldexp(1, table_count(rule, file) ? 16 : file->stored_bits);
        double low = (dtype_is_signed_integer(own) ? -span / 2 : 0) + info->intercept;
        least = fmin(least, low);
        most = fmax(most, low + span - 1);
    }
    if (is_plain)
        rule->dtype = common;
    else if (!is_whole)
        rule->dtype = dtype_common(common, CORELANE_FLOAT32);
    else if (widest <= 2 && least >= INT16_MIN && most <= INT16_MAX)
        rule->dtype = CORELANE_INT16;
    else
        rule->dtype = least >= INT32_MIN && most <= INT32_MAX ? CORELANE_INT32 : CORELANE_FLOAT64;
}

static struct bit_field stored_field(const struct value_rule *rule, const struct dicom_file *file) {
    uint32_t mask = UINT32_MAX >> (32 - file->stored_bits);
    uint32_t sign = dtype_is_signed_integer(file->dtype) ? mask / 2 + 1 : 0;
    bool inverts = rule->inverts && file->colour == COLOUR_INVERTED_GREY;
    return (struct bit_field){file->low_bit, mask, sign ^ (inverts ? mask : 0), 0 - sign};
}

static void look_up(const struct lookup_table *table, const int32_t *stored, uint16_t *to,
                    int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = table->entries[min_i64(max_i64(stored[i] - table->first, 0), table->count - 1)];
}

static void take_channel(const uint8_t *pixels, size_t size, int channel, void *to, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (size == 1)
            ((uint8_t *)to)[i] = pixels[3 * i + channel];
        else
            ((uint16_t *)to)[i] = ((const uint16_t *)pixels)[3 * i + channel];
    }
}

static void rescale(const struct value_rule *rule, const struct frame_info *info,
                    corelane_dtype from, const void *stored, void *to, int64_t count) {
    bool is_plain = info->slope == 1 && info->intercept == 0;
    if (dtype_is_float(rule->dtype) && !is_plain) {
        convert_scale(from, stored, rule->dtype, to, count, info->slope, info->intercept);
        return;
    }
    cast_row(from, stored, rule->dtype, to, count);
    if (!is_plain)
        bit_field_take(to, to, corelane_dtype_size(rule->dtype), count,
                       (struct bit_field){0, UINT32_MAX, 0, (uint32_t)(int64_t)info->intercept});
}

static void convert_block(const struct value_rule *rule, const struct dicom_frame *frame,
                          const uint8_t *words, int64_t count, uint8_t *to, int64_t channel_bytes) {
    const struct dicom_file *file = frame->file;
    size_t size = corelane_dtype_size(file->dtype);
    uint32_t stored[2 * BLOCK]; /* room for three samples of 16 bits */
    int32_t indices[BLOCK];
    uint16_t channel[BLOCK];
    bit_field_take(words, stored, size, count * file->samples, stored_field(rule, file));
    int tables = table_count(rule, file);
    if (tables)
        cast_row(file->dtype, stored, CORELANE_INT32, indices, count);
    for (int i = 0; i < values_channels(rule, file); i++, to += channel_bytes) {
        if (tables)
            look_up(&file->tables[i], indices, channel, count);
        else if (file->samples == 3)
            take_channel((uint8_t *)stored, size, i, channel, count);
        rescale(rule, &frame->info, tables ? CORELANE_UINT16 : file->dtype,
                tables || file->samples == 3 ? (void *)channel : stored, to, count);
    }
}

void values_convert(const struct value_rule *rule, const struct dicom_frame *frame,
                    const uint8_t *words, int64_t count, uint8_t *to, int64_t channel_bytes) {
    const struct dicom_file *file = frame->file;
    int64_t size = (int64_t)corelane_dtype_size(file->dtype);
    int64_t value_size = (int64_t)corelane_dtype_size(rule->dtype);
    if (dtype_is_float(file->dtype)) {
        rescale(rule, &frame->info, file->dtype, words, to, count);
    } else if (size == value_size && !dtype_is_float(rule->dtype) && file->samples == 1 &&
               !table_count(rule, file)) {
        struct bit_field field = stored_field(rule, file);
        field.added += (uint32_t)(int64_t)frame->info.intercept;
        bit_field_take(words, to, (size_t)size, count, field);
    } else {
        for (int64_t at = 0; at < count; at += BLOCK)
            convert_block(rule, frame, words + at * size * file->samples,
                          min_i64(BLOCK, count - at), to + at * value_size, channel_bytes);
    }
}
