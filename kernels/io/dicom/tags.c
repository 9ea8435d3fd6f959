#include "kernels/io/dicom/tags.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/convert.h"
#include "kernels/io/dicom/elements.h"
#include "kernels/io/grow.h"

#define PREAMBLE_BYTES 132
#define MAX_FRAGMENTS (1 << 22)
#define MAX_SIEMENS_HEADER_BYTES (1 << 20)
#define MAX_TABLE_BYTES (2 << 16)

enum {
    TAG_STORAGE_CLASS = 0x00020002,
    TAG_TRANSFER_SYNTAX = 0x00020010,
    TAG_IMAGE_TYPE = 0x00080008,
    TAG_REFERENCED_SERIES = 0x00081115,
    TAG_COMPLEX_COMPONENT = 0x00089208,
    TAG_OTHER_PATIENT_IDS = 0x00101002,
    TAG_FRAME_DATE_TIME = 0x00189074,
    TAG_SERIES_UID = 0x0020000E,
    TAG_SERIES_NUMBER = 0x00200011,
    TAG_RED_DESCRIPTOR = 0x00281101, /* green and blue follow each of these two */
    TAG_RED_TABLE = 0x00281201,
    TAG_SEGMENTED_RED_TABLE = 0x00281221,
    TAG_MODALITY_TABLES = 0x00283000,
    TAG_TABLE_DESCRIPTOR = 0x00283002,
    TAG_TABLE = 0x00283006,
    TAG_SEGMENTS = 0x00620002,
    TAG_SEGMENT_NUMBER = 0x00620004,
    TAG_FRAME_OFFSETS = 0x3004000C,
    TAG_SHARED_GROUPS = 0x52009229,
    TAG_FRAME_GROUPS = 0x52009230,
};

enum owner { IN_FRAME, IN_TAGS, IN_FILE };

#define FRAME(member) IN_FRAME, offsetof(struct frame_info, member)
#define TAGS(member) IN_TAGS, offsetof(struct tags, member)
#define FILE_(member) IN_FILE, offsetof(struct dicom_file, member)

/* In order of their tags. Only those of a frame count inside functional groups. */
static const struct number_field {
    uint32_t tag;
    enum number_type type;
    int count;
    enum owner owner;
    size_t offset;
    const char *name; /* if a malformed value is an error */
} number_fields[] = {
    {0x00080022, NUMBER_TEXT, 1, FRAME(keys[KEY_ACQUISITION_DATE])},
    {0x00080032, NUMBER_TEXT, 1, FRAME(keys[KEY_ACQUISITION_TIME])},
    {0x00180050, NUMBER_TEXT, 1, FRAME(thickness)},
    {0x00180080, NUMBER_TEXT, 1, FRAME(repetition_ms)},
    {0x00180081, NUMBER_TEXT, 1, FRAME(keys[KEY_ECHO_TIME])},
    {0x00180086, NUMBER_TEXT, 1, FRAME(keys[KEY_ECHO_NUMBER])},
    {0x00180088, NUMBER_TEXT, 1, FRAME(between)},
    {0x00181060, NUMBER_TEXT, 1, FRAME(keys[KEY_TRIGGER_TIME])},
    {0x00181164, NUMBER_TEXT, 2, FILE_(imager_spacing), "Imager Pixel Spacing"},
    {0x00189082, NUMBER_FD, 1, FRAME(keys[KEY_ECHO_TIME])},
    {0x00189087, NUMBER_FD, 1, FRAME(keys[KEY_B_VALUE])},
    {TAG_SERIES_NUMBER, NUMBER_TEXT, 1, FILE_(series_number)},
    {0x00200013, NUMBER_TEXT, 1, FRAME(keys[KEY_INSTANCE_NUMBER])},
    {0x00200032, NUMBER_TEXT, 3, FRAME(position), "Image Position (Patient)"},
    {0x00200037, NUMBER_TEXT, 6, FRAME(orientation), "Image Orientation (Patient)"},
    {0x00200100, NUMBER_TEXT, 1, FRAME(keys[KEY_TEMPORAL_POSITION])},
    {0x00209128, NUMBER_UL, 1, FRAME(keys[KEY_TEMPORAL_POSITION])},
    {0x00209153, NUMBER_FD, 1, FRAME(keys[KEY_TRIGGER_TIME])},
    {0x00280002, NUMBER_US, 1, TAGS(samples), "Samples per Pixel"},
    {0x00280006, NUMBER_US, 1, TAGS(planar), "Planar Configuration"},
    {0x00280008, NUMBER_TEXT, 1, TAGS(frames), "Number of Frames"},
    {0x00280010, NUMBER_US, 1, TAGS(rows), "Rows"},
    {0x00280011, NUMBER_US, 1, TAGS(columns), "Columns"},
    {0x00280030, NUMBER_TEXT, 2, FRAME(spacing), "Pixel Spacing"},
    {0x00280100, NUMBER_US, 1, TAGS(bits), "Bits Allocated"},
    {0x00280101, NUMBER_US, 1, TAGS(stored_bits), "Bits Stored"},
    {0x00280102, NUMBER_US, 1, TAGS(high_bit), "High Bit"},
    {0x00280103, NUMBER_US, 1, TAGS(is_signed), "Pixel Representation"},
    {0x00281052, NUMBER_TEXT, 1, FRAME(intercept), "Rescale Intercept"},
    {0x00281053, NUMBER_TEXT, 1, FRAME(slope), "Rescale Slope"},
    {0x0062000B, NUMBER_US, 1, FRAME(segment), "Referenced Segment Number"},
    {0x0062000E, NUMBER_US, 1, FILE_(full_fraction), "Maximum Fractional Value"},
    {0x3004000E, NUMBER_TEXT, 1, TAGS(dose_scaling), "Dose Grid Scaling"},
};

