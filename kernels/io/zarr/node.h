/* The metadata files of one array or group, in Zarr 2 or 3. */
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "proto/error.h"

#define ZARR_MAX_METADATA_BYTES (64 << 20)

/* For metadata that is unsound or not supported. */
#define refuse(err, ...) fail(err, CORELANE_FORMAT, __VA_ARGS__)

/* Starts as zero. */
struct zarr_node {
    int version; /* 0 if the folder has no metadata */
    bool is_array;
    json_t *metadata;
    json_t *attributes;   /* NULL if there are none */
    const char *name;     /* of the file that `metadata` came from */
    struct stat identity; /* of that file */
};

/* Close the node whether or not this succeeds. */
corelane_status zarr_node_open(struct zarr_node *node, const char *folder, corelane_error *err);
void zarr_node_close(struct zarr_node *node);

/* Fails if the node has been replaced or removed since it was opened. */
corelane_status zarr_node_check_unchanged(const struct zarr_node *node, const char *folder,
                                          corelane_error *err);

/* The text of a JSON string, or "" for anything else. */
const char *zarr_text(const json_t *value);
