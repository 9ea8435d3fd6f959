#include "commands.h"

#include <string.h>

#include "form.h"

const struct command *const commands[] = {
    &command_run,     &command_invert,
    &command_preview, &command_convert,
    &command_info,    &command_stats,
    &command_ops,     &command_plan,
    &command_doctor,  &command_tune,
    &command_exec,    &command_serve,
    &command_status,  NULL,
};

const struct command *commands_find(const char *name) {
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

void commands_print_overview(FILE *stream) {
    fputs("Usage: corelane COMMAND [ARGUMENT...]\n"
          "       corelane OP INPUT... -o OUTPUT [--PARAMETER VALUE]...\n\n"
          "Runs tensor jobs on this machine's cores. OP is any operation that `corelane ops` "
          "lists.\n\nCommands:\n",
          stream);
    for (size_t i = 0; commands[i]; i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`corelane COMMAND --help` and `corelane OP --help` say more; --version prints the "
          "version.\n",
          stream);
}