static const struct {
    uint32_t tag;
    size_t capacity;
    enum owner owner;
    size_t offset;
} text_fields[] = {
    {0x00080016, DICOM_TEXT_BYTES, FILE_(class_uid)},
    {0x00080018, DICOM_TEXT_BYTES, FILE_(instance_uid)},
    {0x00080060, 17, FILE_(modality)},
    {0x0008103E, DICOM_TEXT_BYTES, FILE_(description)},
    {TAG_SERIES_UID, DICOM_TEXT_BYTES, FILE_(series_uid)},
    {0x00200052, DICOM_TEXT_BYTES, FILE_(world_uid)},
    {0x00280004, 17, TAGS(photometric)},
    {0x00620001, 17, TAGS(segmentation_type)},
};

/* The functional groups that have something for a frame. */
static const uint32_t frame_groups[] = {
    0x00189112, /* MR timing */
    0x00189114, /* MR echo */
    0x00189117, /* MR diffusion */
    0x00189118, /* cardiac synchronization */
    0x00189226, /* MR image frame type */
    0x00209111, /* frame content */
    0x00209113, /* plane position */
    0x00209116, /* plane orientation */
    0x00289110, /* pixel measures */
    0x00289145, /* pixel value transformation */
    0x0062000A, /* segment identification */
};

struct tag_reading {
    struct walker walker;
    struct tags *tags;
    struct dicom_file *file;
    const char *choice;
    struct frame_info *info; /* that the next numbers belong to */
    uint32_t siemens_tag;    /* where the private image header lies, once its block is known */
    int32_t item_count;      /* in the present sequence of the top level */
};

/* ---- Single values ---- */

static void *find_member(const struct tag_reading *reading, enum owner owner, size_t offset) {
    void *const owners[] = {reading->info, reading->tags, reading->file};
    return (char *)owners[owner] + offset;
}

static int compare_tags(const void *tag, const void *field) {
    uint32_t one = *(const uint32_t *)tag, other = ((const struct number_field *)field)->tag;
    return (one > other) - (one < other);
}

