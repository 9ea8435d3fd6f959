/* Loops that do nothing but store, load, or multiply and add, in the widest vectors there are. */
#include "bench.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LINE_BYTES = 64, PAGE_BYTES = 4096, CHAINS = 12, FMA_STEPS = 1 << 19, MIN_TRIES = 5 };
#define TRY_FOR_SECONDS 0.04

typedef void loop_fn(char *data, size_t bytes);

struct loops {
    loop_fn *store, *load, *multiply_add;
    int lanes;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
/* Twelve chains keep two multipliers with a latency of up to six cycles busy. */
#define DEFINE_LOOPS(name, width, target)                                                          \
    typedef float name##_vector __attribute__((vector_size(width)));                               \
    target static void name##_store(char *data, size_t bytes) {                                    \
        volatile name##_vector *out = (name##_vector *)data;                                       \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < bytes / (width); i++) out[i] =              \
            (name##_vector){1};                                                                    \
    }                                                                                              \
    target static void name##_load(char *data, size_t bytes) {                                     \
        volatile name##_vector *in = (name##_vector *)data;                                        \
        size_t quarter = bytes / (width) / 4; /* four streams at once */                           \
        for (size_t i = 0; i < quarter; i++)                                                       \
            (void)in[i], (void)in[i + quarter], (void)in[i + 2 * quarter],                         \
                (void)in[i + 3 * quarter];                                                         \
    }                                                                                              \
    target static void name##_multiply_add(char *data, size_t bytes) {                             \
        (void)bytes;                                                                               \
        name##_vector *memory = (name##_vector *)data, sums[CHAINS];                               \
        name##_vector factor = memory[CHAINS], term = memory[CHAINS + 1];                          \
        _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) sums[k] = memory[k];             \
        for (int step = 0; step < FMA_STEPS; step++)                                               \
            _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) sums[k] =                    \
                sums[k] * factor + term;                                                           \
        _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) memory[k] = sums[k];             \
    }                                                                                              \
    static const struct loops name = {name##_store, name##_load, name##_multiply_add, (width) / 4}

DEFINE_LOOPS(baseline, 16, );
#ifdef __x86_64__
DEFINE_LOOPS(avx2, 32, __attribute__((target("avx2,fma"))));
DEFINE_LOOPS(avx512, 64, __attribute__((target("avx512f"))));
#endif
// NOLINTEND(bugprone-macro-parentheses)

static const struct loops *widest_loops(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return &avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &avx2;
#endif
    return &baseline;
}

static void store_by_memset(char *data, size_t bytes) {
    memset(data, 1, bytes);
}

static void load_in_one_stream(char *data, size_t bytes) {
    for (size_t at = 0; at < bytes; at += LINE_BYTES) {
        __builtin_prefetch(data + at + PAGE_BYTES / 2);
        (void)*(volatile char *)(data + at);
    }
}

#ifdef __x86_64__
static void store_past_the_cache(char *data, size_t bytes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < bytes; at += sizeof(__m128))
        _mm_stream_ps((float *)(data + at), _mm_set1_ps(1));
    _mm_sfence();
}
#endif

struct trial {
    loop_fn *loop;
    size_t bytes_each;
    int threads;
    atomic_int arrivals;
    atomic_bool is_over;
    double best_seconds;
};

struct runner {
    struct trial *trial;
    pthread_t thread;
    bool keeps_time;
};

/* Spins, because waking a thread takes longer than the smallest loops. */
static void meet(struct trial *trial, int *meetings) {
    int all = ++*meetings * trial->threads;
    trial->arrivals++;
    while (trial->arrivals < all)
        continue;
}

static void *runner_main(void *context) {
    struct runner *runner = context;
    struct trial *trial = runner->trial;
    char *data =
        mmap(NULL, trial->bytes_each, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        err(1, "mmap");
    madvise(data, trial->bytes_each, MADV_HUGEPAGE);
    memset(data, 0x3c, trial->bytes_each); /* as floats, about 0.01 */
    double end = now_seconds() + TRY_FOR_SECONDS;
    int meetings = 0;
    for (int tries = 1; meet(trial, &meetings), !trial->is_over; tries++) {
        double start = now_seconds();
        trial->loop(data, trial->bytes_each);
        meet(trial, &meetings);
        if (runner->keeps_time) {
            trial->best_seconds = fmin(trial->best_seconds, now_seconds() - start);
            trial->is_over = tries >= MIN_TRIES && start > end;
        }
    }
    munmap(data, trial->bytes_each);
    return NULL;
}

static void runner_start(struct runner *runner, int cpu) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    if (pthread_create(&runner->thread, &attributes, runner_main, runner) != 0)
        errx(1, "cannot start a thread on CPU %d", cpu);
    pthread_attr_destroy(&attributes);
}

/* The best time in which `cores` threads run `loop` over equal parts of `bytes`. */
static double best_seconds(loop_fn *loop, int64_t bytes, int64_t cores) {
    size_t pages_each = (size_t)((bytes / cores + PAGE_BYTES - 1) / PAGE_BYTES);
    struct trial trial = {loop, pages_each * PAGE_BYTES, (int)cores, .best_seconds = INFINITY};
    cpu_set_t allowed;
    struct runner *runners = calloc((size_t)cores, sizeof *runners);
    if (!runners || sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < cores)
        errx(1, "cannot run on %d CPUs", (int)cores);
    for (int i = 0, cpu = 0; i < cores; i++, cpu++) {
        while (!CPU_ISSET(cpu, &allowed))
            cpu++;
        runners[i] = (struct runner){.trial = &trial, .keeps_time = i == 0};
        runner_start(&runners[i], cpu);
    }
    for (int i = 0; i < cores; i++)
        pthread_join(runners[i].thread, NULL);
    free(runners);
    return trial.best_seconds;
}

double limit_write_seconds(int64_t bytes, int64_t cores) {
    double seconds = fmin(best_seconds(widest_loops()->store, bytes, cores),
                          best_seconds(store_by_memset, bytes, cores));
#ifdef __x86_64__
    seconds = fmin(seconds, best_seconds(store_past_the_cache, bytes, cores));
#endif
    return seconds;
}

double limit_read_seconds(int64_t bytes, int64_t cores) {
    return fmin(best_seconds(widest_loops()->load, bytes, cores),
                best_seconds(load_in_one_stream, bytes, cores));
}

double limit_flops(int64_t cores) {
    const struct loops *loops = widest_loops();
    double flops = 2.0 * CHAINS * FMA_STEPS * loops->lanes * (double)cores;
    return flops / best_seconds(loops->multiply_add, PAGE_BYTES * cores, cores);
}
