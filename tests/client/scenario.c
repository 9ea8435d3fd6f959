/* A small job from end to end, for test_injection.c. It prints the pool's warnings. Status 0 means
 * right results, and 1 a clean error, which it prints. */
#include <corelane.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/error.h"

enum { SIDE = 40 };

struct handles {
    corelane_pool *pool;
    corelane_pipeline *pipeline;
    corelane_tensor *input, *sum, *file, *loaded;
    corelane_job *add, *chain;
};

static corelane_status play(struct handles *it, const char *path, int workers,
                            corelane_error *err) {
    static float values[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        values[i] = (float)i;
    corelane_view view;
    corelane_pool_options options = {sizeof options, workers, 2 / workers, .socket_path = "",
                                     .oversubscribe = true};
    TRY(corelane_pool_open(&options, &it->pool, err));
    TRY(corelane_view_init(&view, values, CORELANE_FLOAT32, 3, (int64_t[]){1, SIDE, SIDE}, err));
    TRY(corelane_tensor_copy(it->pool, &view, &it->input, err));
    TRY(corelane_submit(it->pool, "add", (corelane_tensor *[]){it->input, it->input}, 2, NULL, 0,
                        NULL, &it->add, err));
    TRY(corelane_job_output(it->add, "result", &it->sum, err));
    TRY(corelane_pipeline_parse("[flip]", NULL, &it->pipeline, err));
    TRY(corelane_tensor_file(&path, 1, NULL, 0, &it->file, err));
    corelane_job_options to_file = {
        sizeof to_file, .destinations = &(corelane_named){NULL, it->file}, .destination_count = 1};
    TRY(corelane_submit_pipeline(it->pool, it->pipeline, &(corelane_named){"image", it->sum}, 1,
                                 &to_file, &it->chain, err));
    TRY(corelane_job_wait(it->chain, -1, err));
    TRY(corelane_tensor_load(it->pool, path, &it->loaded, err));
    const float *flipped = corelane_tensor_data(it->loaded);
    for (int i = 0; i < SIDE * SIDE; i++)
        if (flipped[SIDE * SIDE - 1 - i] != 2 * values[i])
            abort();
    return CORELANE_OK;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    struct handles it = {0};
    corelane_error err = {0};
    corelane_status status = play(&it, argv[1], strcmp(argv[2], "wide") == 0 ? 1 : 2, &err);
    for (char warning[256]; corelane_pool_warning(it.pool, warning, sizeof warning);)
        printf("warning: %s\n", warning);
    corelane_tensor_release(it.input);
    corelane_tensor_release(it.sum);
    corelane_tensor_release(it.file);
    corelane_job_release(it.add);
    corelane_pool_close(it.pool);
    corelane_job_release(it.chain);
    corelane_tensor_release(it.loaded);
    corelane_pipeline_release(it.pipeline);
    if (status == CORELANE_OK)
        return 0;
    printf("error: %s\n", err.message);
    return err.status == status && err.message[0] ? 1 : 2;
}
