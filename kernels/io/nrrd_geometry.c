#include "kernels/io/nrrd_geometry.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/io/nrrd_names.h"
#include "kernels/io/units.h"

/* What a header says of each axis. A word is "" and a number NaN where it says nothing. */
struct axis_fields {
    const char *kinds[VOLUME_MAX_AXES], *centers[VOLUME_MAX_AXES], *units[VOLUME_MAX_AXES];
    double spacings[VOLUME_MAX_AXES], mins[VOLUME_MAX_AXES], maxs[VOLUME_MAX_AXES];
};

/* Cuts the text into `count` words, which may be in quotes. `text` may be NULL. */
static corelane_status read_words(const char *name, char *text, int count, const char **words,
                                  corelane_error *err) {
    bool is_given = text;
    int found = 0;
    for (int i = 0; i < count; i++)
        words[i] = "";
    for (; text && *(text += strspn(text, " \t")); found++) {
        bool is_quoted = *text == '"';
        text += is_quoted;
        const char *word = strsep(&text, is_quoted ? "\"" : " \t");
        if (found < count && nrrd_find_word(word, "???|none") < 0)
            words[found] = word;
    }
    if (is_given && found != count)
        return fail(err, CORELANE_FORMAT, "the header has %d %s, not %d", found, name, count);
    return CORELANE_OK;
}

static corelane_status read_each(const char *name, const char *text, int count, double *numbers,
                                 corelane_error *err) {
    for (int i = 0; i < count; i++)
        numbers[i] = NAN;
    return text ? text_numbers(name, text, count, numbers, err) : CORELANE_OK;
}

static corelane_status read_axis_fields(char *const *fields, int count, struct axis_fields *each,
                                        corelane_error *err) {
    TRY(read_words("kinds", fields[NRRD_KINDS], count, each->kinds, err));
    TRY(read_words("centers", fields[NRRD_CENTERS], count, each->centers, err));
    TRY(read_words("units", fields[NRRD_UNITS], count, each->units, err));
    TRY(read_each("spacings", fields[NRRD_SPACINGS], count, each->spacings, err));
    TRY(read_each("axis mins", fields[NRRD_AXIS_MINS], count, each->mins, err));
    return read_each("axis maxs", fields[NRRD_AXIS_MAXS], count, each->maxs, err);
}

/* `*rank` is 0 if the header has no space. */
static corelane_status read_space(char *const *fields, enum world *world, int64_t *rank,
                                  corelane_error *err) {
    /* By enum world. ITK takes those that name no directions for its own. */
    static const char *const names[] = {
        "left-posterior-superior|LPS|scanner-xyz|3D-right-handed|3D-left-handed",
        "left-anterior-superior|LAS", "right-anterior-superior|RAS"};
    static const char *const timed_names[] = {
        ("left-posterior-superior-time|LPST|scanner-xyz-time|3D-right-handed-time|"
         "3D-left-handed-time"),
        "left-anterior-superior-time|LAST", "right-anterior-superior-time|RAST"};
    const char *name = fields[NRRD_SPACE];
    *rank = 0;
    for (enum world each = WORLD_LPS; name && each <= WORLD_RAS; each++) {
        bool has_time = nrrd_find_word(name, timed_names[each]) >= 0;
        if (has_time || nrrd_find_word(name, names[each]) >= 0) {
            *world = each;
            *rank = 3 + has_time;
        }
    }
    if (name && *rank == 0)
        return fail(err, CORELANE_FORMAT, "NRRD has no such space as '%s'", excerpt(name).text);
    if (!name && fields[NRRD_SPACE_DIMENSION])
        TRY(text_integers("space dimension", fields[NRRD_SPACE_DIMENSION], 1, 1, rank, err));
    if (*rank > PLACEMENT_MAX_RANK)
        return fail(err, CORELANE_FORMAT, "the header claims a space of %" PRId64 " axes", *rank);
    return CORELANE_OK;
}

/* Reads "(1,0,0)" or "none", and moves past it. Gives its number of coordinates, which is 0 for
 * none and for all NaN, or -1 for any other text. */
