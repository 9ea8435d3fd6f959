/* Inputs that are named by a descriptor: /dev/stdin, /dev/fd/9, or a shell's <(...). */
#pragma once

#include "arguments.h"

#define DESCRIPTOR_MAX_PIPED_BYTES ((uint64_t)16 << 30)

/* A job may run twice, so what comes through a pipe is first copied to an unnamed file, which then
 * takes the pipe's descriptor. Any other path is left as it is. */
bool descriptor_settle(const char *path, corelane_error *err);

/* Settles the operands and the values of --input, --files-from and --steps, and spells each that
 * has a name by that name. With `folder`, the others are saved there for other machines to read. */
bool descriptors_respell(struct arguments *arguments, const char *folder, corelane_error *err);
