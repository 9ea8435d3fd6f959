/* A fact's data is the bytes of some fields of a little-endian NIfTI-2 header, one after another.
 */
#include "kernels/io/nifti_facts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { UNIT_METRE = 1, UNIT_MILLIMETRE, UNIT_MICROMETRE, SPACE_UNIT_BITS = 7, TIME_UNIT_BITS = 56 };
enum { UNIT_SECOND = 8 };
enum { INTENT_LABEL = 1002, INTENT_NEURONAME, FIRST_FSL_INTENT = 2006 };
enum { EXTENSION_COMMENT = 6, EXTENSION_ALIGNMENT = 16 };

#define FACT_EXTENSIONS "nifti.extensions"
#define FACT_COMMENTS "nifti.comments"

/* The fields from `first` to `last`. */
#define FIELDS(first, last)                                                                        \
    {                                                                                              \
        offsetof(struct nifti2_header, first), offsetof(struct nifti2_header, last) +              \
                                                   sizeof(((struct nifti2_header *)0)->last) -     \
                                                   offsetof(struct nifti2_header, first)           \
    }
#define FIELD(name) FIELDS(name, name)
#define MAX_FIELD_RUNS 4

enum fact_kind { AXES, TIME, SLICE_TIMING, ENCODING, INTENT, DESCRIPTION, DISPLAY, FACT_KINDS };

static const struct {
    const char *name;
    uint32_t ends_with;
    struct {
        size_t offset, bytes;
    } runs[MAX_FIELD_RUNS];
} fact_kinds[FACT_KINDS] = {
    [AXES] = {"nifti.axes",
              CHANGE_CHANNELS | CHANGE_CONTENT,
              {FIELD(dim[0]), FIELDS(dim[4], dim[7]), FIELDS(pixdim[5], pixdim[7])}},
    [TIME] = {"nifti.time",
              CHANGE_CHANNELS | CHANGE_CONTENT,
              {FIELD(pixdim[4]), FIELD(toffset), FIELD(xyzt_units)}},
    [SLICE_TIMING] = {"nifti.slice_timing",
                      CHANGE_GRID | CHANGE_AXES | CHANGE_CONTENT,
                      {FIELD(slice_duration), FIELDS(slice_start, slice_end),
                       FIELDS(slice_code, xyzt_units)}},
    [ENCODING] = {"nifti.encoding_axes", CHANGE_AXES | CHANGE_CONTENT, {FIELD(dim_info)}},
    /* See intent_ends_with. */
    [INTENT] = {"nifti.intent", 0, {FIELD(intent_p), FIELDS(intent_code, intent_name)}},
    [DESCRIPTION] = {"nifti.description", CHANGE_CONTENT, {FIELD(descrip)}},
    /* The auxiliary file is a table of colours or names for the values. */
    [DISPLAY] = {"nifti.display",
                 CHANGE_VALUES | CHANGE_CONTENT,
                 {FIELDS(cal_max, cal_min), FIELD(aux_file)}},
};

/* ---- Reading ---- */

static uint32_t intent_ends_with(int code, bool is_label) {
    /* Classes stay classes when a label is cleaned up or renumbered, but not once it is one-hot. */
    if (code == INTENT_LABEL || code == INTENT_NEURONAME)
        return CHANGE_CHANNELS | CHANGE_CONTENT |
               (code == INTENT_LABEL && is_label ? 0 : CHANGE_VALUES);
    /* FSL keeps warps and spline coefficients in terms of the grid that they were made for. */
    if (code >= FIRST_FSL_INTENT)
        return CHANGE_ANY;
    /* The channels of a vector or a matrix are its parts. A statistic is one in every channel. */
    return CHANGE_VALUES | CHANGE_CONTENT | (code > INTENT_LABEL ? CHANGE_CHANNELS : 0);
}

/* Whether the header says anything of this kind that a plain one does not. */
static bool has_fact(const struct nifti2_header *header, enum fact_kind kind, int64_t channels) {
    /* Colour samples are written along the fourth axis, which then is not the file's own. */
    bool is_colour = header->datatype == NIFTI_RGB || header->datatype == NIFTI_RGBA;
    switch (kind) {
    case AXES:
        return !is_colour && header->dim[0] > 4 && channels > 1;
    case TIME:
        return !is_colour && (header->pixdim[4] != 1 || header->toffset != 0 ||
                              header->xyzt_units & TIME_UNIT_BITS);
    case SLICE_TIMING:
        return header->slice_code != 0 || header->slice_duration != 0 || header->slice_start != 0 ||
               header->slice_end != 0;
    case ENCODING:
        return header->dim_info != 0;
    case INTENT:
        return header->intent_code != 0 || header->intent_name[0];
    case DESCRIPTION:
        return header->descrip[0];
    case DISPLAY:
        return header->cal_max != 0 || header->cal_min != 0 || header->aux_file[0];
    case FACT_KINDS:
        break;
    }
    return false;
}

