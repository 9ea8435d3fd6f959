#include "worker/bind/kinds.h"

#include "worker/program.h"

#define PICTURE_AXES 3 /* the channels, and two more */

static const char *find_image(const struct follower *followers, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(followers[i].key, key) == 0)
            return followers[i].image;
    return NULL;
}

/* Gives 0 if neither the pipeline nor the tensor's own mark says. */
static corelane_kind declare(const struct program_text *program, struct value *value) {
    if ((value->image_key = find_image(program->points, program->points_count, value->key)))
        return CORELANE_KIND_POINTS;
    if ((value->image_key = find_image(program->boxes, program->boxes_count, value->key)))
        return CORELANE_KIND_BOXES;
    if (program_lists_plain(program, value->key))
        return CORELANE_KIND_PLAIN;
    return value_view(value)->is_label ? CORELANE_KIND_LABEL : 0;
}

static bool looks_like_an_image(const struct value *value) {
    return value_view(value)->has_affine || value_view(value)->ndim >= PICTURE_AXES;
}

corelane_status kinds_rename(const struct program_text *program, struct value *value,
                             const char *key, corelane_error *err) {
    corelane_kind before = value_kind(value);
    value->key = value->name = key;
    value->shown.view.is_label |= program_lists_label(program, key);
    corelane_kind declared = declare(program, value);
    if (value->image_key && declared != before)
        return fail(err, CORELANE_INVALID,
                    "'%s' is listed as following an image, but is no copy of such a key",
                    excerpt(key).text);
    bool is_open = !declared || declared == CORELANE_KIND_LABEL;
    value->shown.facts.kind = !is_open                          ? declared
                              : !value_is_image_or_label(value) ? CORELANE_KIND_PLAIN
                              : declared                        ? declared
                                                                : CORELANE_KIND_IMAGE;
    return CORELANE_OK;
}

corelane_status kinds_decide(const struct program_text *program, struct value *values,
                             const struct past_kind *pasts, size_t count, corelane_error *err) {
    bool has_picture = false;
    size_t array_count = 0;
    for (struct value *value = values; value < values + count; value++) {
        array_count += strcmp(value->key, OBJECTS_KEY) != 0;
        value->shown.facts.kind = declare(program, value);
        has_picture |= value_view(value)->ndim >= PICTURE_AXES &&
                       (!value_kind(value) || value_kind(value) == CORELANE_KIND_LABEL);
        if (value->image_key && value_view(value)->is_label)
            return fail(err, CORELANE_INVALID, "'%s' is a label, so it cannot hold %s",
                        excerpt(value->key).text,
                        value_kind(value) == CORELANE_KIND_POINTS ? "points" : "boxes");
    }
    for (size_t i = 0; i < count; i++) {
        struct value *value = &values[i];
        corelane_kind *kind = &value->shown.facts.kind;
        bool is_open = !*kind || *kind == CORELANE_KIND_LABEL;
        if (is_open && (pasts[i].kind == CORELANE_KIND_PLAIN ||
                        (value_view(value)->ndim == 0 && array_count > 1))) {
            *kind = CORELANE_KIND_PLAIN;
            value->is_undeclared = pasts[i].is_undeclared;
        } else if (!*kind) {
            bool is_small = has_picture && !looks_like_an_image(value);
            value->is_doubtful = is_small && value->shown.facts.path;
            value->is_undeclared = is_small && !value->shown.facts.path && !pasts[i].kind;
            *kind = value->is_undeclared ? CORELANE_KIND_PLAIN : CORELANE_KIND_IMAGE;
        }
    }
    return CORELANE_OK;
}
