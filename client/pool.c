/* Opening and closing a pool, and what a caller can ask of it. */
#include "client/pool.h"
#include "client/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/job.h"
#include "client/options.h"

#define DEFAULT_QUEUE_LIMIT 65536
#define DEFAULT_MAX_ATTEMPTS 3

static void pool_free(corelane_pool *pool) {
    pthread_mutex_destroy(&pool->mutex);
    pthread_cond_destroy(&pool->news);
    msgpack_zone_destroy(&pool->zone);
    mappings_free(&pool->mappings);
    table_free(&pool->jobs);
    ledger_free(&pool->ledger);
    counters_free(&pool->counters);
    writer_free(&pool->task);
    for (size_t i = 0; i < POOL_MAX_WARNINGS; i++)
        free(pool->warnings[i]);
    free(pool->plan_json);
    free(pool->operations_json);
    free(pool->worker_json);
    free(pool->status_json);
    os_unforked_flag_destroy(pool->is_unforked);
    free(pool);
}

/* The flag saves nearly every call a getpid(). */
corelane_status pool_lock(corelane_pool *pool, corelane_error *err) {
    if (!(pool->is_unforked && *pool->is_unforked) && pool->pid != getpid())
        return fail(err, CORELANE_CLOSED,
                    "the pool belongs to process %d, from which this one was forked; open a new "
                    "pool here",
                    (int)pool->pid);
    pthread_mutex_lock(&pool->mutex);
    return CORELANE_OK;
}

void pool_unlock(corelane_pool *pool) {
    bool is_unused = pool->references == 0;
    pthread_mutex_unlock(&pool->mutex);
    if (is_unused)
        pool_free(pool);
}

static void add_references(corelane_pool *pool, uint64_t count) {
    if (!pool || pool_lock(pool, NULL) != CORELANE_OK)
        return;
    pool->references += count;
    pool_unlock(pool);
}

void pool_warn(corelane_pool *pool, const char *text) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return;
    pool_add_warning(pool, text);
    pool_unlock(pool);
}

void pool_hold(corelane_pool *pool) {
    add_references(pool, 1);
}

void pool_let_go(corelane_pool *pool) {
    add_references(pool, UINT64_MAX);
}

uint64_t pool_budget_bytes(corelane_pool *pool) {
    return pool->budget_bytes;
}

uint64_t pool_add_kept_bytes(corelane_pool *pool, int64_t bytes) {
    return __atomic_add_fetch(&pool->kept_bytes, (uint64_t)bytes, __ATOMIC_RELAXED);
}

/* Waits for the coordinator, which may be stalled or stopped. The caller holds the mutex. */
static corelane_status await_answer(corelane_pool *pool, const struct wait_goal *wait,
                                    corelane_error *err) {
    int slice_ms = pool->interrupts_any_wait ? INTERRUPT_INTERVAL_MS : -1;
    corelane_status status;
    while ((status = pool_wait(pool, wait, slice_ms, NULL)) == CORELANE_AGAIN) {
        pool->references++; /* another thread may close it meanwhile */
        pthread_mutex_unlock(&pool->mutex);
        bool is_interrupted = pool->interrupt(pool->interrupt_context);
        pthread_mutex_lock(&pool->mutex);
        pool->references--;
        if (is_interrupted)
            return fail(err, CORELANE_CANCELLED, "the wait for the coordinator was interrupted");
    }
    return status == CORELANE_OK ? status : pool_check_open(pool, err);
}

/* ---- Opening ---- */

static corelane_status pool_create(corelane_pool **made, corelane_error *err) {
    corelane_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail_memory(err);
    *pool = (corelane_pool){.pid = getpid(),
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .references = 1,
                            .channel = {-1, .takes_descriptors = true},
                            .notifier = {-1, -1}};
    if (!msgpack_zone_init(&pool->zone, ZONE_CHUNK_BYTES)) {
        free(pool);
        return fail_memory(err);
    }
    os_condition_init(&pool->news);
    TAILQ_INIT(&pool->ended);
    pool->ledger.channel = &pool->channel;
    pool->is_unforked = os_unforked_flag_create();
    *made = pool;
    return CORELANE_OK;
}

static corelane_status list_plugins(const corelane_pool_options *options, bool with_environment,
                                    msgpack_zone *zone, struct hello *hello, corelane_error *err) {
    const char *variable = with_environment ? secure_getenv("CORELANE_PLUGINS") : NULL;
    char *list = zone_text(zone, variable, variable ? strlen(variable) : 0), *rest;
    hello->plugins = zone_alloc(zone, MAX_PLUGINS, sizeof *hello->plugins);
    if (!list || !hello->plugins)
        return fail_memory(err);
    const char *path = strtok_r(list, ":", &rest);
    for (size_t i = 0; i < options->plugin_count || path; hello->plugin_count++) {
        if (hello->plugin_count == MAX_PLUGINS)
            return fail(err, CORELANE_INVALID, "a pool takes at most %d plug-ins", MAX_PLUGINS);
        bool is_option = i < options->plugin_count;
        if (is_option && (!options->plugins || !options->plugins[i]))
            return fail(err, CORELANE_INVALID, "plug-in %zu is NULL", i);
        const char *plugin = is_option ? options->plugins[i++] : path;
        char respelt[PATH_MAX];
        TRY(file_respell_own(&plugin, respelt, err));
        if (!(hello->plugins[hello->plugin_count] = zone_text(zone, plugin, strlen(plugin))))
            return fail_memory(err);
        path = is_option ? path : strtok_r(NULL, ":", &rest);
    }
    return CORELANE_OK;
}

