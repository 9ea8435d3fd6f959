#include "complete.h"

#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "catalogue.h"
#include "commands.h"
#include "form.h"
#include "member.h"
#include "output.h"

static void offer(const char *start, const char *dashes, const char *word) {
    size_t length = strlen(start), skipped = strlen(dashes) < length ? strlen(dashes) : length;
    if (strncmp(start, dashes, skipped) == 0 &&
        strncmp(start + skipped, word, length - skipped) == 0)
        printf("%s%s\n", dashes, word);
}

static void offer_operations(const json_t *catalogue, const char *start, bool with_files) {
    size_t index;
    const json_t *operation;
    json_array_foreach(catalogue, index, operation) {
        if (with_files || strcmp(member_text(operation, "kind"), "file") != 0)
            offer(start, "", member_text(operation, "name"));
    }
}

static void offer_flags(const struct command *command, const char *start) {
    const struct flag *flag;
    for (size_t i = 0; *start == '-' && (flag = command_flag_at(command, i)); i++)
        offer(start, "--", flag->name);
}

static void offer_form(const struct form *form, const char *before, const char *start) {
    offer_flags(&form->command, start);
    for (size_t i = 0; form->flags[i].name && strncmp(before, "--", 2) == 0; i++) {
        if (strcmp(before + 2, form->flags[i].name) != 0)
            continue;
        const json_t *choices = json_object_get(form->uses[i].entry, "choices");
        for (size_t j = 0; j < json_array_size(choices); j++)
            offer(start, "", json_string_value(json_array_get(choices, j)));
        if (form->flags[i].is_boolean) {
            offer(start, "", "true");
            offer(start, "", "false");
        }
    }
}

static void offer_with_file_flags(const json_t *catalogue, struct command command,
                                  const char *start) {
    struct form form;
    form_make(catalogue, NULL, &form);
    struct flag *flags = form_join_flags(&form, &command);
    command.flags = flags;
    offer_flags(&command, start);
    free(flags);
    form_free(&form);
}

static int run_complete(const struct arguments *arguments) {
    const char *const *words = arguments->operands;
    size_t count = arguments->operand_count;
    const char *start = count ? words[count - 1] : "";
    const struct command *command = count > 1 ? commands_find(words[0]) : NULL;
    bool has_file_flags = command && command->takes & TAKES_LOAD && *start == '-';
    if (command && command->run && !has_file_flags && (command != &command_ops || *start == '-')) {
        offer_flags(command, start);
        return EXIT_DONE;
    }
    json_t *catalogue;
    int status = catalogue_fetch(&arguments->pool, &catalogue);
    const json_t *operation = count > 1 ? catalogue_find(catalogue, words[0]) : NULL;
    if (count <= 1 || (count == 2 && strcmp(words[0], "help") == 0)) {
        for (size_t i = 0; commands[i]; i++)
            offer(start, "", commands[i]->name);
        offer_operations(catalogue, start, false);
    } else if (command == &command_ops) {
        offer_operations(catalogue, start, true);
    } else if (has_file_flags) {
        offer_with_file_flags(catalogue, *command, start);
    } else if (command || operation) {
        struct form form;
        form_make(catalogue, operation, &form);
        offer_form(&form, words[count - 2], start);
        form_free(&form);
    }
    json_decref(catalogue);
    return status;
}

const struct command command_complete = {
    .name = "complete",
    .synopsis = "-- WORD...",
    .details = "Prints what the last word could become. The shells' completion scripts call this.",
    .run = run_complete,
};
