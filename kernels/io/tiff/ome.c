#include "kernels/io/tiff/ome.h"

#include <expat.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UUID_BYTES 64

struct ome_parser {
    XML_Parser xml;
    const struct page_facts *pages;
    struct tiff_description *description;
    bool has_pixels, is_in_uuid;
    char own_uuid[UUID_BYTES], uuid[UUID_BYTES];
    corelane_status status;
    corelane_error *err;
};

static const char *attribute(const char **attributes, const char *name) {
    while (*attributes && strcmp(*attributes, name) != 0)
        attributes += 2;
    return *attributes ? attributes[1] : NULL;
}

/* Leaves `*number` as it is if the attribute is missing. */
static corelane_status read_count(const char **attributes, const char *name, int64_t least,
                                  int64_t *number, corelane_error *err) {
    const char *text = attribute(attributes, name);
    char *end = NULL;
    if (text)
        *number = strtoll(text, &end, 10);
    if ((text && (end == text || *end)) || *number < least || *number > INT32_MAX)
        return fail(err, CORELANE_FORMAT, "the OME-XML has %s=\"%s\"", name,
                    excerpt(text ?: "").text);
    return CORELANE_OK;
}

static corelane_status fail_other_files(corelane_error *err) {
    return fail(err, CORELANE_FORMAT,
                "this OME-TIFF has planes or metadata in other files, which is not supported; "
                "join them with bfconvert");
}

/* All three take the unit of the first that is stated. */
static corelane_status read_voxel_size(const char **attributes,
                                       struct tiff_description *description, corelane_error *err) {
    const char *first_unit = NULL;
    for (int axis = 0; axis < 3; axis++) {
        char name[] = "PhysicalSizeX", unit_key[] = "PhysicalSizeXUnit", *end;
        name[strlen(name) - 1] = unit_key[strlen(name) - 1] = "XYZ"[axis];
        const char *text = attribute(attributes, name);
        const char *unit = attribute(attributes, unit_key) ?: "um";
        if (!text)
            continue;
        double size = strtod(text, &end), millimetres = description_unit(description, unit);
        if (!first_unit) {
            first_unit = unit;
            description->millimetres = millimetres;
        }
        if (strcmp(unit, first_unit) != 0)
            size *= millimetres > 0 ? millimetres / description->millimetres : NAN;
        if (end == text || *end || size < 0 || !isfinite(size))
            return fail(err, CORELANE_FORMAT, "the OME-XML has a %s of '%s' in '%s'", name,
                        excerpt(text).text, excerpt(unit).text);
        description->spacing[axis] = size;
    }
    return CORELANE_OK;
}

static corelane_status read_pixels(struct ome_parser *parser, const char **attributes,
                                   corelane_error *err) {
    const struct page_facts *pages = parser->pages;
    struct tiff_description *description = parser->description;
    int64_t width = 0, height = 0, *lengths = description->lengths;
    *description = (struct tiff_description){DESCRIBED_BY_OME, {1, 1, 1}};
    TRY(read_count(attributes, "SizeX", 1, &width, err));
    TRY(read_count(attributes, "SizeY", 1, &height, err));
    TRY(read_count(attributes, "SizeZ", 1, &lengths[STACK_Z], err));
    TRY(read_count(attributes, "SizeC", 1, &lengths[STACK_C], err));
    TRY(read_count(attributes, "SizeT", 1, &lengths[STACK_T], err));
    if (width != pages->width || height != pages->height || lengths[STACK_C] % pages->samples != 0)
        return fail(err, CORELANE_FORMAT,
                    "the OME-XML has %" PRId64 " x %" PRId64 " pixels of %" PRId64
                    " channels, which its pages do not make",
                    width, height, lengths[STACK_C]);
    lengths[STACK_C] /= pages->samples;
    const char *order = attribute(attributes, "DimensionOrder") ?: "";
    for (enum stack_axis axis = 0; axis < STACK_AXES; axis++) {
        const char *letter = strchr(order, "ZCT"[axis]);
        if (strlen(order) != 5 || strncmp(order, "XY", 2) != 0 || !letter)
            return fail(err, CORELANE_FORMAT, "the OME-XML has DimensionOrder=\"%s\"",
                        excerpt(order).text);
        description->order[letter - order - 2] = axis;
    }
    if (description_planes(description) > pages->count)
        return fail(err, CORELANE_FORMAT,
                    "the OME-XML has more planes than the file's %" PRId64
                    " pages; planes in other files are not supported",
                    pages->count);
    return read_voxel_size(attributes, description, err);
}

