#include "client/yaml/roles.h"

static bool lists(const char *const *keys, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(keys[i], key) == 0)
            return true;
    return false;
}

static bool has_follower(const struct follower *followers, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(followers[i].key, key) == 0)
            return true;
    return false;
}

/* The first section that says that the key is neither an image nor a label, or NULL. */
static const char *gridless_section(const struct program_text *program, const char *key) {
    return lists(program->plain, program->plain_count, key)            ? "plain"
           : has_follower(program->points, program->points_count, key) ? "points"
           : has_follower(program->boxes, program->boxes_count, key)   ? "boxes"
                                                                       : NULL;
}

corelane_status roles_narrow_labels(struct program_text *program, msgpack_zone *zone,
                                    corelane_error *err) {
    const char **labels = zone_alloc(zone, program->label_count, sizeof *labels);
    if (!labels)
        return fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < program->label_count; i++)
        if (!gridless_section(program, program->labels[i]))
            labels[count++] = program->labels[i];
    program->labels = labels;
    program->label_count = count;
    return CORELANE_OK;
}

static corelane_status check_only_in(const struct program_text *program, const char *section,
                                     const char *key, corelane_error *err) {
    const char *first = gridless_section(program, key);
    if (first && strcmp(first, section) != 0)
        return fail(err, CORELANE_INVALID, "%s: the key '%s' is under both %s and %s",
                    program->name, excerpt(key).text, first, section);
    return CORELANE_OK;
}

static corelane_status check_followers(const struct program_text *program, const char *section,
                                       const struct follower *followers, size_t count,
                                       corelane_error *err) {
    for (const struct follower *follower = followers; count-- > 0; follower++) {
        TRY(check_only_in(program, section, follower->key, err));
        const char *other = gridless_section(program, follower->image);
        if (other)
            return fail(err, CORELANE_INVALID,
                        "%s: the %s '%s' must follow an image or a label, but '%s' is under %s",
                        program->name, section, excerpt(follower->key).text,
                        excerpt(follower->image).text, other);
    }
    return CORELANE_OK;
}

corelane_status roles_check(const struct program_text *program, corelane_error *err) {
    for (size_t i = 0; i < program->label_count; i++)
        TRY(check_only_in(program, "labels", program->labels[i], err));
    TRY(check_followers(program, "points", program->points, program->points_count, err));
    return check_followers(program, "boxes", program->boxes, program->boxes_count, err);
}