static bool is_welcomed(const corelane_pool *pool, const void *unused) {
    (void)unused;
    return pool->is_welcomed;
}

static corelane_status read_rank(const corelane_rank *given, struct rank *known,
                                 corelane_error *err) {
    corelane_rank rank;
    TRY(options_read(given, &rank, sizeof rank, err));
    *known = (struct rank){{rank.rank, rank.world_size}, {rank.local_rank, rank.local_world_size}};
    TRY(ordinal_check(known->world, "rank", err));
    return ordinal_check(known->local, "local rank", err);
}

corelane_status corelane_rank_find(corelane_rank *rank, corelane_error *err) {
    REQUIRE(rank);
    struct rank known;
    TRY(read_rank(rank, &known, err));
    struct rank found = rank_find(known).rank;
    corelane_rank whole = {rank->size, found.world.index, found.world.count, found.local.index,
                           found.local.count};
    memcpy(rank, &whole, rank->size < sizeof whole ? rank->size : sizeof whole);
    return CORELANE_OK;
}

static struct layout_request layout_of(const corelane_pool_options *options, const char *topology) {
    return (struct layout_request){options->workers,
                                   options->threads_per_worker,
                                   options->cores,
                                   options->spare_cores,
                                   options->share_index,
                                   options->share_count,
                                   options->expected_jobs,
                                   options->memory_bytes,
                                   options->oversubscribe,
                                   options->cpus,
                                   topology};
}