static corelane_status read_number_field(struct tag_reading *reading, const struct element *element,
                                         corelane_error *err) {
    const struct number_field *field =
        bsearch(&element->tag, number_fields, COUNT_OF(number_fields), sizeof *field, compare_tags);
    if (!field || (element->parent && field->owner != IN_FRAME))
        return CORELANE_OK;
    double numbers[6];
    int found;
    TRY(element_read_numbers(&reading->walker, element, field->type, numbers, field->count, &found,
                             err));
    if (found == field->count)
        memcpy(find_member(reading, field->owner, field->offset), numbers,
               (size_t)found * sizeof *numbers);
    else if (found >= 0 && field->name)
        return fail(err, CORELANE_FORMAT, "%s does not hold %d number%s", field->name, field->count,
                    field->count > 1 ? "s" : "");
    return CORELANE_OK;
}

static bool has_value(const char *text, const char *value) {
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\\");
        if (length == strlen(value) && memcmp(text, value, length) == 0)
            return true;
    }
    return false;
}

/* Image Type, or Complex Image Component. */
static corelane_status read_type(struct tag_reading *reading, const struct element *element,
                                 corelane_error *err) {
    static const char *const components[][2] = {
        {"M", "MAGNITUDE"}, {"R", "REAL"}, {"I", "IMAGINARY"}, {"P", "PHASE"}};
    char text[256];
    TRY(element_read_text(&reading->walker, element, text, sizeof text, err));
    for (size_t i = 0; i < COUNT_OF(components); i++)
        if (has_value(text, components[i][0]) || has_value(text, components[i][1]))
            reading->info->keys[KEY_COMPONENT] = (double)i;
    if (element->tag == TAG_IMAGE_TYPE && !element->parent) {
        reading->file->is_localizer = has_value(text, "LOCALIZER");
        reading->file->is_secondary = has_value(text, "SECONDARY");
        reading->tags->is_mosaic = has_value(text, "MOSAIC");
    }
    return CORELANE_OK;
}

/* YYYYMMDDHHMMSS.FFFFFF has more digits than a double. */
static corelane_status read_date_time(struct tag_reading *reading, const struct element *element,
                                      corelane_error *err) {
    char text[32];
    TRY(element_read_text(&reading->walker, element, text, sizeof text, err));
    if (strspn(text, "0123456789") < 14)
        return CORELANE_OK;
    text[strspn(text, "0123456789.")] = '\0';
    reading->info->keys[KEY_ACQUISITION_TIME] = strtod(text + 8, NULL);
    text[8] = '\0';
    reading->info->keys[KEY_ACQUISITION_DATE] = strtod(text, NULL);
    return CORELANE_OK;
}

static corelane_status read_patient(struct tag_reading *reading, const struct element *element,
                                    corelane_error *err) {
    char value[256];
    TRY(element_read_text(&reading->walker, element, value, sizeof value, err));
    if (!element->parent)
        patient_note(&reading->file->patient, element->tag, value);
    patient_withhold(reading->file->description, DICOM_TEXT_BYTES - 1, element->tag, value);
    return CORELANE_OK;
}

/* The walker has checked that the file can hold the value. */
static corelane_status read_block(struct tag_reading *reading, const struct element *element,
                                  size_t most_bytes, void **data, size_t *bytes,
                                  corelane_error *err) {
    free(*data);
    *data = NULL;
    *bytes = element->bytes <= most_bytes ? element->bytes : 0;
    if (*bytes == 0)
        return CORELANE_OK;
    if (!(*data = malloc(*bytes)))
        return fail_memory(err);
    return element_read(&reading->walker, element, *data, *bytes, err);
}

static corelane_status read_table_part(struct tag_reading *reading, const struct element *element,
                                       bool is_descriptor, struct lookup_table *table,
                                       corelane_error *err) {
    int found;
    if (is_descriptor)
        return element_read_numbers(&reading->walker, element, NUMBER_US, table->descriptor, 3,
                                    &found, err);
    TRY(read_block(reading, element, MAX_TABLE_BYTES, (void **)&table->entries,
                   &table->stored_bytes, err));
    if (element->encoding.is_big_endian)
        convert_swap(table->entries, 2, (int64_t)table->stored_bytes / 2);
    return CORELANE_OK;
}

