#include "pairs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "output.h"
#include "path.h"
#include "series.h"
#include "text.h"

enum { MAX_UNPAIRED_SHOWN = 10 };

struct keyed_input {
    const char *path;
    struct key_slot slot;
    bool is_folder; /* of inputs, and not one input itself */
    struct listing listing;
    size_t next;
};

struct pairing {
    const struct listing_rules *rules;
    struct dataset *dataset;
    struct keyed_input *inputs, *end;
    corelane_error *err;
    const json_t *sections;
};

static void mark(const struct pairing *pairing, const struct keyed_input *input, const char *name,
                 struct filter_marks *marks) {
    char *path = path_join(input->path, name);
    filter_mark(pairing->rules->filter, path, path + strlen(path) - strlen(name), marks);
    free(path);
}

/* Of two files that differ only in their suffixes, a filter may choose one. */
static void drop_twins(const struct pairing *pairing, struct keyed_input *input) {
    char **names = input->listing.names;
    size_t kept = 0;
    for (size_t i = 0; i < input->listing.count; i++) {
        struct filter_marks marks = {0};
        bool has_twin =
            (kept > 0 && listing_compare(names[kept - 1], names[i]) == 0) ||
            (i + 1 < input->listing.count && listing_compare(names[i], names[i + 1]) == 0);
        if (has_twin)
            mark(pairing, input, names[i], &marks);
        if (has_twin && !filter_keeps(pairing->rules->filter, marks))
            free(names[i]);
        else
            names[kept++] = names[i];
    }
    input->listing.count = kept;
}

static bool open_input(const struct pairing *pairing, const char *value,
                       struct keyed_input *input) {
    const char *equals = strchr(value, '=');
    if (!equals)
        return refuse(pairing->err, "--input takes KEY=PATH, such as image=imagesTr, not '%s'",
                      value);
    char *key = text_format("%.*s", (int)(equals - value), value);
    bool is_valid = dataset_slot(pairing->dataset, key, &input->slot, pairing->err);
    free(key);
    input->path = equals + 1;
    struct stat status;
    if (!is_valid)
        return false;
    if (path_descriptor(input->path) >= 0)
        return refuse(pairing->err, DATASET_NAMELESS, input->path);
    if (series_is_path(input->path))
        return true;
    if (stat(input->path, &status) != 0)
        return refuse(pairing->err, "cannot read %s: %s", input->path, strerror(errno));
    input->is_folder = S_ISDIR(status.st_mode);
    char *series = series_choice(pairing->sections, pairing->dataset->keys[input->slot.key].name);
    struct listing_rules rules = *pairing->rules;
    rules.series = series;
    rules.is_paired = true;
    is_valid =
        !input->is_folder || listing_read(input->path, &rules, &input->listing, pairing->err);
    free(series);
    if (!is_valid)
        return false;
    if (input->listing.count == 1 && listing_has_itself(&input->listing)) {
        listing_free(&input->listing);
        *input = (struct keyed_input){input->path, input->slot};
    }
    drop_twins(pairing, input);
    return true;
}

static const char *next_name(const struct keyed_input *input) {
    return input->next < input->listing.count ? input->listing.names[input->next] : NULL;
}

static bool has_next(const struct keyed_input *input, const char *name) {
    return next_name(input) && listing_compare(next_name(input), name) == 0;
}

/* NULL when all listings are used up. */
static const struct keyed_input *find_least(const struct pairing *pairing) {
    const struct keyed_input *least = NULL;
    for (const struct keyed_input *input = pairing->inputs; input < pairing->end; input++)
        if (next_name(input) && (!least || listing_compare(next_name(input), next_name(least)) < 0))
            least = input;
    return least;
}

/* The listings are sorted, so one walk through all of them finds the pairs. */
static bool pair_folders(const struct pairing *pairing) {
    size_t unpaired = 0;
    for (const struct keyed_input *least; (least = find_least(pairing));) {
        const char *name = next_name(least);
        const struct keyed_input *lacking = NULL;
        struct filter_marks marks = {0};
        for (const struct keyed_input *input = pairing->inputs; input < pairing->end; input++) {
            if (has_next(input, name))
                mark(pairing, input, next_name(input), &marks);
            else if (input->is_folder)
                lacking = input;
        }
        bool is_wanted = filter_keeps(pairing->rules->filter, marks);
        if (is_wanted && lacking && unpaired++ < MAX_UNPAIRED_SHOWN)
            print_error("%s in %s has no partner in %s", name, least->path, lacking->path);
        for (struct keyed_input *input = pairing->inputs; input < pairing->end; input++) {
            if (is_wanted && !lacking)
                dataset_add(pairing->dataset, input->slot,
                            input->is_folder ? listing_path(input->path, next_name(input))
                                             : text_copy(input->path));
            input->next += has_next(input, name);
        }
        if (is_wanted && !lacking && !dataset_end_sample(pairing->dataset, pairing->err))
            return false;
    }
    return !unpaired || refuse(pairing->err,
                               "%zu unpaired file%s; folders pair by name, so leave %s out with "
                               "--exclude, or pair the files in a manifest",
                               unpaired, plural(unpaired), unpaired == 1 ? "it" : "them");
}

static bool add_folders(const struct pairing *pairing, const char *current) {
    for (const struct keyed_input *input = pairing->inputs; input < pairing->end; input++) {
        if (input->is_folder)
            dataset_cover(pairing->dataset, pairing->dataset->keys[input->slot.key].name, current,
                          input->path, !listing_has_itself(&input->listing));
        else if (input->slot.channel < 0)
            pairing->dataset->keys[input->slot.key].is_shared = true;
        else
            return refuse(pairing->err, "%s is a file, so it cannot stack with folders",
                          input->path);
    }
    return pair_folders(pairing);
}

static bool add_one_sample(const struct pairing *pairing, const char *current) {
    for (const struct keyed_input *input = pairing->inputs; input < pairing->end; input++) {
        dataset_add(pairing->dataset, input->slot, text_copy(input->path));
        dataset_cover(pairing->dataset, pairing->dataset->keys[input->slot.key].name, current,
                      input->path, false);
    }
    if (!dataset_end_sample(pairing->dataset, pairing->err))
        return false;
    filter_samples(pairing->rules->filter, pairing->dataset, 0, "");
    return true;
}

bool pairs_add(const struct arguments *arguments, const struct listing_rules *rules,
               const json_t *sections, const char *current, struct dataset *dataset,
               corelane_error *err) {
    struct keyed_input *inputs = allocate(arguments->given_count, sizeof *inputs);
    struct pairing pairing = {rules, dataset, inputs, inputs, err, sections};
    bool is_valid = true, has_folder = false;
    for (size_t i = 0; is_valid && i < arguments->given_count; i++) {
        if (strcmp(arguments->given[i].flag->name, "input") != 0)
            continue;
        is_valid = open_input(&pairing, arguments->given[i].value, pairing.end);
        has_folder |= pairing.end++->is_folder;
    }
    if (is_valid)
        is_valid = has_folder ? add_folders(&pairing, current) : add_one_sample(&pairing, current);
    while (pairing.end > inputs)
        listing_free(&(--pairing.end)->listing);
    free(inputs);
    return is_valid;
}
