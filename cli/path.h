/* File names. */
#pragma once

#include <stdbool.h>

#include "suffixes.h"

/* By the suffix, in any letter case. */
enum file_kind path_kind(const char *path);

/* Whether the suffix is that of a picture format, such as PNG. */
bool path_is_picture(const char *path);

/* Follows links. */
bool path_is_folder(const char *path);

/* Drops the slashes at the end of a folder's name, and returns `path`. */
char *path_trim(char *path);

/* Where a known suffix such as ".nii.gz" starts, or else the path's end. */
const char *path_suffix(const char *path);

/* The caller frees these. path_normal gives `path` as seen from the absolute folder `base`, with
 * no ".", ".." or repeated slash. It follows no link. */
char *path_join(const char *folder, const char *name);
char *path_folder(const char *path);
char *path_normal(const char *base, const char *path);

/* Both paths are absolute and normal. The first gives the part of `path` below `folder`: "." if
 * they are equal, and NULL if it lies elsewhere. The second shortens `folder` until it holds
 * `path`. */
const char *path_below(const char *folder, const char *path);
void path_widen(char *folder, const char *path);

/* The way from one absolute, normal path to another, for the caller to free. */
char *path_between(const char *folder, const char *path);

/* The descriptor that a path such as /dev/stdin or /dev/fd/9 stands for, or -1. */
int path_descriptor(const char *path);

/* Workers know files by absolute paths. Where a message names `given`, its partner or one of its
 * patches in that way, this puts back the user's spelling. */
void path_respell(char *message, const char *given);

/* NAME_PATCH.EXT, where a worker writes a patch, for the caller to free. `path` itself for -1. */
char *path_of_patch(const char *path, int patch);

/* The working folder, for the caller to free. "/" if it has been removed. */
char *path_current(void);

/* TMPDIR, or /tmp. */
const char *path_temporary_folder(void);

/* Like mkdir -p. Sets errno on failure. */
bool path_make_folders(const char *path);

/* Whether `path` is `place` or lies in it, through any links. */
bool path_is_within(const char *path, const char *place);

/* Whether both name one file, through any links, or would once it exists. */
bool path_is_same(const char *one, const char *other);
