/* Opening a pool: the options become a hello, and the coordinator answers with the layout. */
#include <jansson.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "client/options.h"
#include "client/path.h"
#include "client/receive.h"

#define DEFAULT_QUEUE_LIMIT 65536
#define DEFAULT_MAX_ATTEMPTS 3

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
        TRY(path_respell_own(&plugin, respelt, err));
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
    pool->interrupt_coordinator_waits = options->interrupt && options->interrupt_coordinator_waits;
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
        status = pool_await_answer(pool, &(struct wait_goal){is_welcomed}, err);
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
    /* A server lets one program have three quarters of its budget. */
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