static corelane_status read_frame_offsets(struct tag_reading *reading,
                                          const struct element *element, corelane_error *err) {
    struct tags *tags = reading->tags;
    int most = (int)min_i64(element->bytes / 2 + 1, DICOM_MAX_FRAMES);
    free(tags->frame_offsets);
    if (!(tags->frame_offsets = calloc((size_t)most, sizeof *tags->frame_offsets)))
        return fail_memory(err);
    return element_read_numbers(&reading->walker, element, NUMBER_TEXT, tags->frame_offsets, most,
                                &tags->frame_offset_count, err);
}

/* A private block's place is given by the element that has its maker's name. */
static corelane_status read_siemens(struct tag_reading *reading, const struct element *element,
                                    corelane_error *err) {
    struct tags *tags = reading->tags;
    if (element->tag == reading->siemens_tag)
        return read_block(reading, element, MAX_SIEMENS_HEADER_BYTES,
                          (void **)&tags->siemens_header, &tags->siemens_header_bytes, err);
    char maker[32] = "";
    if ((element->tag & 0xFF00) == 0)
        TRY(element_read_text(&reading->walker, element, maker, sizeof maker, err));
    if (strcmp(maker, "SIEMENS CSA HEADER") == 0)
        reading->siemens_tag = 0x00290010 | (element->tag & 0xFF) << 8;
    return CORELANE_OK;
}

/* ---- Sequences ---- */

static corelane_status begin_frame_group(struct tag_reading *reading, corelane_error *err) {
    struct tags *tags = reading->tags;
    if (tags->group_count == DICOM_MAX_FRAMES)
        return fail(err, CORELANE_FORMAT, "the file has more than %d frames", DICOM_MAX_FRAMES);
    void *grown = grow_by_one(tags->groups, (size_t)tags->group_count, sizeof *tags->groups);
    if (!grown)
        return fail_memory(err);
    tags->groups = grown;
    struct dicom_frame *frame = &tags->groups[tags->group_count++];
    *frame = (struct dicom_frame){tags->common};
    reading->info = &frame->info;
    return CORELANE_OK;
}

static corelane_status read_fragment(struct tag_reading *reading, const struct element *element,
                                     corelane_error *err) {
    struct tags *tags = reading->tags;
    if (element->bytes == ELEMENT_UNDEFINED_LENGTH || tags->fragment_count == MAX_FRAGMENTS)
        return fail(err, CORELANE_FORMAT, "the compressed pixels' fragments are damaged");
    if (reading->item_count++ == 0) {
        TRY(read_block(reading, element, 4 * (size_t)DICOM_MAX_FRAMES, (void **)&tags->offsets,
                       &tags->offset_count, err));
        tags->offset_count /= 4;
        return CORELANE_OK;
    }
    uint8_t start[8];
    TRY(element_read(&reading->walker, element, start, sizeof start, err));
    void *grown =
        grow_by_one(tags->fragments, (size_t)tags->fragment_count, sizeof *tags->fragments);
    if (!grown)
        return fail_memory(err);
    tags->fragments = grown;
    tags->fragments[tags->fragment_count++] = (struct fragment){
        element->at - 8, element->bytes,
        !memcmp(start, "\xff\xd8\xff", 3) || !memcmp(start, "\xff\x4f\xff\x51", 4) ||
            !memcmp(start + 4, "jP  ", 4)};
    return CORELANE_OK;
}

static corelane_status read_frame_field(struct tag_reading *reading, const struct element *element,
                                        corelane_error *err) {
    if (element->tag == TAG_IMAGE_TYPE || element->tag == TAG_COMPLEX_COMPONENT)
        return read_type(reading, element, err);
    if (element->tag == TAG_FRAME_DATE_TIME)
        return read_date_time(reading, element, err);
    return read_number_field(reading, element, err);
}

/* The levels below a sequence of groups are: its item, a group, the group's item, and a field. */
static corelane_status visit_groups(struct tag_reading *reading, uint32_t top,
                                    struct element *element, corelane_error *err) {
    element->is_entered = element->tag == TAG_ITEM;
    if (element->depth == 1 && top == TAG_FRAME_GROUPS)
        return begin_frame_group(reading, err);
    for (size_t i = 0; element->depth == 2 && i < COUNT_OF(frame_groups); i++)
        element->is_entered |= element->tag == frame_groups[i];
    return element->depth == 4 ? read_frame_field(reading, element, err) : CORELANE_OK;
}

