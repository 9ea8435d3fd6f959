/* `corelane ops`: the operation reference, from the workers' own descriptions. */
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "catalogue.h"
#include "member.h"
#include "output.h"
#include "parameters.h"
#include "text.h"

static void print_list(const json_t *catalogue) {
    size_t index;
    const json_t *operation;
    json_array_foreach(catalogue, index, operation) {
        const char *help = member_text(operation, "help"), *stop = strstr(help, ". ");
        char *sentence =
            text_format("%.*s", stop ? (int)(stop - help + 1) : (int)strlen(help), help);
        print_entry(stdout, member_text(operation, "name"), 36, sentence);
        free(sentence);
    }
}

static void print_section(const json_t *operation, const char *member, const char *title) {
    size_t index;
    const json_t *entry;
    json_array_foreach(json_object_get(operation, member), index, entry) {
        if (index == 0)
            printf("\n%s:\n", title);
        const char *type = member_text(entry, "type");
        char *head = text_format(*type ? "  %s (%s)" : "  %s%s", member_text(entry, "name"), type);
        char *help = parameter_describe(entry);
        if (json_is_true(json_object_get(entry, "bare")))
            text_append(&help, " Takes the step's bare value.");
        if (json_is_true(json_object_get(entry, "optional")))
            text_append(&help, " Made on request.");
        print_entry(stdout, head, 30, help);
        free(help);
        free(head);
    }
}

static void print_formats(const json_t *formats) {
    static const char *const lists[] = {"suffixes", "header_suffixes", "data_suffixes"};
    for (size_t i = 0; i < json_array_size(formats); i++) {
        if (i == 0)
            puts("\nFormats:");
        const json_t *format = json_array_get(formats, i);
        char *head = text_format("  %s", member_text(format, "name")), *text = text_copy("");
        for (size_t list = 0; list < COUNT_OF(lists); list++) {
            size_t index;
            const json_t *suffix;
            json_array_foreach(json_object_get(format, lists[list]), index, suffix) {
                text_append(&text, "%s%s", *text ? ", " : "", json_string_value(suffix));
            }
        }
        print_entry(stdout, head, 30, text);
        free(text);
        free(head);
    }
}

static void print_operation(const json_t *operation) {
    static const char *const scopes[][2] = {
        {"spatial", "It acts on every key that has spatial axes, unless `keys` names some."},
        {"intensity", "It acts on the keys that are not labels, unless `keys` names others."},
        {"labels", "It acts on the labels, unless `keys` names others."},
        {"sample", "It is a step for a pipeline, and acts on the sample as a whole."},
        {"operands", "In a pipeline, `inputs` and `output` name its keys."},
    };
    printf("%s\n\n", member_text(operation, "name"));
    print_wrapped(stdout, 0, member_text(operation, "help"));
    for (size_t i = 0; i < COUNT_OF(scopes); i++)
        if (strcmp(member_text(operation, "kind"), scopes[i][0]) == 0)
            puts(scopes[i][1]);
    if (strcmp(member_text(operation, "kind"), "operands") == 0) {
        print_section(operation, "inputs", "Inputs");
        print_section(operation, "outputs", "Outputs");
    }
    print_formats(json_object_get(operation, "formats"));
    print_section(operation, "parameters", "Parameters");
}

static int run_ops(const struct arguments *arguments) {
    if (arguments->operand_count > 1)
        return usage_error(arguments->command, "ops takes at most one name");
    json_t *catalogue;
    int status = catalogue_fetch(&arguments->pool, &catalogue);
    if (status != EXIT_DONE)
        return status;
    const char *name = arguments->operands[0];
    const json_t *chosen = name ? catalogue_find(catalogue, name) : catalogue;
    if (!chosen)
        status = catalogue_refuse(catalogue, name, NULL);
    else if (arguments->json)
        print_json(chosen);
    else if (name)
        print_operation(chosen);
    else
        print_list(catalogue);
    json_decref(catalogue);
    return status;
}

const struct command command_ops = {
    .name = "ops",
    .synopsis = "[NAME]",
    .summary = "List the operations, or describe one",
    .details = "Parameters are spelt as in a pipeline. `corelane NAME --help` gives them as flags.",
    .takes = TAKES_PLUGINS | TAKES_JSON,
    .run = run_ops,
};
