/* What a submit costs while many others wait to read and write tiles of the same matrices. */
#include "bench.h"

#include <err.h>

enum { TILE = 4, ACROSS = 320, SIDE = TILE * ACROSS, TILES = ACROSS * ACROSS, TIMED = 100 };
#define MATRIX_BYTES ((int64_t)sizeof(float) * SIDE * SIDE)
#define BALLAST_BYTES (2 * MATRIX_BYTES)

static corelane_error failure;

static void must(corelane_status status) {
    if (status != CORELANE_OK)
        errx(1, "%s", failure.message);
}

/* `to` may be NULL. */
static void submit_double(corelane_pool *pool, corelane_tensor *from, corelane_tensor *to,
                          bool more, corelane_job **job) {
    corelane_job_options options = {sizeof options, .destinations = &(corelane_named){NULL, to},
                                    .destination_count = to != NULL, .more = more};
    must(corelane_submit(pool, "add", (corelane_tensor *[]){from, from}, 2, NULL, 0, &options, job,
                         &failure));
}

/* The tiles come in a scattered order, which is the worst for the caches. */
static void submit_tiles(corelane_pool *pool, corelane_tensor *const *matrices, int64_t first,
                         int64_t end, bool more) {
    for (int64_t i = first; i < end; i++) {
        int64_t place = i * 48271 % TILES;
        corelane_tensor *tiles[2];
        for (int k = 0; k < 2; k++) {
            corelane_view view = *corelane_tensor_view(matrices[k]);
            view.data = (float *)view.data + (place / ACROSS * SIDE + place % ACROSS) * TILE;
            view.shape[0] = view.shape[1] = TILE;
            must(corelane_tensor_alias(matrices[k], &view, &tiles[k], &failure));
        }
        submit_double(pool, tiles[0], tiles[1], more, NULL);
        corelane_tensor_release(tiles[0]);
        corelane_tensor_release(tiles[1]);
    }
}

static void let_coordinator_catch_up(corelane_pool *pool) {
    char *status;
    must(corelane_pool_report(pool, CORELANE_REPORT_STATUS, &status, &failure));
    corelane_free(status);
}

/* The tiles wait for a job that writes all of the first matrix. That waits for one which has no
 * memory until the ballast goes. */
static double time_round(corelane_pool *pool, corelane_tensor *const *matrices, int64_t pending,
                         int64_t count, bool more) {
    corelane_tensor *ballast, *doubled;
    corelane_job *job;
    must(corelane_tensor_create(pool, CORELANE_UINT8, 1, &(int64_t){BALLAST_BYTES}, &ballast,
                                &failure));
    submit_double(pool, matrices[0], NULL, false, &job);
    must(corelane_job_output(job, NULL, &doubled, &failure));
    submit_double(pool, doubled, matrices[0], false, NULL);
    submit_tiles(pool, matrices, 0, pending, true);
    let_coordinator_catch_up(pool);
    double start = now_seconds();
    submit_tiles(pool, matrices, pending, pending + count, more);
    double seconds = now_seconds() - start;
    if (corelane_job_wait(job, 0, NULL) != CORELANE_AGAIN)
        errx(1, "the tiles were not pending");
    corelane_job_release(job);
    corelane_tensor_release(doubled);
    corelane_tensor_release(ballast);
    must(corelane_tensor_wait(matrices[1], -1, &failure));
    return seconds;
}

double pending_tiles_seconds(int64_t pending, int64_t more, float *corner) {
    corelane_pool *pool;
    corelane_pool_options options = {sizeof options, .memory_bytes = 9 * MATRIX_BYTES / 2,
                                     .queue_limit = 2 * TILES};
    must(corelane_pool_open(&options, &pool, &failure));
    corelane_tensor *matrices[2];
    corelane_view ones = {&(float){1}, CORELANE_FLOAT32, 2, {SIDE, SIDE}};
    for (int k = 0; k < 2; k++)
        must(corelane_tensor_copy(pool, &ones, &matrices[k], &failure));
    /* Ten rounds of 100, or one of 1,000, so that the number of pending tiles at most doubles. */
    int64_t rounds = pending < 10 * TIMED ? 10 : 1;
    double seconds = 0;
    for (int64_t i = 0; i < rounds; i++)
        seconds += time_round(pool, matrices, pending, 10 * TIMED / rounds, more);
    *corner = *(float *)corelane_tensor_data(matrices[1]) / (float)(1 << 2 * rounds);
    for (int k = 0; k < 2; k++)
        corelane_tensor_release(matrices[k]);
    corelane_pool_close(pool);
    return seconds / (10 * TIMED);
}
