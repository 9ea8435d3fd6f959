#include "kernels/io/zarr/store.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/format.h"

#define MAX_NAMED_MEMBERS 5

static corelane_status join(const char *folder, const char *name, char path[PATH_MAX],
                            corelane_error *err) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX
               ? CORELANE_OK
               : fail(err, CORELANE_IO, "the path is too long");
}

static bool has_member(const char *group, const char *name) {
    char path[PATH_MAX];
    return name[0] != '.' && join(group, name, path, NULL) == CORELANE_OK &&
           format_zarr.claims_folder(path);
}

/* Zarr 2 had chunks in nested folders before it had a way to say so, and OME-Zarr 0.2 asks for
 * them. Looking for "1.2" in such a store would find only the fill value. */
static bool has_nested_chunks(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(folder)) && !zarr_is_key_start(entry->d_name))
        continue;
    bool is_nested = entry && !strchr(entry->d_name, '.');
    closedir(folder);
    return is_nested;
}

static corelane_status parse_array(struct zarr_store *store, corelane_error *err) {
    TRY(zarr_array_parse(&store->node, &store->array, err));
    const json_t *stated = json_object_get(store->node.metadata, "dimension_separator");
    if (store->node.version == 2 && !json_is_string(stated) && has_nested_chunks(store->folder))
        store->array.key_separator = '/';
    return CORELANE_OK;
}

/* ---- Groups that need a choice ---- */

static corelane_status refuse_group(const char *path, const struct zarr_node *group,
                                    corelane_error *err) {
    const json_t *wells = json_object_get(zarr_ome_member(group->attributes, "plate"), "wells");
    if (json_array_size(wells) > 0)
        return refuse(err, "this is a plate of %zu wells; name one image in it, such as %s/0",
                      json_array_size(wells),
                      excerpt(zarr_text(json_object_get(json_array_get(wells, 0), "path"))).text);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort), found = 0;
    char names[CORELANE_MESSAGE_BYTES / 2] = "";
    for (int i = 0; i < count; i++) {
        size_t used = strlen(names);
        if (has_member(path, entries[i]->d_name) && found++ <= MAX_NAMED_MEMBERS)
            snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                     found > MAX_NAMED_MEMBERS ? "..." : entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    if (found == 0)
        return refuse(err, "this Zarr group holds no array");
    return refuse(err, "this is a Zarr group, and no image; add to the path one of its members: %s",
                  names);
}

/* ---- OME-Zarr ---- */

static bool stays_inside(const char *name) {
    char enclosed[PATH_MAX];
    snprintf(enclosed, sizeof enclosed, "/%s/", name);
    return name[0] && name[0] != '/' && !strstr(enclosed, "/../");
}

static corelane_status open_level(struct zarr_store *store, corelane_error *err) {
    TRY(zarr_node_open(&store->node, store->folder, err));
    return store->node.is_array ? parse_array(store, err) : refuse(err, "there is no such array");
}

static corelane_status open_image(struct zarr_store *store, const char *path,
                                  const struct zarr_node *group, const json_t *multiscale,
                                  corelane_error *err) {
    const json_t *dataset = json_array_get(json_object_get(multiscale, "datasets"), 0);
    const char *name = zarr_text(json_object_get(dataset, "path"));
    if (!stays_inside(name))
        return refuse(err, "the path of its first dataset, '%s', is not inside the store",
                      excerpt(name).text);
    TRY(join(path, name, store->folder, err));
    corelane_status status = open_level(store, err);
    if (status != CORELANE_OK) {
        error_prefix(err, "%s", excerpt(name).text);
        return status;
    }
    return zarr_geometry_parse_ome(group->attributes, multiscale, dataset, store->array.ndim,
                                   &store->geometry, err);
}

/* Sets the geometry if one of the group's images has a dataset of this name. */
static corelane_status find_dataset(struct zarr_store *store, const struct zarr_node *group,
                                    const char *name, corelane_error *err) {
    const json_t *images = zarr_ome_member(group->attributes, "multiscales");
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        const json_t *datasets = json_object_get(image, "datasets");
        for (size_t j = 0; j < json_array_size(datasets); j++)
            if (strcmp(zarr_text(json_object_get(json_array_get(datasets, j), "path")), name) == 0)
                return zarr_geometry_parse_ome(group->attributes, image,
                                               json_array_get(datasets, j), store->array.ndim,
                                               &store->geometry, err);
    }
    return CORELANE_OK;
}

/* An array that is a level of an image gets its axes from a group above it. */
static corelane_status look_above(struct zarr_store *store, corelane_error *err) {
    char whole[PATH_MAX], above[PATH_MAX];
    if (!realpath(store->folder, whole))
        return fail_errno(err, CORELANE_IO, "cannot open");
    memcpy(above, whole, sizeof above);
    corelane_status status = CORELANE_OK;
    for (char *slash; status == CORELANE_OK && store->geometry.spatial_count == 0 &&
                      (slash = strrchr(above, '/')) > above;) {
        *slash = '\0';
        if (!format_zarr.claims_folder(above))
            break;
        struct zarr_node group;
        status = zarr_node_open(&group, above, err);
        if (status == CORELANE_OK)
            status = find_dataset(store, &group, whole + strlen(above) + 1, err);
        if (status != CORELANE_OK)
            error_prefix(err, "%s", above);
        zarr_node_close(&group);
    }
    return status;
}

/* ---- Any node ---- */

static corelane_status open_array(struct zarr_store *store, const char *path,
                                  struct zarr_node *node, corelane_error *err) {
    store->node = *node;
    *node = (struct zarr_node){0};
    snprintf(store->folder, sizeof store->folder, "%s", path);
    TRY(parse_array(store, err));
    TRY(look_above(store, err));
    return store->geometry.spatial_count > 0
               ? CORELANE_OK
               : zarr_geometry_parse_own(store->node.attributes, &store->geometry, err);
}

static corelane_status open_group(struct zarr_store *store, const char *path,
                                  const struct zarr_node *group, struct warnings *warnings,
                                  corelane_error *err) {
    size_t count;
    const json_t *multiscale = zarr_find_multiscale(group->attributes, &count);
    if (count > 1)
        warnings_add(warnings, path, "it has %zu multiscale images, and the first is read", count);
    return multiscale ? open_image(store, path, group, multiscale, err)
                      : refuse_group(path, group, err);
}

/* bioformats2raw puts a file's images in the groups 0, 1 and so on. */
static bool wraps_one_image(const char *path, const struct zarr_node *group) {
    return !group->is_array && zarr_ome_member(group->attributes, "bioformats2raw.layout") &&
           has_member(path, "0") && !has_member(path, "1");
}

corelane_status zarr_store_open(struct zarr_store *store, const char *path,
                                struct warnings *warnings, corelane_error *err) {
    *store = (struct zarr_store){0};
    struct zarr_node node;
    char inner[PATH_MAX];
    corelane_status status = zarr_node_open(&node, path, err);
    if (status == CORELANE_OK && wraps_one_image(path, &node)) {
        zarr_node_close(&node);
        join(path, "0", inner, NULL);
        status = zarr_node_open(&node, path = inner, err);
    }
    if (status == CORELANE_OK)
        status = node.is_array ? open_array(store, path, &node, err)
                               : open_group(store, path, &node, warnings, err);
    zarr_node_close(&node);
    zarr_node_close(&store->node);
    return status;
}
