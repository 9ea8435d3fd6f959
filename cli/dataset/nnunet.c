#include "nnunet.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "list.h"
#include "member.h"
#include "output.h"
#include "path.h"
#include "text.h"

enum { CHANNEL_DIGITS = 4 };

/* The files of one section. */
struct cases {
    const struct dataset_manifest *manifest;
    const char *ending;
    size_t channel_count; /* that dataset.json names */
    char *images, *labels;
    bool needs_labels;
    struct image {
        char *name; /* of its case */
        int channel;
    } * items;
    size_t count;
};

json_t *nnunet_parse(const char *text, size_t bytes) {
    if (!memmem(text, bytes, "\"file_ending\"", strlen("\"file_ending\"")))
        return NULL;
    char *decoded = manifest_decode(text, bytes);
    if (!decoded)
        return NULL;
    list_blank_non_numbers(decoded);
    json_t *description = json_loads(decoded, JSON_ALLOW_NUL, NULL);
    free(decoded);
    /* A Decathlon file that was converted by hand may have kept its own list. */
    if (json_is_string(json_object_get(description, "file_ending")) &&
        json_array_size(json_object_get(description, "training")) == 0)
        return description;
    json_decref(description);
    return NULL;
}

static bool add_file(const struct dataset_manifest *manifest, const char *key, int channel,
                     char *path, corelane_error *err) {
    struct key_slot slot = {0};
    bool is_valid = dataset_slot(manifest->dataset, key, &slot, err);
    slot.channel = channel;
    dataset_add(manifest->dataset, slot, path);
    return is_valid;
}

/* ---- Cases that are found by their names ---- */

static void note_image(struct cases *cases, const char *name) {
    size_t length = strlen(name), tail = strlen(cases->ending) + CHANNEL_DIGITS + 1;
    if (name[0] == '.' || length < strlen(cases->ending) ||
        strcmp(name + length - strlen(cases->ending), cases->ending) != 0)
        return;
    const char *mark = length > tail ? name + length - tail : "";
    if (*mark != '_' || strspn(mark + 1, "0123456789") != CHANNEL_DIGITS) {
        print_warning("%s: left out %s, whose name does not end in a channel such as _0000",
                      cases->images, name);
        return;
    }
    cases->items = grow(cases->items, cases->count, sizeof *cases->items);
    cases->items[cases->count++] = (struct image){text_format("%.*s", (int)(mark - name), name),
                                                  (int)strtol(mark + 1, NULL, 10)};
}

static int compare_images(const void *one, const void *other) {
    const struct image *first = one, *second = other;
    return strcmp(first->name, second->name) ?: first->channel - second->channel;
}

static bool list_images(struct cases *cases, corelane_error *err) {
    DIR *folder = opendir(cases->images);
    if (!folder)
        return (errno == ENOENT && !cases->needs_labels) ||
               refuse(err, "cannot read the folder %s: %s", cases->images, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));)
        note_image(cases, entry->d_name);
    closedir(folder);
    if (cases->count > 0)
        qsort(cases->items, cases->count, sizeof *cases->items, compare_images);
    return true;
}

/* The channels of a colour picture share a file. */
static size_t files_per_case(const struct cases *cases) {
    for (size_t i = 0; i < cases->count; i++)
        if (cases->items[i].channel > 0)
            return cases->channel_count;
    char *name = text_format("case%s", cases->ending);
    if (cases->count > 0 && cases->channel_count > 1 && !path_is_picture(name))
        print_warning("%s names %zu channels, but each case in %s has one file",
                      cases->manifest->name, cases->channel_count, cases->images);
    free(name);
    return 1;
}

