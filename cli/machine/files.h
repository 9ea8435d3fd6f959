/* Small files that the machine commands read and write. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* These return false after printing why. The first tells, before long work, whether the others are
 * likely to succeed, and refuses to replace a file that does not have `mark` near its start. A
 * saved file is whole or unchanged. */
bool file_can_save(const char *path, const char *mark);
bool file_save(const char *path, const char *text);
bool file_save_json(const char *path, const json_t *value);

/* A new private folder for temporary files, or NULL after printing why not. */
char *scratch_make(void);

/* The first removes the folder's files. The second also removes the folder, and frees its name.
 * Both accept NULL. */
void scratch_clear(const char *folder);
void scratch_remove(char *folder);
