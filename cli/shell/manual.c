/* Prints the man page, from the same descriptions as --help. The build runs this. */
#include <string.h>

#include "commands.h"

static const char head[] =
    ".TH CORELANE 1 \"\" \"corelane " CORELANE_VERSION "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "corelane \\- run tensor jobs and image pipelines on a machine's cores\n"
    ".SH SYNOPSIS\n"
    ".B corelane\n.IR COMMAND \" [\" ARGUMENT ...]\n.br\n"
    ".B corelane\n.IR \"OP INPUT\" ...\n.B \\-o\n.I OUTPUT\n.RI [ \"\\-\\-PARAMETER VALUE\" ]...\n"
    ".SH DESCRIPTION\n"
    "corelane divides the cores that it may use among worker processes, which read, transform and\n"
    "write NIfTI, NRRD, MetaImage, TIFF, npy, PNG and JPEG files, among others.\n"
    "An output is whole or absent, and an input is never\n"
    "overwritten. Results go to standard output, and progress and messages to standard error.\n"
    ".PP\n"
    ".I OP\nis any operation that\n.B corelane ops\nlists, and\n.BI corelane \" OP \" \\-\\-help\n"
    "gives its parameters. Lists are written 1.5,1.5,2. Options cannot be abbreviated.\n"
    ".SH COMMANDS\n";

static const char tail[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nAll was done.\n.TP\n1\nSome work failed.\n"
    ".TP\n2\nThe command line or the pipeline is wrong.\n.TP\n130\nInterrupted.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B CORELANE_PLUGINS\nPlug-ins to load, separated by colons.\n"
    ".TP\n.B CORELANE_SOCKET\nThe socket of a server to join, in place of starting workers.\n"
    ".SH FILES\n"
    ".TP\n.I DIR/.corelane\n"
    "What run has finished in DIR, which input each output came from, and the logs of its Slurm\n"
    "tasks. Without it, all is done again.\n"
    ".SH EXAMPLES\n.nf\n"
    "corelane zoom ct.nii.gz \\-o big.nii.gz \\-\\-zoom 1.5 \\-\\-mode linear \\-\\-keep\\-size "
    "false\n"
    "corelane solve a.npy b.npy \\-o x.npy \\-\\-lu lu.npy \\-\\-pivots p.npy\n"
    "corelane run ct.yaml dataset.json \\-o prepared\n.fi\n"
    ".SH SEE ALSO\n.BR sbatch (1)\n";

static void put_text(const char *text, size_t length) {
    fputs("\\&", stdout); /* or a leading dot would start a request */
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '-')
            fputs("\\-", stdout);
        else if (text[i] == '\\')
            fputs("\\e", stdout);
        else if (text[i] != '`')
            putchar(text[i]);
    }
}

static void put_lines(const char *text, const char *before, const char *after) {
    for (size_t length; *(text += strspn(text, "\n")); text += length) {
        length = strcspn(text, "\n");
        fputs(*text == ' ' ? ".br\n" : before, stdout);
        put_text(text, length);
        fputs(after, stdout);
    }
}

static void put_flags(const struct flag *flag) {
    for (; flag && flag->name; flag++) {
        fputs(".TP\n\\fB", stdout);
        if (flag->letter)
            printf("\\-%c, ", flag->letter);
        fputs("\\-\\-", stdout);
        put_text(flag->name, strlen(flag->name));
        if (flag->value) {
            fputs(" \\fI", stdout);
            put_text(flag->value, strlen(flag->value));
        }
        fputs("\\fR\n", stdout);
        put_lines(flag->help, "", "\n");
    }
}

static void put_command(const struct command *command) {
    char lead[64];
    snprintf(lead, sizeof lead, ".br\n\\fBcorelane %s\\fR ", command->name);
    printf(".SS %s\n", command->name);
    put_lines(command->synopsis, lead, "\n");
    put_lines(command->summary, ".PP\n", ".\n");
    put_lines(command->details ? command->details : "", ".PP\n", "\n");
    put_flags(command->flags);
}

int main(void) {
    fputs(head, stdout);
    for (size_t i = 0; commands[i]; i++)
        put_command(commands[i]);
    fputs(".SH OPTIONS\nEvery command takes those of these that apply to it.\n", stdout);
    put_flags(reserved_flags);
    fputs(tail, stdout);
    return fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
}