static corelane_status greet(corelane_pool *pool, const corelane_pool_options *options,
                             const char *server, struct hello hello, corelane_error *err) {
    pool->interrupt = options->interrupt;
    pool->interrupt_context = options->interrupt_context;
    pool->interrupts_any_wait = options->interrupt && options->interrupts_any_wait;
    TRY(read_rank(options->rank, &hello.layout.rank, err));
    char worker_path[PATH_MAX] = "";
    if (!server && !hello.is_plan_only)
        TRY(launch_find_helper(HELPER_WORKER, worker_path, err));
    hello.worker_path = worker_path;
    TRY(list_plugins(options, !server, &pool->zone, &hello, err));
    if (server)
        TRY(launch_join(server, &pool->channel.socket, err));
    else
        TRY(launch_coordinator(&pool->child, &pool->channel.socket, err));
    pthread_mutex_lock(&pool->mutex);
    corelane_status status =
        pool_send(pool, &(struct message){MESSAGE_HELLO, .hello = hello}, false, err);
    if (status == CORELANE_OK)
        status = await_answer(pool, &(struct wait_goal){is_welcomed}, err);
    if (status == CORELANE_CANCELLED) {
        shutdown(pool->channel.socket, SHUT_RDWR);
        launch_abandon(&pool->child);
    }
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

static corelane_status learn_budget(corelane_pool *pool, bool is_guest, corelane_error *err) {
    json_t *plan = json_loads(pool->plan_json, 0, NULL);
    if (!plan)
        return fail_memory(err);
    json_t *bytes = json_object_get(json_object_get(plan, "memory"), "bytes");
    pool->budget_bytes = (uint64_t)json_integer_value(bytes);
    pool->budget_bytes -= is_guest ? pool->budget_bytes / 4 : 0;
    json_decref(plan);
    return CORELANE_OK;
}

static corelane_status pool_start(corelane_pool *pool, const corelane_pool_options *options,
                                  corelane_error *err) {
    if (options->queue_limit > MAX_QUEUE_LIMIT)
        return fail(err, CORELANE_INVALID, "queue_limit is %" PRIu32 ", but can be at most %u",
                    options->queue_limit, MAX_QUEUE_LIMIT);
    pool->queue_limit = options->queue_limit ?: DEFAULT_QUEUE_LIMIT;
    pool->max_attempts = options->max_attempts ?: DEFAULT_MAX_ATTEMPTS;
    const char *server = options->socket_path ?: secure_getenv("CORELANE_SOCKET");
    if (options->listen_path || (server && !server[0]))
        server = NULL;
    struct hello hello = {PROTOCOL_VERSION, layout_of(options, NULL),
                          .listen_path = options->listen_path};
    TRY(greet(pool, options, server, hello, err));
    TRY(learn_budget(pool, server != NULL, err));
    TRY(counters_init(&pool->counters, pool->workers, err));
    if (!options->trace_path)
        return CORELANE_OK;
    return trace_open(&pool->trace, options->trace_path, pool->workers, err);
}

corelane_status corelane_pool_open(const corelane_pool_options *given, corelane_pool **pool,
                                   corelane_error *err) {
    REQUIRE(pool);
    *pool = NULL;
    corelane_pool_options options;
    TRY(options_read(given, &options, sizeof options, err));
    TRY(pool_create(pool, err));
    corelane_status status = pool_start(*pool, &options, err);
    if (status != CORELANE_OK) {
        corelane_pool_close(*pool);
        *pool = NULL;
    }
    return status;
}

corelane_status corelane_plan(const corelane_pool_options *given, const char *topology, char **json,
                              corelane_error *err) {
    REQUIRE(json);
    *json = NULL;
    corelane_pool_options options;
    corelane_pool *pool;
    TRY(options_read(given, &options, sizeof options, err));
    TRY(pool_create(&pool, err));
    struct hello hello = {PROTOCOL_VERSION, layout_of(&options, topology), .is_plan_only = true};
    corelane_status status = greet(pool, &options, NULL, hello, err);
    if (status == CORELANE_OK) {
        *json = pool->plan_json;
        pool->plan_json = NULL;
    }
    corelane_pool_close(pool);
    return status;
}

void corelane_pool_close(corelane_pool *pool) {
    if (!pool || pool_lock(pool, NULL) != CORELANE_OK)
        return;
    pool_end(pool, CORELANE_CANCELLED, &(corelane_error){CORELANE_CLOSED, "the pool is closed"});
    while (pool->has_reader)
        pthread_cond_wait(&pool->news, &pool->mutex);
    os_notifier_close(&pool->notifier);
    channel_close(&pool->channel);
    trace_close(&pool->trace, counters_worth_replacing(&pool->counters));
    jobs_keep_only_their_pages(pool);
    pool->references--;
    pool_unlock(pool);
}

/* ---- Asking ---- */

int corelane_pool_workers(const corelane_pool *pool) {
    return pool ? pool->workers : 0;
}

int corelane_pool_threads(const corelane_pool *pool) {
    return pool ? pool->threads : 0;
}

static bool has_status(const corelane_pool *pool, const void *number) {
    return pool->statuses_heard >= *(const uint64_t *)number;
}

static corelane_status make_report(corelane_pool *pool, corelane_report report, char **json,
                                   corelane_error *err) {
    const char *const fixed[] = {pool->plan_json, pool->operations_json, pool->worker_json};
    if (report >= CORELANE_REPORT_PLAN && report <= CORELANE_REPORT_WORKER) {
        *json = strdup(fixed[report - CORELANE_REPORT_PLAN]);
    } else if (report == CORELANE_REPORT_COUNTERS) {
        pool_take_news(pool);
        *json = counters_json(&pool->counters);
    } else if (report == CORELANE_REPORT_STATUS) {
        TRY(pool_send(pool, &(struct message){MESSAGE_ASK_STATUS}, false, err));
        uint64_t number = ++pool->statuses_asked;
        TRY(await_answer(pool, &(struct wait_goal){has_status, &number, WAIT_FOR_NO_JOB}, err));
        *json = pool->status_json ? strdup(pool->status_json) : NULL;
    } else {
        return fail(err, CORELANE_INVALID, "there is no report %d", (int)report);
    }
    return *json ? CORELANE_OK : fail_memory(err);
}

corelane_status corelane_pool_report(corelane_pool *pool, corelane_report report, char **json,
                                     corelane_error *err) {
    REQUIRE(json);
    *json = NULL;
    REQUIRE(pool);
    TRY(pool_lock(pool, err));
    corelane_status status = make_report(pool, report, json, err);
    pool_unlock(pool);
    return status;
}

bool corelane_pool_warning(corelane_pool *pool, char *text, size_t text_bytes) {
    if (!pool || pool_lock(pool, NULL) != CORELANE_OK)
        return false;
    if (pool->warnings_taken == pool->warnings_added)
        pool_take_news(pool);
    bool has_one = pool->warnings_taken < pool->warnings_added;
    if (has_one)
        snprintf(text, text_bytes, "%s",
                 pool->warnings[pool->warnings_taken++ % POOL_MAX_WARNINGS]);
    pool_unlock(pool);
    return has_one;
}

/* The socket alone would not do: another call may have read a job's end from it already. */
static corelane_status make_descriptor(corelane_pool *pool, corelane_error *err) {
    TRY(pool_check_open(pool, err));
    if (!os_notifier_open(&pool->notifier, pool->channel.socket))
        return fail_errno(err, CORELANE_SYSTEM, "cannot make the pool's descriptor");
    pool_update_signal(pool);
    return CORELANE_OK;
}

corelane_status corelane_pool_descriptor(corelane_pool *pool, int *descriptor,
                                         corelane_error *err) {
    REQUIRE(descriptor);
    *descriptor = -1;
    REQUIRE(pool);
    TRY(pool_lock(pool, err));
    corelane_status status =
        pool->notifier.descriptor >= 0 ? CORELANE_OK : make_descriptor(pool, err);
    *descriptor = pool->notifier.descriptor;
    pool_unlock(pool);
    return status;
}
