/* Frames over a real socket pair, with reads and writes cut short. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/channel.h"
#include "proto/shared.h"
#include "tests/support/check.h"

static corelane_error err;
static struct channel sender, receiver;

/* The system takes `room` more bytes, `most` at a time. Every third call is interrupted. */
static struct { size_t room, most, calls; } system_takes;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
ssize_t __real_sendmsg(int socket, const struct msghdr *message, int flags);
ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags);

ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags) {
    if (++system_takes.calls % 3 == 0 || system_takes.room == 0) {
        errno = system_takes.room == 0 ? EAGAIN : EINTR;
        return -1;
    }
    struct iovec bytes = message->msg_iov[0];
    size_t most = system_takes.most < system_takes.room ? system_takes.most : system_takes.room;
    bytes.iov_len = bytes.iov_len < most ? bytes.iov_len : most;
    struct msghdr cut = *message;
    cut.msg_iov = &bytes;
    ssize_t sent = __real_sendmsg(socket, &cut, flags);
    system_takes.room -= sent > 0 ? (size_t)sent : 0;
    return sent;
}
// NOLINTEND(bugprone-reserved-identifier)

static int count_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void connect_pair(void) {
    int sockets[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    sender = (struct channel){sockets[0]};
    receiver = (struct channel){sockets[1], .takes_descriptors = true};
    system_takes.room = system_takes.most = SIZE_MAX;
}

static void close_pair(void) {
    channel_close(&sender);
    channel_close(&receiver);
}

static char byte_of(size_t frame_bytes, size_t at) {
    return (char)(frame_bytes * 31 + at * 7 + at / 251);
}

/* A frame's descriptor is known by the size of its file, which is the frame's own plus one. */
static corelane_status queue_frame(size_t bytes, bool has_descriptor) {
    int descriptor = -1;
    if (has_descriptor)
        assert_ok(segment_create(bytes + 1, &descriptor, &err));
    size_t begun = channel_begin_frame(&sender);
    for (size_t at = 0; at < bytes; at++)
        writer_add(&sender.out, &(char){byte_of(bytes, at)}, 1);
    corelane_status status = channel_end_frame(&sender, begun, descriptor, &err);
    if (has_descriptor)
        close(descriptor);
    return status;
}

static bool take_frame(size_t bytes, bool has_descriptor) {
    struct span frame;
    corelane_status status;
    while ((status = channel_next(&receiver, &frame, &err)) == CORELANE_AGAIN)
        if (channel_fill(&receiver, false, &err) != CORELANE_OK)
            return false;
    assert_ok(status);
    assert_int_equal(frame.size, bytes);
    for (size_t at = 0; at < bytes; at++)
        require(frame.data[at] == byte_of(bytes, at));
    if (has_descriptor) {
        int descriptor = channel_take_descriptor(&receiver);
        struct stat info;
        require(fstat(descriptor, &info) == 0 && fcntl(descriptor, F_GETFD) == FD_CLOEXEC);
        assert_int_equal(info.st_size, bytes + 1);
        close(descriptor);
    }
    return true;
}

static const struct {
    size_t bytes;
    bool has_descriptor;
} stream[] = {{5, false}, {0, false}, {9, true}, {0, true}, {260, false}, {1, true}, {3, false}};

static size_t queue_stream(void) {
    for (size_t i = 0; i < COUNT_OF(stream); i++)
        assert_ok(queue_frame(stream[i].bytes, stream[i].has_descriptor));
    return channel_unsent_bytes(&sender);
}

/* Returns how many of the stream's frames have now been taken. */
static size_t take_stream(size_t taken) {
    while (taken < COUNT_OF(stream) &&
           take_frame(stream[taken].bytes, stream[taken].has_descriptor))
        taken++;
    return taken;
}

static size_t frames_within(size_t bytes) {
    size_t count = 0;
    for (; count < COUNT_OF(stream) && 4 + stream[count].bytes <= bytes; count++)
        bytes -= 4 + stream[count].bytes;
    return count;
}

static void a_frame_is_its_little_endian_length_and_its_bytes(void **state) {
    (void)state;
    connect_pair();
    assert_ok(queue_frame(258, false));
    assert_ok(channel_flush(&sender, true, &err));
    char bytes[300];
    assert_int_equal(read(receiver.socket, bytes, sizeof bytes), 262);
    assert_memory_equal(bytes, "\2\1\0\0", 4);
    close_pair();
}

static void a_stream_can_be_split_at_every_byte(void **state) {
    (void)state;
    for (size_t cut = 0, total = 1; cut < total; cut++) {
        connect_pair();
        total = queue_stream();
        system_takes.room = cut;
        assert_int_equal(channel_flush(&sender, false, &err), CORELANE_AGAIN);
        size_t taken = take_stream(0);
        assert_int_equal(taken, frames_within(cut));
        system_takes.room = SIZE_MAX;
        assert_ok(channel_flush(&sender, false, &err));
        assert_int_equal(take_stream(taken), COUNT_OF(stream));
        assert_int_equal(channel_take_descriptor(&receiver), -1);
        close_pair();
    }
}

static void a_stream_can_arrive_one_byte_at_a_time(void **state) {
    (void)state;
    connect_pair();
    for (size_t sent = 1, total = queue_stream(), taken = 0; sent <= total; sent++) {
        system_takes.room = 1;
        assert_int_equal(channel_flush(&sender, false, &err),
                         sent < total ? CORELANE_AGAIN : CORELANE_OK);
        taken = take_stream(taken);
        assert_int_equal(taken, frames_within(sent));
    }
    close_pair();
}

static void frames_queued_between_short_writes_keep_their_order_and_descriptors(void **state) {
    (void)state;
    uint64_t random = 10;
    size_t sizes[2000], queued = 0, taken = 0;
    connect_pair();
    while (taken < COUNT_OF(sizes)) {
        if (queued < COUNT_OF(sizes) && queued - taken < 20 && random_below(&random, 2)) {
            sizes[queued] = (size_t)random_below(&random, 400);
            assert_ok(queue_frame(sizes[queued], sizes[queued] % 3 == 0));
            queued++;
        }
        system_takes.room = (size_t)random_below(&random, 200);
        system_takes.most = 1 + (size_t)random_below(&random, 100);
        channel_flush(&sender, false, &err);
        while (taken < queued && take_frame(sizes[taken], sizes[taken] % 3 == 0))
            taken++;
    }
    close_pair();
}

static void a_peer_that_dies_at_any_byte_leaves_whole_frames_and_no_descriptor(void **state) {
    (void)state;
    int descriptors = count_descriptors();
    for (size_t cut = 0, total = 1; cut <= total; cut++) {
        connect_pair();
        total = queue_stream();
        system_takes.room = cut;
        channel_flush(&sender, false, &err);
        channel_close(&sender);
        assert_int_equal(take_stream(0), frames_within(cut));
        assert_fails(channel_fill(&receiver, true, &err), CORELANE_CLOSED, "closed");
        close_pair();
    }
    assert_int_equal(count_descriptors(), descriptors);
}

static void writing_to_a_dead_peer_is_an_error_and_no_signal(void **state) {
    (void)state;
    connect_pair();
    channel_close(&receiver);
    queue_stream();
    assert_fails(channel_flush(&sender, true, &err), CORELANE_CLOSED, "cannot send");
    close_pair();
}

static void the_largest_frame_passes_and_a_larger_one_is_taken_back(void **state) {
    (void)state;
    connect_pair();
    assert_ok(queue_frame(3, false));
    assert_fails(queue_frame(FRAME_MAX_BYTES + 1, true), CORELANE_INVALID, "limit of 16 MiB");
    assert_ok(queue_frame(FRAME_MAX_BYTES, true));
    channel_flush(&sender, false, &err);
    assert_true(take_frame(3, false));
    while (!take_frame(FRAME_MAX_BYTES, true)) {
        require(channel_unsent_bytes(&sender) > 0);
        channel_flush(&sender, false, &err);
    }
    close_pair();
}

static void a_length_over_the_limit_is_refused_before_its_bytes_come(void **state) {
    (void)state;
    connect_pair();
    assert_int_equal(write(sender.socket, "\0\0\0\x80", 4), 4);
    assert_ok(channel_fill(&receiver, true, &err));
    struct span frame;
    assert_fails(channel_next(&receiver, &frame, &err), CORELANE_INVALID,
                 "a frame of 2 GiB is over the limit of 16 MiB");
    close_pair();
}

static void descriptors_that_nobody_takes_do_not_pile_up(void **state) {
    (void)state;
    for (int takes = 0; takes < 2; takes++) {
        connect_pair();
        receiver.takes_descriptors = takes;
        int descriptors = count_descriptors();
        for (int i = 0; i < 3 * CHANNEL_MAX_DESCRIPTORS; i++) {
            assert_ok(queue_frame(1, true));
            assert_ok(channel_flush(&sender, true, &err));
            assert_true(take_frame(1, false));
        }
        assert_int_equal(count_descriptors(), descriptors + takes * CHANNEL_MAX_DESCRIPTORS);
        close_pair();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_its_little_endian_length_and_its_bytes),
        cmocka_unit_test(a_stream_can_be_split_at_every_byte),
        cmocka_unit_test(a_stream_can_arrive_one_byte_at_a_time),
        cmocka_unit_test(frames_queued_between_short_writes_keep_their_order_and_descriptors),
        cmocka_unit_test(a_peer_that_dies_at_any_byte_leaves_whole_frames_and_no_descriptor),
        cmocka_unit_test(writing_to_a_dead_peer_is_an_error_and_no_signal),
        cmocka_unit_test(the_largest_frame_passes_and_a_larger_one_is_taken_back),
        cmocka_unit_test(a_length_over_the_limit_is_refused_before_its_bytes_come),
        cmocka_unit_test(descriptors_that_nobody_takes_do_not_pile_up),
    };
    return cmocka_run_group_tests_name("channel", tests, NULL, NULL);
}
