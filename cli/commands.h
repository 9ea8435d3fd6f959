/* The commands that --help and the man page list. */
#pragma once

#include "command.h"

extern const struct command command_run, command_invert, command_preview, command_info,
    command_stats, command_ops;
extern const struct command command_plan, command_doctor, command_tune, command_exec, command_serve,
    command_status;

/* Ends with NULL. */
extern const struct command *const commands[];

/* NULL if there is none. */
const struct command *commands_find(const char *name);

void commands_print_overview(FILE *stream);