static corelane_status visit_nested(struct tag_reading *reading, struct element *element,
                                    corelane_error *err) {
    struct dicom_file *file = reading->file;
    const struct element *top = element;
    while (top->parent)
        top = top->parent;
    if (top->tag == TAG_PIXELS)
        return read_fragment(reading, element, err);
    if (top->tag == TAG_SHARED_GROUPS || top->tag == TAG_FRAME_GROUPS)
        return visit_groups(reading, top->tag, element, err);
    if (element->tag == TAG_ITEM)
        element->is_entered = reading->item_count++ == 0 || top->tag == TAG_SEGMENTS ||
                              top->tag == TAG_OTHER_PATIENT_IDS;
    if (patient_has_tag(element->tag))
        return read_patient(reading, element, err);
    if (top->tag == TAG_REFERENCED_SERIES && element->tag == TAG_SERIES_UID)
        return element_read_text(&reading->walker, element, file->referenced_uid,
                                 sizeof file->referenced_uid, err);
    if (top->tag == TAG_MODALITY_TABLES &&
        (element->tag == TAG_TABLE_DESCRIPTOR || element->tag == TAG_TABLE))
        return read_table_part(reading, element, element->tag == TAG_TABLE_DESCRIPTOR,
                               &file->tables[0], err);
    double number = 0;
    int found;
    if (top->tag == TAG_SEGMENTS && element->tag == TAG_SEGMENT_NUMBER)
        TRY(element_read_numbers(&reading->walker, element, NUMBER_US, &number, 1, &found, err));
    file->segment_count = (int32_t)fmax(file->segment_count, number);
    return CORELANE_OK;
}

/* ---- The top level ---- */

static void note_pixels(struct tag_reading *reading, struct element *element) {
    struct tags *tags = reading->tags;
    tags->pixel_tag = element->tag;
    element->is_last = true; /* what follows may be any padding */
    tags->has_words = memcmp(element->vr, "OW", 2) == 0;
    element->is_entered = tags->has_fragments =
        element->bytes == ELEMENT_UNDEFINED_LENGTH && element->tag == TAG_PIXELS;
    reading->file->pixels_at = element->at;
    reading->file->pixels_bytes = element->bytes == ELEMENT_UNDEFINED_LENGTH ? 0 : element->bytes;
}

static corelane_status visit(void *context, struct element *element, corelane_error *err) {
    struct tag_reading *reading = context;
    struct tags *tags = reading->tags;
    struct dicom_file *file = reading->file;
    uint32_t tag = element->tag;
    if (element->parent)
        return visit_nested(reading, element, err);
    reading->info = &tags->common;
    reading->item_count = 0;
    if (reading->choice && tag > TAG_SERIES_NUMBER && file->has_series) {
        element->is_last = file->is_passed_over = !dicom_file_is_chosen(file, reading->choice);
        reading->choice = NULL;
        if (element->is_last)
            return CORELANE_OK;
    }
    bool has_palette = tag >> 16 == 0x0028 && strcmp(tags->photometric, "PALETTE COLOR") == 0;
    element->is_entered = tag == TAG_REFERENCED_SERIES || tag == TAG_SEGMENTS ||
                          (tag == TAG_MODALITY_TABLES && !has_palette) ||
                          tag == TAG_SHARED_GROUPS || tag == TAG_FRAME_GROUPS ||
                          tag == TAG_OTHER_PATIENT_IDS;
    file->has_series |= tag == TAG_SERIES_UID;
    tags->has_segmented_palette |= tag == TAG_SEGMENTED_RED_TABLE;
    if (tag == TAG_PIXELS || tag == TAG_FLOAT_PIXELS || tag == TAG_DOUBLE_PIXELS)
        note_pixels(reading, element);
    if (has_palette && (tag - TAG_RED_DESCRIPTOR < 3 || tag - TAG_RED_TABLE < 3))
        return read_table_part(reading, element, tag < TAG_RED_TABLE, &file->tables[(tag & 3) - 1],
                               err);
    if (patient_has_tag(tag))
        return read_patient(reading, element, err);
    if (tag == TAG_FRAME_OFFSETS)
        return read_frame_offsets(reading, element, err);
    if (tag >> 16 == 0x0029 && tags->is_mosaic)
        return read_siemens(reading, element, err);
    for (size_t i = 0; i < COUNT_OF(text_fields); i++)
        if (tag == text_fields[i].tag)
            return element_read_text(
                &reading->walker, element,
                find_member(reading, text_fields[i].owner, text_fields[i].offset),
                text_fields[i].capacity, err);
    return read_frame_field(reading, element, err);
}