static corelane_status add_fact(struct reader *reader, const struct nifti2_header *header,
                                enum fact_kind kind, corelane_error *err) {
    uint8_t data[sizeof *header];
    size_t bytes = 0;
    for (int i = 0; i < MAX_FIELD_RUNS; bytes += fact_kinds[kind].runs[i++].bytes)
        memcpy(data + bytes, (const char *)header + fact_kinds[kind].runs[i].offset,
               fact_kinds[kind].runs[i].bytes);
    uint32_t ends_with = kind == INTENT
                             ? intent_ends_with(header->intent_code, reader->options.is_label)
                             : fact_kinds[kind].ends_with;
    return facts_add(&reader->facts, fact_kinds[kind].name, data, bytes, ends_with, err);
}

static corelane_status add_field_facts(struct reader *reader, const struct nifti2_header *header,
                                       corelane_error *err) {
    int64_t channels = reader_view(reader).shape[0];
    for (enum fact_kind kind = 0; kind < FACT_KINDS; kind++)
        if (has_fact(header, kind, channels))
            TRY(add_fact(reader, header, kind, err));
    return CORELANE_OK;
}

corelane_status nifti_add_time_step(struct reader *reader, double step_s, corelane_error *err) {
    struct nifti2_header header = {.pixdim[4] = step_s, .xyzt_units = UNIT_SECOND};
    return add_fact(reader, &header, TIME, err);
}

struct extension_head {
    uint32_t bytes, code; /* the size counts this head too */
};

/* Copies the extensions, or only the comments, up to the first that is not sound. The copies are
 * little-endian and padded as the standard asks, so `to` has room for twice `bytes`. */
static size_t copy_extensions(const uint8_t *from, size_t bytes, bool is_swapped,
                              bool only_comments, uint8_t *to) {
    size_t copied = 0;
    for (struct extension_head head; bytes >= sizeof head;
         from += head.bytes, bytes -= head.bytes) {
        memcpy(&head, from, sizeof head);
        if (is_swapped)
            head = (struct extension_head){__builtin_bswap32(head.bytes),
                                           __builtin_bswap32(head.code)};
        if (head.bytes < sizeof head || head.bytes > bytes)
            break;
        if (only_comments && head.code != EXTENSION_COMMENT)
            continue;
        struct extension_head padded = {(uint32_t)round_up(head.bytes, EXTENSION_ALIGNMENT),
                                        head.code};
        memset(to + copied, 0, padded.bytes);
        memcpy(to + copied, from, head.bytes);
        memcpy(to + copied, &padded, sizeof padded);
        copied += padded.bytes;
    }
    return copied;
}

/* `buffer` has room for three times `end`. */
static corelane_status add_extension_facts(struct reader *reader, size_t start, size_t end,
                                           uint8_t *buffer, corelane_error *err) {
    size_t done;
    TRY(reader_peek(reader, buffer, end, &done, err));
    size_t bytes = done > start ? done - start : 0;
    uint8_t *copy = buffer + end;
    size_t copied = copy_extensions(buffer + start, bytes, reader->raw.is_swapped, false, copy);
    if (bytes > FACT_MAX_BYTES || copied > FACT_MAX_BYTES) {
        warnings_add(
            reader->options.warnings, reader->input.path,
            "the header's extensions are over the limit of %s, so no output will have them",
            bytes_text(FACT_MAX_BYTES).text);
        return CORELANE_OK;
    }
    /* An extension may repeat the grid or the range of values, as AFNI's and DICOM's do. */
    TRY(facts_add(&reader->facts, FACT_EXTENSIONS, copy, copied, CHANGE_ANY, err));
    copied = copy_extensions(buffer + start, bytes, reader->raw.is_swapped, true, copy);
    return facts_add(&reader->facts, FACT_COMMENTS, copy, copied, CHANGE_CONTENT, err);
}

