#include "catalogue.h"

#include <string.h>

#include "member.h"
#include "nearest.h"
#include "output.h"
#include "pool.h"
#include "suffixes.h"

int catalogue_open_pool(const corelane_pool_options *options, corelane_pool **pool) {
    corelane_pool_options small = *options;
    small.workers = small.threads_per_worker = 1;
    small.trace_path = NULL;
    int status = pool_open_silently(&small, pool);
    /* Warnings about the layout are for the pool that does the work. */
    for (char text[CORELANE_MESSAGE_BYTES]; corelane_pool_warning(*pool, text, sizeof text);) {
    }
    return status;
}

int catalogue_fetch(const corelane_pool_options *options, json_t **catalogue) {
    corelane_pool *pool;
    int status = catalogue_open_pool(options, &pool);
    *catalogue = status == EXIT_DONE ? pool_report(pool, CORELANE_REPORT_OPERATIONS) : NULL;
    pool_close(pool);
    return status == EXIT_DONE && !*catalogue ? EXIT_FAILED : status;
}

void catalogue_learn_formats(const json_t *catalogue) {
    suffixes_learn(json_object_get(catalogue_find(catalogue, "load"), "formats"),
                   json_object_get(catalogue_find(catalogue, "save"), "formats"));
}

int catalogue_ask_formats(corelane_pool *pool) {
    if (suffixes_are_known())
        return EXIT_DONE;
    json_t *catalogue = pool_report(pool, CORELANE_REPORT_OPERATIONS);
    if (!catalogue)
        return is_interrupted() ? EXIT_INTERRUPTED : EXIT_FAILED;
    catalogue_learn_formats(catalogue);
    json_decref(catalogue);
    return EXIT_DONE;
}

const json_t *catalogue_find(const json_t *catalogue, const char *name) {
    size_t index;
    const json_t *operation;
    json_array_foreach(catalogue, index, operation) {
        const char *known = member_text(operation, "name");
        size_t i = 0;
        while (name[i] && (name[i] == known[i] || (name[i] == '-' && known[i] == '_')))
            i++;
        if (!name[i] && !known[i])
            return operation;
    }
    return NULL;
}

int catalogue_refuse(const json_t *catalogue, const char *name,
                     const struct command *const *commands) {
    struct nearest nearest = {.word = name};
    for (size_t i = 0; commands && commands[i]; i++)
        nearest_offer(&nearest, commands[i]->name);
    for (size_t i = 0; i < json_array_size(catalogue); i++)
        nearest_offer(&nearest, member_text(json_array_get(catalogue, i), "name"));
    const char *what = commands ? "command or operation" : "operation";
    if (commands && (strstr(name, ".yaml") || strstr(name, ".yml")))
        print_error("to run a pipeline, use: corelane run %s INPUT... -o DIR", name);
    else if (nearest.best)
        print_error("unknown %s '%s'; did you mean %s?", what, name, nearest.best);
    else
        print_error("unknown %s '%s' (see `corelane ops`)", what, name);
    return EXIT_USAGE;
}