static int read_vector(const char **text, double vector[PLACEMENT_MAX_RANK]) {
    const char *at = *text + strspn(*text, " \t");
    if (strncmp(at, "none", 4) == 0) {
        *text = at + 4;
        return 0;
    }
    int count = 0, missing = 0;
    for (; *at == (count == 0 ? '(' : ',') && count < PLACEMENT_MAX_RANK; count++) {
        char *end;
        double number = strtod(++at, &end);
        if (end == at)
            return -1;
        missing += isnan(number) != 0;
        vector[count] = isnan(number) ? 0 : number;
        at = end + strspn(end, " \t");
    }
    if (count == 0 || *at != ')' || (missing > 0 && missing < count))
        return -1;
    *text = at + 1;
    return count - missing;
}

/* pynrrd writes directions with no space too, and their length then gives its rank. */
static corelane_status read_directions(const char *text, const struct axis_fields *each,
                                       int64_t *rank, struct volume_axes *axes,
                                       struct placement *placement, corelane_error *err) {
    const char *at = text;
    bool is_sound = true;
    for (int i = 0; i < axes->count && is_sound; i++) {
        int length = read_vector(&at, placement->steps[placement->axis_count]);
        *rank = *rank == 0 && length > 0 ? length : *rank;
        is_sound = length == 0 || length == *rank;
        if (length <= 0)
            continue;
        double size = placement_step_length(placement, placement->axis_count);
        axes->is_spatial[i] = placement->axis_count++ < 3;
        if (axes->is_spatial[i] && fabs(fabs(each->spacings[i]) - size) > 1e-4 * size)
            return fail(err, CORELANE_FORMAT,
                        "axis %d has a spacing of %g, but a space direction of length %g", i,
                        each->spacings[i], size);
    }
    if (!is_sound || *at)
        return fail(err, CORELANE_FORMAT,
                    "the header's space directions must be a vector in its space, or none, for "
                    "each of its %d axes, not '%s'",
                    axes->count, excerpt(text).text);
    return CORELANE_OK;
}

/* The first three axes that may be spatial are. Gives whether the header has any geometry. */
static bool read_spacings(const struct axis_fields *each, bool is_for_itk, struct volume_axes *axes,
                          struct placement *placement, const char **units) {
    double steps[VOLUME_MAX_AXES];
    bool has_any = false;
    for (int i = 0; i < axes->count; i++) {
        bool is_on_nodes = strcasecmp(each->centers[i], "node") == 0;
        double span = (each->maxs[i] - each->mins[i]) / (double)(axes->lengths[i] - is_on_nodes);
        steps[i] = isnan(each->spacings[i]) ? span : each->spacings[i];
        has_any |= !isnan(steps[i]) || !isnan(each->mins[i]);
    }
    for (int i = 0; i < axes->count && placement->axis_count < 3; i++) {
        int kind = nrrd_find_word(each->kinds[i], "|domain|space|time");
        bool is_unplaced = kind == 0 && has_any && isnan(steps[i]) && isnan(each->mins[i]);
        if (kind < 0 || (!is_for_itk && (kind == 3 || is_unplaced)))
            continue;
        int axis = placement->axis_count++;
        double step = placement->steps[axis][axis] = isnan(steps[i]) ? 1 : steps[i];
        if (!isnan(each->mins[i]))
            placement->origin[axis] =
                each->mins[i] + (strcasecmp(each->centers[i], "node") == 0 ? 0 : step / 2);
        axes->is_spatial[i] = true;
        units[axis] = each->units[i];
    }
    return has_any;
}

/* The affine takes the unit of the first coordinate. */
static corelane_status apply_units(struct reader *reader, const char *const *units,
                                   struct placement *placement, corelane_error *err) {
    volume_set_unit(reader, units[0]);
    for (int i = 1; i < 3; i++) {
        double own = unit_millimetres(units[i]);
        if (!*units[i] || own == reader->millimetres)
            continue;
        if (reader->monai_reader)
            return monai_refuse(reader->monai_reader, "axes in different units", err);
        if (own == 0 || reader->millimetres == 0)
            return fail(err, CORELANE_FORMAT, "the header has axes in '%s' and in '%s'",
                        excerpt(units[0]).text, excerpt(units[i]).text);
        placement->origin[i] *= own / reader->millimetres;
        for (int axis = 0; axis < placement->axis_count; axis++)
            placement->steps[axis][i] *= own / reader->millimetres;
    }
    return CORELANE_OK;
}

