/* A worker's request for memory in mid-job, with the test as its coordinator. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/supply.h"
#include "tests/support/check.h"

#define PAGE ((uint64_t)64 << 10) /* a whole number of any system's pages */
#define SEGMENT_BYTES (8 * PAGE)
#define TASK_BYTES 30000 /* so that a few dispatches take more than one read */

static corelane_error err;
static msgpack_zone *zone;
static struct channel coordinator, worker;
static struct mappings mappings;
static struct supply supply;

static int connect_pair(void **state) {
    (void)state;
    int sockets[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    coordinator = (struct channel){sockets[0]};
    worker = (struct channel){sockets[1], .takes_descriptors = true};
    supply = (struct supply){&worker, &mappings};
    zone = msgpack_zone_new(ZONE_CHUNK_BYTES);
    return zone ? 0 : -1;
}

static int close_pair(void **state) {
    (void)state;
    writer_free(&supply.parked);
    writer_free(&supply.postponed);
    mappings_free(&mappings);
    channel_close(&coordinator);
    channel_close(&worker);
    msgpack_zone_free(zone);
    return 0;
}

/* Answers are sent ahead of their requests, so one thread can play both sides. */
static void tell(struct message message, int descriptor) {
    assert_ok(message_queue(&coordinator, &message, descriptor, &err));
    assert_ok(channel_flush(&coordinator, false, &err));
}

static void tell_grant(struct grant grant) {
    tell((struct message){MESSAGE_GRANT, .grant = grant}, -1);
}

/* Each byte of its task is its token. */
static void tell_dispatch(uint64_t token) {
    static char task[TASK_BYTES];
    memset(task, (int)token, sizeof task);
    struct dependency input = {.block.offset = token};
    tell((struct message){MESSAGE_DISPATCH,
                          .dispatch = {token, .parts = 1, .dependencies = &input,
                                       .dependency_count = 1, .task = {task, sizeof task}}},
         -1);
}

/* Its byte at PAGE is `mark`. */
static void tell_segment(uint32_t number, char mark) {
    int descriptor;
    assert_ok(segment_create(SEGMENT_BYTES, &descriptor, &err));
    require(pwrite(descriptor, &mark, 1, PAGE) == 1);
    struct ranges whole = {&(struct range){0, SEGMENT_BYTES}, 1};
    tell((struct message){MESSAGE_SEGMENT, .segment = {number, SEGMENT_BYTES, whole}}, descriptor);
    close(descriptor);
}

static struct message hear(struct channel *channel, enum message_type type) {
    struct message message;
    while (message_next(channel, zone, &message, &err) == CORELANE_AGAIN)
        assert_ok(channel_fill(channel, false, &err));
    assert_int_equal(message.type, type);
    return message;
}

static void assert_intact(const struct dispatch *dispatch, uint64_t token) {
    require(dispatch->token == token && dispatch->dependencies[0].block.offset == token);
    assert_int_equal(dispatch->task.size, TASK_BYTES);
    for (size_t i = 0; i < TASK_BYTES; i++)
        assert_int_equal(dispatch->task.data[i], token);
}

static void a_request_follows_the_replies_that_were_held_back(void **state) {
    (void)state;
    assert_ok(message_queue(&worker, &(struct message){MESSAGE_RESULT}, -1, &err));
    tell_grant((struct grant){7, true, .scratch_bytes = 5000});
    uint64_t scratch_bytes = 0;
    require(supply_ask(&supply, 7, (struct needs){0, 3000}, &(struct block){0}, &scratch_bytes));
    assert_int_equal(scratch_bytes, 5000);
    hear(&coordinator, MESSAGE_RESULT);
    struct memory_request request = hear(&coordinator, MESSAGE_ASK_MEMORY).request;
    require(request.token == 7 && request.wanted.scratch_bytes == 3000);
}

static void a_refusal_changes_nothing(void **state) {
    (void)state;
    tell_grant((struct grant){1});
    struct block block = {2, PAGE, PAGE};
    uint64_t scratch_bytes = 100;
    assert_false(supply_ask(&supply, 1, (struct needs){2 * PAGE, 200}, &block, &scratch_bytes));
    require(block.segment == 2 && block.offset == PAGE && block.bytes == PAGE);
    assert_int_equal(scratch_bytes, 100);
}

static void a_block_is_mapped_in_a_segment_that_came_meanwhile(void **state) {
    (void)state;
    tell_segment(0, 'a');
    tell_segment(1, 'b');
    tell((struct message){MESSAGE_UNMAP, .block = {1, 0, PAGE}}, -1);
    tell((struct message){MESSAGE_DROP_SEGMENT, .segment.segment = 0}, -1);
    tell_segment(0, 'c');
    tell_grant((struct grant){1, true, {0, PAGE, 2 * PAGE}});
    struct block block = {0};
    require(supply_ask(&supply, 1, (struct needs){2 * PAGE}, &block, &(uint64_t){0}));
    const char *address = mappings_find(&mappings, block);
    require(block.bytes == 2 * PAGE && address && *address == 'c');
    assert_null(mappings_find(&mappings, (struct block){1, 0, PAGE}));
}

/* Each job asks twice, with dispatches before, between and after the answers. */
static void dispatches_stay_intact_and_in_order(void **state) {
    (void)state;
    uint64_t random = 1, told = 0, scratch_bytes;
    for (uint64_t token = 1; token <= 25; token++) {
        if (told < token)
            tell_dispatch(++told);
        struct dispatch dispatch = hear(&worker, MESSAGE_DISPATCH).dispatch;
        for (int ask = 0; ask < 2; ask++) {
            for (int64_t i = random_below(&random, 2); i > 0; i--)
                tell_dispatch(++told);
            tell_grant((struct grant){token, ask == 0});
            for (int64_t i = random_below(&random, 2); i > 0; i--)
                tell_dispatch(++told);
            assert_int_equal(
                supply_ask(&supply, token, (struct needs){0}, &dispatch.block, &scratch_bytes),
                ask == 0);
            assert_intact(&dispatch, token);
        }
    }
    for (uint64_t token = 26; token <= told; token++) {
        struct dispatch dispatch = hear(&worker, MESSAGE_DISPATCH).dispatch;
        assert_intact(&dispatch, token);
    }
    require(told > 25 && worker.consumed == worker.in.size);
}

/* Returns whether it printed anything. */
static bool assert_asking_exits(void) {
    int output[2];
    require(pipe(output) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(output[1], STDERR_FILENO);
        supply_ask(&supply, 1, (struct needs){0}, &(struct block){0}, &(uint64_t){0});
        _exit(0);
    }
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child);
    require(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    close(output[1]);
    bool has_printed = read(output[0], &(char){0}, 1) == 1;
    close(output[0]);
    return has_printed;
}

static void a_worker_exits_on_another_answer_or_none(void **state) {
    (void)state;
    tell_grant((struct grant){2, true});
    assert_true(assert_asking_exits());
    channel_close(&coordinator);
    assert_false(assert_asking_exits());
}

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, connect_pair, close_pair)

int main(void) {
    const struct CMUnitTest tests[] = {
        PAIR_TEST(a_request_follows_the_replies_that_were_held_back),
        PAIR_TEST(a_refusal_changes_nothing),
        PAIR_TEST(a_block_is_mapped_in_a_segment_that_came_meanwhile),
        PAIR_TEST(dispatches_stay_intact_and_in_order),
        PAIR_TEST(a_worker_exits_on_another_answer_or_none),
    };
    return cmocka_run_group_tests_name("supply", tests, NULL, NULL);
}
