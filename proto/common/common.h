/* Helpers for the back ends of os.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Closes a descriptor unless it is -1, and sets it to that. errno stays as it was. */
void close_and_forget(int *descriptor);

/* Closes `first` and those above it, given the folder that lists this process's descriptors. */
void close_listed_from(const char *folder, int first);

/* The number that follows `folder` in the path, or -1. `*rest` is what follows the number. */
int descriptor_in_folder(const char *folder, const char *path, const char **rest);

/* Like mmap, to read and write, but gives NULL on failure. */
void *map_pages(int descriptor, uint64_t offset, size_t bytes, int flags);

/* These know a process only by its number, so it is gone only once its parent has reaped it. */
bool pid_signal(pid_t pid, int signal);
bool pid_is_gone(pid_t pid);

/* Also true of a zombie that may never be reaped. Each system answers this in its own way. */
bool pid_has_ended(pid_t pid);
