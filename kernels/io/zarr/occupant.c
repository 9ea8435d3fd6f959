#include "kernels/io/zarr/occupant.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "kernels/io/format.h"
#include "kernels/io/zarr/array.h"
#include "kernels/io/zarr/geometry.h"

static bool is_listed(const char *name, const char *const *list) {
    while (*list && strcmp(name, *list) != 0)
        list++;
    return *list != NULL;
}

/* "c", "c.1.2", "1.2" or "1": a chunk, or a folder of chunks. */
static bool is_chunk_name(const char *name) {
    return strcmp(name, "c") == 0 ||
           zarr_is_key_start(strncmp(name, "c.", 2) == 0 ? name + 2 : name);
}

/* A level's path may go through a folder, as in "scale0/image". */
static bool is_level_name(const struct zarr_node *group, const char *name) {
    size_t count, length = strlen(name);
    const json_t *levels =
        json_object_get(zarr_find_multiscale(group->attributes, &count), "datasets");
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const char *path = zarr_text(json_object_get(json_array_get(levels, i), "path"));
        if (strcspn(path, "/") == length && strncmp(path, name, length) == 0)
            return true;
    }
    return false;
}

corelane_status zarr_check_occupant(const char *path, corelane_error *err) {
    static const char *const ignored[] = {".", "..", ".zmetadata", ".DS_Store", NULL};
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR ? CORELANE_OK
                                                   : fail_errno(err, CORELANE_IO, "cannot replace");
    /* An array with damaged metadata must still be replaceable, so that a run can redo it. */
    struct zarr_node node;
    bool is_damaged = zarr_node_open(&node, path, &(corelane_error){0}) != CORELANE_OK;
    bool has_chunks = node.is_array || (is_damaged && strcmp(node.name, ".zgroup") != 0);
    corelane_status status = CORELANE_OK;
    for (const struct dirent *entry; status == CORELANE_OK && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (!is_listed(name, ignored) && !is_listed(name, format_zarr.folder_markers) &&
            !(has_chunks ? is_chunk_name(name) : is_level_name(&node, name)))
            status = fail(err, CORELANE_IO,
                          "a folder of other files has this name, and replacing it would remove "
                          "'%s'; remove that, or choose another name",
                          excerpt(name).text);
    }
    zarr_node_close(&node);
    closedir(folder);
    return status;
}
