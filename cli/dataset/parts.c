#include "parts.h"

#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "path.h"
#include "pool.h"
#include "text.h"

enum { MAX_ASKED_PATHS = 256 };

/* Returns where the next input's list starts. */
static const char *take_list(struct sample_input *input, const char *path, const char *list) {
    const char *end = list;
    size_t bytes = 0;
    for (; *end; end += strlen(end) + 1)
        bytes += strcmp(end, path) != 0 ? strlen(end) + 1 : 0;
    char *to = input->others = bytes ? allocate(bytes + 1, 1) : NULL;
    for (; to && list < end; list += strlen(list) + 1)
        to = strcmp(list, path) != 0 ? stpcpy(to, list) + 1 : to;
    return end + 1;
}

static corelane_status ask(corelane_pool *pool, struct sample_input *const *inputs,
                           const corelane_param *paths, size_t count, corelane_error *err) {
    corelane_param list = corelane_list("paths", paths, count);
    corelane_job *job = NULL;
    corelane_tensor *answer = NULL;
    corelane_status status =
        corelane_submit(pool, "list_files", NULL, 0, &list, 1, NULL, &job, err);
    if (status == CORELANE_OK)
        status = pool_wait_silently(pool, job, err);
    if (status == CORELANE_OK)
        status = corelane_job_output(job, NULL, &answer, err);
    const char *next = status == CORELANE_OK ? corelane_tensor_data(answer) : NULL;
    for (size_t i = 0; next && i < count; i++)
        next = take_list(inputs[i], paths[i].data, next);
    corelane_tensor_release(answer);
    corelane_job_release(job);
    if (status != CORELANE_CRASHED)
        return status;
    /* A file that crashes its reader fails as a sample in its turn, and the others go on. */
    if (count == 1)
        return CORELANE_OK;
    size_t half = count / 2;
    status = ask(pool, inputs, paths, half, err);
    return status == CORELANE_OK ? ask(pool, inputs + half, paths + half, count - half, err)
                                 : status;
}

int parts_learn(struct dataset *dataset, const char *current, corelane_pool *pool) {
    corelane_error err;
    corelane_status status = CORELANE_OK;
    for (size_t next = 0; status == CORELANE_OK && next < dataset->input_count;) {
        struct sample_input *inputs[MAX_ASKED_PATHS];
        corelane_param paths[MAX_ASKED_PATHS];
        size_t count = 0;
        for (; next < dataset->input_count && count < MAX_ASKED_PATHS; next++) {
            struct sample_input *input = &dataset->inputs[next];
            if (suffix_find(input->path)->is_self_contained || path_is_folder(input->path))
                continue;
            inputs[count] = input;
            paths[count++] = corelane_text(NULL, path_join(current, input->path));
        }
        status = count ? ask(pool, inputs, paths, count, &err) : CORELANE_OK;
        while (count > 0)
            free((void *)paths[--count].data);
    }
    return status == CORELANE_OK ? EXIT_DONE : pool_failure(&err);
}

void parts_visit(const struct sample_input *input, const char *skip, os_file_fn *visit,
                 void *context) {
    struct stat status;
    bool exists = stat(input->path, &status) == 0; /* FOLDER/#SERIES has only others */
    if (exists && S_ISDIR(status.st_mode)) {
        os_walk_files(input->path, skip, visit, context);
        os_walk_above(input->path, suffixes_markers(), visit, context);
        return;
    }
    if (exists)
        visit(context, "", &status);
    for (const char *other = input->others ?: ""; *other; other += strlen(other) + 1)
        if (stat(other, &status) == 0)
            visit(context, "", &status);
}
