#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "catalogue.h"
#include "commands.h"
#include "form.h"
#include "operate.h"
#include "output.h"
#include "shell/complete.h"

static int run_parsed(const struct arguments *arguments) {
    output_set_quiet(arguments->quiet);
    if (!arguments->help)
        return arguments->command->run(arguments);
    command_print_help(arguments->command, stdout);
    return EXIT_DONE;
}

/* Reads the line again, now with the flags that the workers have for `load` and `save`. */
static int run_with_file_flags(const struct arguments *first, int argc, char **argv) {
    json_t *catalogue;
    int status = catalogue_fetch(&first->pool, &catalogue);
    if (status != EXIT_DONE)
        return status;
    catalogue_learn_formats(catalogue);
    struct form form;
    form_make(catalogue, NULL, &form);
    struct command command = *first->command;
    struct flag *flags = form_join_flags(&form, &command);
    command.flags = flags;
    command.skips_unknown = false;
    struct arguments arguments;
    status = arguments_parse(&command, argc, argv, &arguments);
    arguments.form = &form;
    if (status == EXIT_DONE)
        status = run_parsed(&arguments);
    arguments_free(&arguments);
    free(flags);
    form_free(&form);
    json_decref(catalogue);
    return status;
}

static int run_command(const struct command *command, int argc, char **argv) {
    /* A command that ends at its first operand reads the rest of the line itself. */
    bool may_have_more = command->takes & TAKES_LOAD && !command->ends_at_operand;
    struct command first_look = *command;
    first_look.skips_unknown |= may_have_more;
    struct arguments arguments;
    int status = arguments_parse(&first_look, argc, argv, &arguments);
    if (status == EXIT_DONE)
        status = may_have_more && (arguments.has_skipped || arguments.help)
                     ? run_with_file_flags(&arguments, argc, argv)
                     : run_parsed(&arguments);
    arguments_free(&arguments);
    return status;
}

static int dispatch(int argc, char **argv) {
    static char help_flag[] = "--help";
    const char *name = argv[0];
    bool wants_help = !strcmp(name, "help") || !strcmp(name, "--help") || !strcmp(name, "-h");
    if (wants_help && argc == 1) {
        commands_print_overview(stdout);
        return EXIT_DONE;
    }
    if (!strcmp(name, "--version") || !strcmp(name, "version")) {
        printf("corelane %s\n", corelane_version());
        return EXIT_DONE;
    }
    char *help_line[] = {argv[1], help_flag, NULL};
    if (wants_help) {
        argc = 2;
        argv = help_line;
    }
    const struct command *command =
        strcmp(argv[0], command_complete.name) == 0 ? &command_complete : commands_find(argv[0]);
    if (command && command->run)
        return run_command(command, argc, argv);
    if (argv[0][0] != '-')
        return operate(argc, argv);
    print_error("the command comes first, and options such as %s after it (see `corelane --help`)",
                argv[0]);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        commands_print_overview(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(argc - 1, argv + 1);
    if (status == EXIT_INTERRUPTED)
        print_error("interrupted");
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_error("cannot write to standard output: %s", strerror(errno));
        return status == EXIT_DONE ? EXIT_FAILED : status;
    }
    return status;
}