static corelane_status read_tiff_data(struct ome_parser *parser, const char **attributes,
                                      corelane_error *err) {
    struct tiff_description *description = parser->description;
    int64_t planes = description_planes(description), plane = 0, directory = 0;
    int64_t count = attribute(attributes, "IFD") ? 1 : parser->pages->count;
    TRY(read_count(attributes, "IFD", 0, &directory, err));
    TRY(read_count(attributes, "NumPlanes", 0, &count, err)); /* its name before 2009 */
    TRY(read_count(attributes, "PlaneCount", 0, &count, err));
    for (int i = STACK_AXES - 1; i >= 0; i--) {
        enum stack_axis axis = description->order[i];
        const char *name = ((const char *[]){"FirstZ", "FirstC", "FirstT"})[axis];
        int64_t first = 0;
        TRY(read_count(attributes, name, 0, &first, err));
        if (first >= description->lengths[axis])
            return fail(err, CORELANE_FORMAT, "the OME-XML has a %s beyond its image", name);
        plane = plane * description->lengths[axis] + first;
    }
    if (!description->directories) {
        if (!(description->directories = malloc((size_t)planes * sizeof(int32_t))))
            return fail_memory(err);
        memset(description->directories, -1, (size_t)planes * sizeof(int32_t));
    }
    for (; count > 0 && plane < planes; count--, plane++, directory++) {
        if (description->directories[plane] >= 0 || directory >= parser->pages->directory_count)
            return fail(err, CORELANE_FORMAT,
                        "the OME-XML puts plane %" PRId64
                        " in two pages, or in one that is missing",
                        plane);
        description->directories[plane] = (int32_t)directory;
    }
    return CORELANE_OK;
}

static corelane_status read_element(struct ome_parser *parser, const char *name,
                                    const char **attributes, corelane_error *err) {
    if (strcmp(name, "OME") == 0)
        snprintf(parser->own_uuid, UUID_BYTES, "%s", attribute(attributes, "UUID") ?: "");
    if (strcmp(name, "BinaryOnly") == 0)
        return fail_other_files(err);
    if (strcmp(name, "ModuloAlongZ") == 0)
        return fail(err, CORELANE_FORMAT,
                    "this OME-TIFF folds a further axis into its slices, which is not supported");
    if (strcmp(name, "Pixels") == 0 && parser->has_pixels)
        return fail(err, CORELANE_FORMAT,
                    "this OME-TIFF holds several images, which is not supported; split them with "
                    "`bfconvert -series`");
    parser->is_in_uuid = strcmp(name, "UUID") == 0;
    *parser->uuid = '\0';
    if (strcmp(name, "Pixels") == 0) {
        parser->has_pixels = true;
        return read_pixels(parser, attributes, err);
    }
    if (strcmp(name, "TiffData") == 0 && parser->has_pixels)
        return read_tiff_data(parser, attributes, err);
    return CORELANE_OK;
}

static void stop_unless_ok(struct ome_parser *parser, corelane_status status) {
    if ((parser->status = status) != CORELANE_OK)
        XML_StopParser(parser->xml, XML_FALSE);
}

static void start_element(void *context, const char *name, const char **attributes) {
    struct ome_parser *parser = context;
    const char *colon = strchr(name, ':');
    if (parser->status == CORELANE_OK)
        stop_unless_ok(parser,
                       read_element(parser, colon ? colon + 1 : name, attributes, parser->err));
}

static void add_text(void *context, const char *text, int length) {
    struct ome_parser *parser = context;
    for (size_t i = 0, at = strlen(parser->uuid); parser->is_in_uuid && i < (size_t)length; i++)
        if (text[i] > ' ' && at < UUID_BYTES - 1)
            memcpy(&parser->uuid[at++], (char[]){text[i], '\0'}, 2);
}

/* A plane's UUID names its file. Where the file states none, the first one stands for it. */
static void end_element(void *context, const char *name) {
    (void)name;
    struct ome_parser *parser = context;
    if (parser->is_in_uuid && !*parser->own_uuid)
        memcpy(parser->own_uuid, parser->uuid, UUID_BYTES);
    if (parser->is_in_uuid && parser->status == CORELANE_OK &&
        strcmp(parser->uuid, parser->own_uuid) != 0)
        stop_unless_ok(parser, fail_other_files(parser->err));
    parser->is_in_uuid = false;
}

/* Its entities could grow without bound. */
static void refuse_doctype(void *context, const char *name, const char *system, const char *public,
                           int has_subset) {
    (void)name, (void)system, (void)public, (void)has_subset;
    struct ome_parser *parser = context;
    stop_unless_ok(parser, fail(parser->err, CORELANE_FORMAT, "the OME-XML has a DOCTYPE"));
}

corelane_status ome_read(const char *text, const struct page_facts *pages,
                         struct tiff_description *description, corelane_error *err) {
    struct ome_parser parser = {XML_ParserCreate(NULL), pages, description, .err = err};
    if (!parser.xml)
        return fail_memory(err);
    XML_SetUserData(parser.xml, &parser);
    XML_SetElementHandler(parser.xml, start_element, end_element);
    XML_SetCharacterDataHandler(parser.xml, add_text);
    XML_SetStartDoctypeDeclHandler(parser.xml, refuse_doctype);
    if (XML_Parse(parser.xml, text, (int)strnlen(text, INT32_MAX), XML_TRUE) != XML_STATUS_OK &&
        parser.status == CORELANE_OK)
        parser.status = fail(err, CORELANE_FORMAT, "the OME-XML is damaged: %s",
                             XML_ErrorString(XML_GetErrorCode(parser.xml)));
    XML_ParserFree(parser.xml);
    TRY(parser.status);
    if (!parser.has_pixels)
        return fail(err, CORELANE_FORMAT, "the OME-XML describes no image");
    for (int64_t i = 0; description->directories && i < description_planes(description); i++)
        if (description->directories[i] < 0)
            return fail(err, CORELANE_FORMAT, "the OME-XML puts plane %" PRId64 " in no page", i);
    return CORELANE_OK;
}
