/* What recognises a Zarr store. Its module is in zarr/. */
#include <stdio.h>
#include <unistd.h>

#include "kernels/io/module.h"

static const char *const markers[] = {"zarr.json", ".zarray", ".zgroup", ".zattrs", NULL};

static bool probe(const struct file_head *head) {
    (void)head;
    return false;
}

static bool claims_folder(const char *path) {
    char marker[PATH_MAX];
    for (const char *const *name = markers; *name; name++)
        if (snprintf(marker, sizeof marker, "%s/%s", path, *name) < PATH_MAX &&
            access(marker, F_OK) == 0)
            return true;
    return false;
}

const struct format format_zarr = {
    .name = "Zarr",
    .suffixes = (const struct format_suffix[]){{".zarr"}, {".ome.zarr"}, {0}},
    .folder_markers = markers,
    .probe = probe,
    .claims_folder = claims_folder,
    .module = &(struct format_module){"zarr", "c-blosc, zstd and lz4", .has_writer = true},
};
