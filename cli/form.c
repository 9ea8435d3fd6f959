#include "form.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "catalogue.h"
#include "member.h"
#include "output.h"
#include "parameters.h"
#include "text.h"

const struct command command_convert = {
    .name = "convert",
    .synopsis = "INPUT -o OUTPUT [OPTION...]",
    .summary = "Change a file's format",
    .details = "Writes INPUT in the format that OUTPUT's suffix names, such as .nii.gz or .png. "
               "Values and geometry stay as they are. `corelane ops load` and `corelane ops save` "
               "list the formats.",
    .takes = TAKES_POOL | TAKES_LABEL | TAKES_JSON,
};

static const char *keep(struct form *form, char *text) {
    json_t *kept = json_string_nocheck(text);
    free(text);
    json_array_append_new(form->texts, kept);
    return json_string_value(kept);
}

static bool is_taken(const struct form *form, const char *name) {
    for (const struct flag *flag = reserved_flags; flag->name; flag++)
        if (strcmp(flag->name, name) == 0)
            return true;
    for (size_t i = 0; i < form->flag_count; i++)
        if (strcmp(form->flags[i].name, name) == 0)
            return true;
    return false;
}

static void add_flag(struct form *form, struct flag flag, struct flag_use use) {
    form->flags = grow(form->flags, form->flag_count, sizeof flag);
    form->uses = grow(form->uses, form->flag_count, sizeof use);
    form->flags[form->flag_count] = flag;
    form->uses[form->flag_count++] = use;
}

/* A name that is already in use gets its owner in front: --save-quality. */
static const char *flag_name(struct form *form, const json_t *owner, const json_t *entry) {
    char *name = text_format("%s-%s", member_text(owner, "name"), member_text(entry, "name"));
    for (char *letter = name; *letter; letter++)
        *letter = *letter == '_' ? '-' : *letter;
    const char *full = keep(form, name), *plain = full + strlen(member_text(owner, "name")) + 1;
    return is_taken(form, plain) ? full : plain;
}

static const char *value_name(const char *type) {
    static const char *const names[][2] = {
        {"bool", "[true|false]"}, {"integer", "N"},     {"number", "X"},
        {"integers", "N,..."},    {"numbers", "X,..."}, {"nested", "[X,...],..."},
        {"dtype", "TYPE"},        {"choice", "WORD"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(type, names[i][0]) == 0)
            return names[i][1];
    return "TEXT";
}

static void add_parameters(struct form *form, const json_t *owner, enum flag_role role,
                           bool are_required) {
    size_t index;
    const json_t *parameter;
    json_array_foreach(json_object_get(owner, "parameters"), index, parameter) {
        const char *type = member_text(parameter, "type");
        if (strcmp(type, "key") == 0 ||
            json_is_true(json_object_get(parameter, "required")) != are_required)
            continue;
        struct flag flag = {flag_name(form, owner, parameter), value_name(type),
                            keep(form, parameter_describe(parameter)),
                            .is_boolean = strcmp(type, "bool") == 0};
        add_flag(form, flag, (struct flag_use){role, parameter});
    }
}

static void add_outputs(struct form *form) {
    const json_t *outputs = json_object_get(form->operation, "outputs");
    struct flag first = {"output", "FILE", "Write the result here. The suffix chooses the format.",
                         'o'};
    add_flag(form, first, (struct flag_use){ROLE_OUTPUT, NULL});
    for (size_t i = 1; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        struct flag flag = {flag_name(form, form->operation, output), "FILE",
                            member_text(output, "help")};
        add_flag(form, flag, (struct flag_use){ROLE_OUTPUT, output});
    }
}

/* A step on keys takes one file, and then one for each parameter that names a key. */
static void add_inputs(struct form *form, char **synopsis, char **details) {
    bool has_ports = strcmp(member_text(form->operation, "kind"), "operands") == 0;
    bool takes_many = json_is_true(json_object_get(form->operation, "many_inputs"));
    *synopsis = text_copy(has_ports ? "" : "INPUT ");
    form->min_inputs = form->max_inputs = !has_ports;
    size_t index;
    const json_t *entry;
    json_array_foreach(json_object_get(form->operation, has_ports ? "inputs" : "parameters"), index,
                       entry) {
        if (!has_ports && strcmp(member_text(entry, "type"), "key") != 0)
            continue;
        char *name = text_copy(member_text(entry, "name"));
        bool is_like = strcmp(name, "key_dst") == 0;
        size_t length = strlen(name);
        if (!has_ports && length > 4 && strcmp(name + length - 4, "_key") == 0)
            name[length - 4] = '\0';
        for (char *letter = name; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        if (is_like) {
            struct flag like = {"like", "FILE", "The file whose grid the result takes."};
            add_flag(form, like, (struct flag_use){ROLE_LIKE, NULL});
            text_append(synopsis, "--like FILE ");
        } else {
            text_append(synopsis, takes_many ? "%s... " : has_ports ? "%s " : "[%s_FILE] ", name);
            text_append(details, "\n\n%s%s: %s", name, has_ports ? "" : "_FILE",
                        member_text(entry, "help"));
        }
        form->min_inputs += has_ports || json_is_true(json_object_get(entry, "required"));
        form->max_inputs++;
        free(name);
    }
    if (takes_many) {
        form->max_inputs = FORM_MAX_INPUTS;
        text_append(details, " The command takes up to %d, and a pipeline more.", FORM_MAX_INPUTS);
    }
}

void form_make(const json_t *catalogue, const json_t *operation, struct form *form) {
    *form =
        (struct form){.command = command_convert, .operation = operation, .texts = json_array()};
    char *synopsis, *details = text_copy(member_text(operation, "help"));
    add_outputs(form);
    add_inputs(form, &synopsis, &details);
    text_append(&synopsis, "-o OUTPUT ");
    size_t first_required = form->flag_count;
    add_parameters(form, operation, ROLE_STEP, true);
    for (size_t i = first_required; i < form->flag_count; i++)
        text_append(&synopsis, "--%s %s ", form->flags[i].name, form->flags[i].value);
    text_append(&synopsis, "[OPTION...]");
    add_parameters(form, operation, ROLE_STEP, false);
    add_parameters(form, catalogue_find(catalogue, "load"), ROLE_LOAD, false);
    add_parameters(form, catalogue_find(catalogue, "save"), ROLE_SAVE, false);
    add_flag(form, (struct flag){NULL}, (struct flag_use){ROLE_STEP, NULL});

    struct command command = {member_text(operation, "name"), keep(form, synopsis),
                              .details = keep(form, details),
                              .takes = command_convert.takes | TAKES_SEED};
    if (operation)
        form->command = command;
    form->command.flags = form->flags;
}

struct flag *form_join_flags(const struct form *form, const struct command *command) {
    size_t count = 0;
    while (command->flags[count].name)
        count++;
    struct flag *flags = allocate(count + form->flag_count + 1, sizeof *flags);
    memcpy(flags, command->flags, count * sizeof *flags);
    for (size_t i = 0; i < form->flag_count; i++) {
        enum flag_role role = form->uses[i].role;
        if (form->flags[i].name &&
            (role == ROLE_STEP || (role == ROLE_LOAD && command->takes & TAKES_LOAD) ||
             (role == ROLE_SAVE && command->takes & TAKES_SAVE)))
            flags[count++] = form->flags[i];
    }
    return flags;
}

void form_free(struct form *form) {
    free(form->flags);
    free(form->uses);
    json_decref(form->texts);
}