corelane_status nifti_read_facts(struct reader *reader, const struct nifti2_header *header,
                                 int64_t extensions_end, corelane_error *err) {
    static const double millimetres[SPACE_UNIT_BITS + 1] = {
        [UNIT_METRE] = 1000, [UNIT_MILLIMETRE] = 1, [UNIT_MICROMETRE] = 0.001};
    reader->millimetres = millimetres[header->xyzt_units & SPACE_UNIT_BITS];
    TRY(add_field_facts(reader, header, err));

    int64_t start = header->sizeof_hdr + (int64_t)sizeof header->extension;
    int64_t end = min_i64(extensions_end, start + FACT_MAX_BYTES + 1);
    if (!header->extension[0] || end <= start)
        return CORELANE_OK;
    uint8_t *buffer = malloc(3 * (size_t)end);
    if (!buffer)
        return fail_memory(err);
    corelane_status status = add_extension_facts(reader, (size_t)start, (size_t)end, buffer, err);
    free(buffer);
    return status;
}

/* ---- Writing ---- */

void nifti_choose_unit(double millimetres, struct nifti2_header *header, corelane_view *view) {
    if (!(millimetres > 0) || !isfinite(millimetres) || !view->has_affine)
        millimetres = 1;
    int unit = millimetres >= 1000 ? UNIT_METRE
               : millimetres >= 1  ? UNIT_MILLIMETRE
                                   : UNIT_MICROMETRE;
    double scale = millimetres / (unit == UNIT_METRE ? 1000 : unit == UNIT_MILLIMETRE ? 1 : 0.001);
    for (int i = 0; i < 12; i++)
        view->affine[i / 4][i % 4] *= scale;
    header->xyzt_units = unit;
}

/* Sets the kind's fields, if the facts have that kind at the right size. */
static bool apply_fact(const struct header *facts, enum fact_kind kind,
                       struct nifti2_header *header) {
    uint8_t data[sizeof *header];
    size_t bytes = 0;
    for (int i = 0; i < MAX_FIELD_RUNS; i++)
        bytes += fact_kinds[kind].runs[i].bytes;
    if (!header_get(facts, fact_kinds[kind].name, data, bytes))
        return false;
    bytes = 0;
    for (int i = 0; i < MAX_FIELD_RUNS; bytes += fact_kinds[kind].runs[i++].bytes)
        memcpy((char *)header + fact_kinds[kind].runs[i].offset, data + bytes,
               fact_kinds[kind].runs[i].bytes);
    return true;
}

/* Whether the axes beyond the third hold just these channels. Gives unused ones a length of 1. */
static bool axes_hold(struct nifti2_header *header, int64_t channels) {
    if (header->dim[0] < 4 || header->dim[0] > 7)
        return false;
    for (int i = 4; i < 8; i++) {
        if (i > header->dim[0])
            header->dim[i] = 1;
        if (header->dim[i] < 1 || channels % header->dim[i] != 0)
            return false;
        channels /= header->dim[i];
    }
    return channels == 1;
}

static bool are_sound_extensions(const struct header_fact *fact) {
    if (!fact || fact->bytes > FACT_MAX_BYTES)
        return false;
    size_t at = 0;
    for (struct extension_head head; at + sizeof head <= fact->bytes; at += head.bytes) {
        memcpy(&head, (const char *)fact->data + at, sizeof head);
        if (head.bytes == 0 || head.bytes % EXTENSION_ALIGNMENT != 0)
            return false;
    }
    return at == fact->bytes;
}

void nifti_write_facts(const struct header *facts, int64_t channels, struct nifti2_header *header,
                       struct preamble *preamble) {
    int space_unit = header->xyzt_units;
    struct nifti2_header with_axes = *header;
    if (apply_fact(facts, AXES, &with_axes) && axes_hold(&with_axes, channels))
        *header = with_axes;
    /* Slice timing brings a unit of time, in which a step of 1 would be a claim. */
    if (apply_fact(facts, SLICE_TIMING, header))
        header->pixdim[4] = 0;
    for (enum fact_kind kind = 0; kind < FACT_KINDS; kind++)
        if (kind != AXES && kind != SLICE_TIMING)
            apply_fact(facts, kind, header);
    header->xyzt_units = space_unit | (header->xyzt_units & TIME_UNIT_BITS);

    const struct header_fact *extensions = header_find(facts, FACT_EXTENSIONS);
    if (!extensions)
        extensions = header_find(facts, FACT_COMMENTS);
    if (!are_sound_extensions(extensions))
        return;
    preamble->extensions = extensions->data;
    preamble->extension_bytes = extensions->bytes;
    header->extension[0] = extensions->bytes > 0;
}