/* ITK takes one further axis, as the channels. It rearranges the parts of a tensor. */
static corelane_status check_for_itk(char *const *fields, const struct axis_fields *each,
                                     const struct volume_axes *axes, corelane_error *err) {
    int further = 0;
    if (fields[NRRD_AXIS_MAXS] || (fields[NRRD_AXIS_MINS] && !fields[NRRD_SPACINGS]))
        return monai_refuse(MONAI_ITK, "a NRRD that gives its extent by axis mins and maxs", err);
    for (int i = 0; i < axes->count; i++)
        if (!axes->is_spatial[i] &&
            (++further > 1 || axes->lengths[i] == 1 || strcasestr(each->kinds[i], "matrix") ||
             strcasecmp(each->kinds[i], "complex") == 0))
            return monai_refuse(MONAI_ITK, "a NRRD with such further axes", err);
    return CORELANE_OK;
}

/* NrrdReader turns only LPS into RAS, and knows it only by its long name. */
static corelane_status follow_pynrrd(struct reader *reader, char *const *fields,
                                     const struct volume_axes *axes, corelane_error *err) {
    const char *space = fields[NRRD_SPACE] ?: "left-posterior-superior";
    if (strcmp(space, "left-posterior-superior") != 0 &&
        nrrd_find_word(space, "right-anterior-superior|RAS") < 0)
        return monai_refuse(MONAI_NRRD, "a NRRD in that space, whose affine it gets wrong", err);
    if (axes->count > 3 && axes->is_spatial[0] && fields[NRRD_SPACE_DIMENSION])
        return monai_refuse(MONAI_NRRD, "a space of over three axes", err);
    reader->raw.slope = 1;
    reader->raw.is_scaled = (reader->options.monai_readers.as_float32 & MONAI_NRRD) &&
                            reader->raw.dtype != CORELANE_FLOAT32 && axes->count <= 4;
    return CORELANE_OK;
}

corelane_status nrrd_read_geometry(struct reader *reader, char *fields[NRRD_FIELD_COUNT],
                                   struct volume_axes *axes, corelane_error *err) {
    struct axis_fields each;
    struct placement placement = {0};
    const char *units[PLACEMENT_MAX_RANK] = {"", "", ""}, *origin = fields[NRRD_SPACE_ORIGIN];
    int64_t rank;
    bool is_placed = true, is_for_itk = reader->monai_reader == MONAI_ITK;
    TRY(read_axis_fields(fields, axes->count, &each, err));
    TRY(read_space(fields, &placement.world, &rank, err));
    if (fields[NRRD_SPACE_DIRECTIONS])
        TRY(read_directions(fields[NRRD_SPACE_DIRECTIONS], &each, &rank, axes, &placement, err));
    else
        is_placed =
            read_spacings(&each, is_for_itk, axes, &placement, units) || origin || is_for_itk;
    rank = rank > 0 ? rank : placement.axis_count;
    int length = origin ? read_vector(&origin, placement.origin) : 0;
    if (origin && ((length != 0 && length != rank) || *origin))
        return fail(err, CORELANE_FORMAT,
                    "the header's space origin is no point in its space: '%s'",
                    excerpt(fields[NRRD_SPACE_ORIGIN]).text);
    if (fields[NRRD_SPACE_UNITS])
        TRY(read_words("space units", fields[NRRD_SPACE_UNITS], (int)rank, units, err));
    TRY(apply_units(reader, units, &placement, err));
    if (is_for_itk && rank > 3 && placement.world != WORLD_LPS)
        return monai_refuse(MONAI_ITK, "a space with time that is not LPS, which it takes for LPS",
                            err);
    if (is_for_itk)
        TRY(check_for_itk(fields, &each, axes, err));
    if (reader->monai_reader == MONAI_NRRD)
        TRY(follow_pynrrd(reader, fields, axes, err));
    TRY(volume_set_axes(reader, axes, err));
    return is_placed ? placement_to_view(&placement, &reader->stored, err) : CORELANE_OK;
}