/* Takes the case's `count` images from `first` on. */
static bool add_case(const struct cases *cases, const struct image *first, size_t count,
                     size_t wanted, corelane_error *err) {
    for (size_t i = 0; i < count || i < wanted; i++) {
        if (i >= wanted)
            return refuse(err, "%s/%s_%04d%s is a channel that %s does not name", cases->images,
                          first->name, first[i].channel, cases->ending, cases->manifest->name);
        if (i >= count || first[i].channel != (int)i)
            return refuse(err, "%s/%s_%04zu%s is missing; %s names %zu channel%s", cases->images,
                          first->name, i, cases->ending, cases->manifest->name, wanted,
                          plural(wanted));
        if (!add_file(cases->manifest, "image", wanted > 1 ? (int)i : -1,
                      text_format("%s/%s_%04zu%s", cases->images, first->name, i, cases->ending),
                      err))
            return false;
    }
    char *label = text_format("%s/%s%s", cases->labels, first->name, cases->ending);
    bool has_label = access(label, F_OK) == 0;
    if (!has_label && cases->needs_labels)
        print_warning("%s is missing, so this sample has no 'label'", label);
    bool is_valid = !has_label || add_file(cases->manifest, "label", -1, text_copy(label), err);
    free(label);
    return is_valid && dataset_end_sample(cases->manifest->dataset, err);
}

static bool add_section(const struct dataset_manifest *manifest, const json_t *description,
                        bool is_training, corelane_error *err) {
    const json_t *channels =
        json_object_get(description, "channel_names") ?: json_object_get(description, "modality");
    if (json_object_size(channels) == 0)
        return refuse(err, "%s has no channel_names", manifest->name);
    struct cases cases = {manifest,
                          member_text(description, "file_ending"),
                          json_object_size(channels),
                          path_join(manifest->folder, is_training ? "imagesTr" : "imagesTs"),
                          path_join(manifest->folder, is_training ? "labelsTr" : "labelsTs"),
                          is_training};
    bool is_valid = list_images(&cases, err);
    size_t wanted = files_per_case(&cases);
    for (size_t first = 0, end = 0; is_valid && first < cases.count; first = end) {
        while (end < cases.count && strcmp(cases.items[end].name, cases.items[first].name) == 0)
            end++;
        is_valid = add_case(&cases, cases.items + first, end - first, wanted, err);
    }
    for (size_t i = 0; i < cases.count; i++)
        free(cases.items[i].name);
    free(cases.items);
    free(cases.images);
    free(cases.labels);
    return is_valid;
}

/* ---- Cases that dataset.json lists ---- */

static bool add_listed(const struct dataset_manifest *manifest, json_t *listed,
                       corelane_error *err) {
    const char *name;
    const json_t *entry;
    json_object_foreach(listed, name, entry) {
        const json_t *images = json_object_get(entry, "images");
        const char *label = member_text(entry, "label");
        bool is_valid = json_array_size(images) > 0 && *label;
        for (size_t i = 0; is_valid && i < json_array_size(images); i++) {
            const char *path = json_string_value(json_array_get(images, i));
            is_valid =
                path && add_file(manifest, "image", json_array_size(images) > 1 ? (int)i : -1,
                                 path_join(manifest->folder, path), err);
        }
        if (!is_valid)
            return refuse(err, "%s: the case '%s' needs a list of `images` and a `label`",
                          manifest->name, text_excerpt(name).text);
        if (!add_file(manifest, "label", -1, path_join(manifest->folder, label), err) ||
            !dataset_end_sample(manifest->dataset, err))
            return false;
    }
    return true;
}

bool nnunet_add(const struct dataset_manifest *manifest, json_t *description, corelane_error *err) {
    const char *section = manifest->section;
    bool has_training = !section || strcmp(section, "training") == 0;
    bool has_test = !section || strcmp(section, "test") == 0;
    if (!has_training && !has_test)
        return refuse(err, "%s has no section '%s'; it has: training, test", manifest->name,
                      section);
    size_t before = manifest->dataset->sample_count;
    json_t *listed = json_object_get(description, "dataset");
    if (has_training && !(json_is_object(listed) ? add_listed(manifest, listed, err)
                                                 : add_section(manifest, description, true, err)))
        return false;
    if (has_test && !add_section(manifest, description, false, err))
        return false;
    return manifest->dataset->sample_count > before ||
           refuse(err, "there is no case such as %s/a_0000%s beside %s",
                  has_training ? "imagesTr" : "imagesTs",
                  text_excerpt(member_text(description, "file_ending")).text, manifest->name);
}
