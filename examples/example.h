/* What the example programs share: their arguments, their errors and their last line. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include <corelane.h>

/* Ends the program if a call failed. */
static inline void check(corelane_status status, const corelane_error *err) {
    if (status == CORELANE_OK)
        return;
    fprintf(stderr, "error: %s\n", err->message);
    exit(1);
}

/* Argument `index` as a count, or `fallback` if there are fewer arguments. */
static inline int count_argument(int argc, char **argv, int index, int fallback,
                                 const char *usage) {
    if (index >= argc)
        return fallback;
    char *end;
    long count = strtol(argv[index], &end, 10);
    if (end == argv[index] || *end || count < (fallback > 0) || count > 100000000) {
        fprintf(stderr, "usage: %s %s\n", argv[0], usage);
        exit(2);
    }
    return (int)count;
}

static inline double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Opens a pool with the first two arguments as its workers and threads; 0 leaves the choice. */
static inline corelane_pool *open_pool(int argc, char **argv, const char *usage) {
    corelane_pool_options options = {
        .size = sizeof options,
        .workers = count_argument(argc, argv, 1, 0, usage),
        .threads_per_worker = count_argument(argc, argv, 2, 0, usage),
    };
    corelane_pool *pool;
    corelane_error err;
    check(corelane_pool_open(&options, &pool, &err), &err);
    char warning[CORELANE_MESSAGE_BYTES];
    while (corelane_pool_warning(pool, warning, sizeof warning))
        fprintf(stderr, "warning: %s\n", warning);
    return pool;
}

/* The CPU time of the child processes that have ended. */
static inline double children_seconds(void) {
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* Closes the pool, and prints the cores that it had and how many it kept busy since `start`. */
static inline void close_pool(corelane_pool *pool, double start) {
    int workers = corelane_pool_workers(pool), threads = corelane_pool_threads(pool);
    double earlier_seconds = children_seconds();
    corelane_pool_close(pool);
    double busy_seconds = children_seconds() - earlier_seconds;
    printf("workers: %d, cores granted: %d, cores busy on average: %.2f\n", workers, threads,
           busy_seconds / (now_seconds() - start));
}

/* Waits for a job, and exchanges it for its first output. */
static inline corelane_tensor *take_result(corelane_job *job) {
    corelane_tensor *result;
    corelane_error err;
    check(corelane_job_wait(job, -1, &err), &err);
    check(corelane_job_output(job, NULL, &result, &err), &err);
    corelane_job_release(job);
    return result;
}