/* ---- The meta group ---- */

static corelane_status read_meta_element(void *context, struct element *element,
                                         corelane_error *err) {
    struct tag_reading *reading = context;
    if (element->tag == TAG_STORAGE_CLASS)
        TRY(element_read_text(&reading->walker, element, reading->file->class_uid,
                              sizeof reading->file->class_uid, err));
    if (element->tag == TAG_TRANSFER_SYNTAX)
        TRY(element_read_text(&reading->walker, element, reading->tags->syntax,
                              sizeof reading->tags->syntax, err));
    return CORELANE_OK;
}

static bool looks_explicit(const uint8_t *header) {
    return isupper(header[4]) && isupper(header[5]);
}

static corelane_status read_data_set(struct tag_reading *reading, const struct input *input,
                                     corelane_error *err) {
    struct walker *walker = &reading->walker;
    char *syntax = reading->tags->syntax;
    walker->at = memcmp(input->head + PREAMBLE_BYTES - 4, "DICM", 4) == 0 ? PREAMBLE_BYTES : 0;
    TRY(elements_walk_meta(walker, read_meta_element, reading, err));
    uint8_t first[8] = {0};
    size_t done;
    TRY(contents_read_some(walker->contents, walker->at, first, sizeof first, &done, err));
    if (!*syntax)
        snprintf(syntax, sizeof reading->tags->syntax, "%s",
                 !looks_explicit(first) ? SYNTAX_IMPLICIT
                 : first[0] == 0        ? SYNTAX_BIG_ENDIAN
                                        : SYNTAX_EXPLICIT);
    if (strcmp(syntax, SYNTAX_DEFLATED) == 0 && walker->at > 0) {
        reading->file->deflated_at = walker->contents->deflated_at = walker->at;
        walker->window_bytes = 0;
    }
    struct encoding encoding = {strcmp(syntax, SYNTAX_IMPLICIT) == 0 && !looks_explicit(first),
                                strcmp(syntax, SYNTAX_BIG_ENDIAN) == 0};
    reading->file->is_big_endian = encoding.is_big_endian;
    return elements_walk(walker, encoding, visit, reading, err);
}

static void mark_absent(struct tag_reading *reading) {
    for (size_t i = 0; i < COUNT_OF(number_fields); i++) {
        double *numbers = find_member(reading, number_fields[i].owner, number_fields[i].offset);
        for (int j = 0; j < number_fields[i].count; j++)
            numbers[j] = NAN;
    }
    reading->info->keys[KEY_COMPONENT] = NAN;
}

corelane_status tags_read(struct tags *tags, struct dicom_file *file, const struct input *input,
                          const char *choice, corelane_error *err) {
    struct contents contents = {input};
    struct tag_reading reading = {{&contents}, tags, file, choice, &tags->common};
    *tags = (struct tags){0};
    mark_absent(&reading);
    corelane_status status = read_data_set(&reading, input, err);
    /* Only now can a deflated file show that it has all its pixels. */
    uint8_t last;
    if (status == CORELANE_OK && file->deflated_at && file->pixels_bytes > 0 &&
        file->pixels_at + file->pixels_bytes > contents.position)
        status = contents_read(&contents, file->pixels_at + file->pixels_bytes - 1, &last, 1, err);
    contents_close(&contents);
    return status;
}

void tags_clear(struct tags *tags) {
    free(tags->groups);
    free(tags->frame_offsets);
    free(tags->siemens_header);
    free(tags->fragments);
    free(tags->offsets);
}
