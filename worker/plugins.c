#include "worker/plugins.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/step.h"
#include "proto/view.h"
#include "worker/plugin_v1.h"

/* Takes over `op`, which is NULL if memory ran out. */
static corelane_status add(struct catalogue *catalogue, corelane_operation *op,
                           corelane_error *err) {
    corelane_status status = op ? catalogue_add(catalogue, op, err) : fail_memory(err);
    if (status != CORELANE_OK)
        free(op);
    return status;
}

static corelane_status add_version_1(struct catalogue *catalogue, const corelane_plugin *plugin,
                                     corelane_error *err) {
    for (const corelane_op *const *op = plugin->ops; *op; op++)
        TRY(add(catalogue, plugin_v1_adapt(*op), err));
    return CORELANE_OK;
}

/* Whether it sets a member or a flag that this release lacks. */
static bool needs_later_release(const corelane_operation *op) {
    bool is_known = flags_are_known(op->flags, CORELANE_OPERATION_FLAGS_END_) &&
                    members_are_known(op, sizeof *op);
    for (int i = 0; i < op_param_count(op); i++)
        is_known &= flags_are_known(op->params[i].flags, CORELANE_ARG_FLAGS_END_);
    return !is_known;
}

/* An operation may have been compiled with fewer members than ours, or more. */
static corelane_status add_version_2(struct catalogue *catalogue, const corelane_operations *plugin,
                                     corelane_error *err) {
    if (!members_are_known(plugin, sizeof *plugin))
        return fail(err, CORELANE_INVALID, "its list of operations needs a later corelane");
    for (const corelane_operation *const *op = plugin->list; *op; op++) {
        size_t size = (*op)->size;
        if (size <= offsetof(corelane_operation, plan))
            return fail(err, CORELANE_INVALID,
                        "an operation does not start with sizeof(corelane_operation)");
        if (needs_later_release(*op))
            return fail(err, CORELANE_INVALID, "operation '%s' needs a later corelane",
                        (*op)->name ? (*op)->name : "");
        corelane_operation *copy = calloc(1, sizeof *copy);
        TRY(add(catalogue, copy ? memcpy(copy, *op, min_u64(size, sizeof *copy)) : NULL, err));
    }
    return CORELANE_OK;
}

static corelane_status add_library(struct catalogue *catalogue, void *library, const char *path,
                                   corelane_error *err) {
    const corelane_plugin *first = dlsym(library, "corelane_plugin_entry");
    const corelane_operations *second = dlsym(library, "corelane_operations_entry");
    if (!first && !second)
        return fail(err, CORELANE_INVALID,
                    "%s is not a plug-in: it has no CORELANE_OPERATIONS or CORELANE_PLUGIN", path);
    bool is_first_known = !first || first->version == CORELANE_PLUGIN_VERSION;
    if (!is_first_known || (second && second->version != CORELANE_OPERATIONS_VERSION))
        return fail(err, CORELANE_INVALID,
                    "the plug-in %s needs interface %" PRIu32 ", but this corelane has %d", path,
                    is_first_known ? second->version : first->version, CORELANE_OPERATIONS_VERSION);
    if ((!first || add_version_1(catalogue, first, err) == CORELANE_OK) &&
        (!second || add_version_2(catalogue, second, err) == CORELANE_OK))
        return CORELANE_OK;
    error_prefix(err, "in the plug-in %s", path);
    return err->status;
}

corelane_status plugins_load(const char *const *paths, size_t count, struct catalogue *catalogue,
                             corelane_error *err) {
    void *libraries[MAX_PLUGINS];
    CHECK(count <= MAX_PLUGINS);
    for (size_t i = 0; i < count; i++) {
        /* Without a slash, dlopen would search the system's folders instead of the current one. */
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%s%s", strchr(paths[i], '/') ? "" : "./", paths[i]);
        if (!(libraries[i] = dlopen(file, RTLD_NOW | RTLD_LOCAL)))
            return fail(err, CORELANE_INVALID, "cannot load the plug-in %s", dlerror());
        size_t first = 0;
        while (libraries[first] != libraries[i])
            first++;
        if (first == i)
            TRY(add_library(catalogue, libraries[i], paths[i], err));
    }
    return CORELANE_OK;
}
