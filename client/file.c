/* Tensors that stand for files. */
#include <stdlib.h>
#include <unistd.h>

#include "client/options.h"
#include "client/params.h"
#include "client/path.h"
#include "client/submit.h"
#include "client/tensor.h"
#include "client/wait.h"

/* A worker has its own working directory, so a path travels in full. */
static corelane_status add_path(struct writer *text, const char *path, corelane_error *err) {
    if (!path || !path[0])
        return fail(err, CORELANE_INVALID, "a file's path is empty");
    char folder[PATH_MAX], respelt[PATH_MAX];
    if (strlen(path) >= PATH_MAX)
        return fail(err, CORELANE_IO, "the path %s is too long", excerpt(path).text);
    TRY(path_respell_own(&path, respelt, err));
    if (path[0] != '/') {
        if (!getcwd(folder, sizeof folder))
            return fail_errno(err, CORELANE_IO, "cannot find %s from the current directory", path);
        writer_add(text, folder, strlen(folder));
        writer_add(text, "/", folder[1] ? 1 : 0);
    }
    /* A shell completes a folder's name with a slash, which would hide its suffix. */
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    writer_add(text, path, length);
    writer_add(text, "", 1);
    return CORELANE_OK;
}

static corelane_status add_settings(struct writer *bytes, const corelane_param *params,
                                    size_t count, corelane_error *err) {
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, SMALL_ZONE_BYTES))
        return fail_memory(err);
    struct step_text step;
    corelane_status status = params_to_step("file", params, count, &zone, &step, err);
    if (status == CORELANE_OK)
        codec_write(bytes, step_text_fields, &step);
    msgpack_zone_destroy(&zone);
    return status;
}

/* Writes room for the pointers, the paths, and from `settings_at` the settings. */
static corelane_status describe(struct writer *bytes, const char *const *paths, size_t path_count,
                                const corelane_param *params, size_t param_count,
                                size_t *settings_at, corelane_error *err) {
    writer_add(bytes, paths, path_count * sizeof *paths);
    for (size_t i = 0; i < path_count; i++)
        TRY(add_path(bytes, paths[i], err));
    *settings_at = bytes->size;
    if (param_count > 0)
        TRY(add_settings(bytes, params, param_count, err));
    return bytes->failed ? fail_memory(err) : CORELANE_OK;
}

corelane_status corelane_tensor_file(const char *const *paths, size_t path_count,
                                     const corelane_param *params, size_t param_count,
                                     corelane_tensor **tensor, corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    REQUIRE(paths);
    if (path_count < 1 || path_count > MAX_PATHS)
        return fail(err, CORELANE_INVALID, "a tensor stacks 1 to %d files, not %zu", MAX_PATHS,
                    path_count);
    struct writer bytes = {0};
    size_t settings_at = 0;
    corelane_status status =
        describe(&bytes, paths, path_count, params, param_count, &settings_at, err);
    if (status != CORELANE_OK || (status = tensor_make(NULL, tensor, err)) != CORELANE_OK) {
        writer_free(&bytes);
        return status;
    }
    corelane_tensor *file = *tensor;
    file->owned = bytes.data;
    file->dispose = free;
    file->paths = file->owned;
    file->path_count = path_count;
    file->settings = (struct span){bytes.data + settings_at, bytes.size - settings_at};
    const char *path = (const char *)(file->paths + path_count);
    for (size_t i = 0; i < path_count; i++, path += strlen(path) + 1)
        file->paths[i] = path;
    return CORELANE_OK;
}

/* Runs a pipeline of no steps, from `input` to `destination` or else to memory. */
static corelane_status convert(corelane_pool *pool, corelane_tensor *input,
                               corelane_tensor *destination, corelane_tensor **result,
                               corelane_error *err) {
    corelane_named sample = {"image", input}, place = {NULL, destination};
    corelane_job_options options = {sizeof options, .destinations = &place,
                                    .destination_count = destination != NULL};
    corelane_job *job;
    TRY(submit_pipeline(pool, NULL, &sample, 1, &options, false, &job, err));
    corelane_status status = job_wait(job, -1, err);
    if (status == CORELANE_OK && result)
        status = corelane_job_output(job, NULL, result, err);
    job_let_go(job);
    return status;
}

corelane_status corelane_tensor_load(corelane_pool *pool, const char *path,
                                     corelane_tensor **tensor, corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    corelane_tensor *file;
    TRY(corelane_tensor_file(&path, 1, NULL, 0, &file, err));
    corelane_status status = convert(pool, file, NULL, tensor, err);
    corelane_tensor_release(file);
    return status;
}

corelane_status corelane_tensor_save(corelane_pool *pool, corelane_tensor *tensor, const char *path,
                                     corelane_error *err) {
    corelane_tensor *file;
    TRY(corelane_tensor_file(&path, 1, NULL, 0, &file, err));
    corelane_status status = convert(pool, tensor, file, NULL, err);
    corelane_tensor_release(file);
    return status;
}
