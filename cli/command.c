#include "command.h"

#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "text.h"

const struct flag reserved_flags[] = {
    {"workers", "N", "Use N worker processes.", .group = TAKES_CORES},
    {"threads", "N", "Give each worker N threads.", .group = TAKES_CORES},
    {"cores", "N", "Use at most N cores.", .group = TAKES_CORES},
    {"cpus", "LIST", "Use these CPUs, such as 0-3,8.", .group = TAKES_CORES},
    {"share", "I/N", "Take part I (from 0) of N equal parts of the cores.", .group = TAKES_CORES},
    {"oversubscribe", NULL, "Allow more threads than cores.", .group = TAKES_CORES},
    {"memory", "SIZE", "The memory budget, such as 512M or 8G. Default: half of what is allowed.",
     .group = TAKES_MEMORY},
    {"plugin", "FILE", "Load operations from a shared object. May be repeated.",
     .group = TAKES_PLUGINS},
    {"trace", "FILE", "Write a Chrome trace, which Perfetto opens.", .group = TAKES_TRACE},
    {"seed", "N", "The seed for random steps. Default: 0.", .group = TAKES_SEED},
    {"label", NULL, "Inputs without a key hold categories, so they are never blended.",
     .group = TAKES_LABEL},
    {"json", NULL, "Print the result as JSON.", .group = TAKES_JSON},
    {"quiet", NULL, "Print only results and errors.", 'q', .group = TAKES_ALWAYS},
    {"help", NULL, "Print this help.", 'h', .group = TAKES_ALWAYS},
    {NULL},
};

const struct flag *command_flag_at(const struct command *command, size_t index) {
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (index-- == 0)
            return flag;
    for (const struct flag *flag = reserved_flags; flag->name; flag++)
        if ((flag->group & (command->takes | TAKES_ALWAYS)) && index-- == 0)
            return flag;
    return NULL;
}

static void print_flag(const struct flag *flag, FILE *stream) {
    char *head = flag->letter ? text_format("  -%c, --%s", flag->letter, flag->name)
                              : text_format("  --%s", flag->name);
    if (flag->value)
        text_append(&head, " %s", flag->value);
    print_entry(stream, head, 26, flag->help);
    free(head);
}

void command_print_help(const struct command *command, FILE *stream) {
    const char *form = command->synopsis, *lead = "Usage:";
    do {
        int length = (int)strcspn(form, "\n");
        fprintf(stream, "%6s corelane %s %.*s\n", lead, command->name, length, form);
        form += length + (form[length] == '\n');
        lead = "";
    } while (*form);
    if (command->summary)
        fprintf(stream, "\n%s.\n", command->summary);
    if (command->details) {
        fputc('\n', stream);
        print_wrapped(stream, 0, command->details);
    }
    const struct flag *flag, *before = NULL;
    for (size_t i = 0; (flag = command_flag_at(command, i)); i++, before = flag) {
        if (!before || (flag->group && !before->group))
            fputs(before ? "\nCommon options:\n" : "\nOptions:\n", stream);
        print_flag(flag, stream);
    }
}
