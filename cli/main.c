#include <errno.h>
#include <string.h>

#include "arguments.h"
#include "output.h"

static int run_command(const struct command *command, int argc, char **argv) {
    struct arguments arguments;
    int status = arguments_parse(command, argc, argv, &arguments);
    output_set_quiet(arguments.quiet);
    if (status == EXIT_DONE && arguments.help)
        command_print_help(command, stdout);
    else if (status == EXIT_DONE)
        status = command->run(&arguments);
    arguments_free(&arguments);
    return status;
}

static int dispatch(int argc, char **argv) {
    static char help_flag[] = "--help";
    const char *name = argv[0];
    bool wants_help = !strcmp(name, "help") || !strcmp(name, "--help") || !strcmp(name, "-h");
    if (wants_help && argc == 1) {
        command_print_overview(stdout);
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
    const struct command *command = command_find(argv[0]);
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
        command_print_overview(stderr);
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
