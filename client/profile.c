/* Profiles: the layout that `corelane tune` chose, as pool options. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "corelane.h"
#include "proto/error.h"

#define PROFILE_FORMAT "corelane-profile"
#define PROFILE_VERSION 1
#define PROFILE_MAX_BYTES 65536

static corelane_status read_profile(const char *path, json_t **profile, corelane_error *err) {
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(err, CORELANE_IO, "cannot open the profile %s", path);
    char *text = malloc(PROFILE_MAX_BYTES);
    size_t bytes = text ? fread(text, 1, PROFILE_MAX_BYTES, file) : 0;
    fclose(file);
    if (!text)
        return fail_memory(err);
    *profile = bytes < PROFILE_MAX_BYTES ? json_loadb(text, bytes, 0, NULL) : NULL;
    free(text);
    const char *format = json_string_value(json_object_get(*profile, "format"));
    if (!format || strcmp(format, PROFILE_FORMAT) != 0)
        return fail(err, CORELANE_INVALID, "%s is not a profile that `corelane tune --save` wrote",
                    path);
    long long version = json_integer_value(json_object_get(*profile, "version"));
    if (version != PROFILE_VERSION)
        return fail(err, CORELANE_INVALID,
                    "%s has format version %lld, but this release reads version %d", path, version,
                    PROFILE_VERSION);
    return CORELANE_OK;
}

/* A member that is absent gives 0. */
static corelane_status read_count(const json_t *profile, const char *path, const char *name,
                                  int32_t *count, corelane_error *err) {
    const json_t *member = json_object_get(profile, name);
    json_int_t value = json_integer_value(member);
    if (member && (value < 1 || value > INT32_MAX))
        return fail(err, CORELANE_INVALID, "%s: %s must be a whole number above 0", path, name);
    *count = (int32_t)value;
    return CORELANE_OK;
}

static corelane_status apply(const json_t *profile, const char *path,
                             corelane_pool_options *options, corelane_error *err) {
    int32_t cores, workers, threads;
    TRY(read_count(profile, path, "cores", &cores, err));
    TRY(read_count(profile, path, "workers", &workers, err));
    TRY(read_count(profile, path, "threads_per_worker", &threads, err));
    if (options->workers || options->threads_per_worker)
        return CORELANE_OK;
    options->workers = workers;
    options->threads_per_worker = threads;
    if (!options->cores)
        options->cores = cores;
    return CORELANE_OK;
}

corelane_status corelane_profile_apply(const char *path, corelane_pool_options *options,
                                       corelane_error *err) {
    if (!path || !options)
        return fail(err, CORELANE_INVALID, "a profile needs a path, and options to apply it to");
    if (options->size < offsetof(corelane_pool_options, spare_cores))
        return fail(err, CORELANE_INVALID, "the pool options' size is not set");
    json_t *profile = NULL;
    corelane_status status = read_profile(path, &profile, err);
    if (status == CORELANE_OK)
        status = apply(profile, path, options, err);
    json_decref(profile);
    return status;
}
