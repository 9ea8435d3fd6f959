#include "proto/channel.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/os.h"

#define READ_BYTES ((size_t)64 << 10)

struct attachment {
    size_t at; /* where its frame starts in `out` */
    int descriptor;
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static size_t list_attachments(const struct channel *channel, struct attachment **list) {
    *list = (struct attachment *)channel->attachments.data;
    return channel->attachments.size / sizeof **list;
}

void channel_close(struct channel *channel) {
    struct attachment *waiting;
    for (size_t i = list_attachments(channel, &waiting); i > 0; i--)
        close(waiting[i - 1].descriptor);
    for (int i = 0; i < channel->received_count; i++)
        close(channel->received[i]);
    if (channel->socket >= 0)
        close(channel->socket);
    writer_free(&channel->out);
    writer_free(&channel->in);
    writer_free(&channel->attachments);
    *channel = (struct channel){.socket = -1};
}

size_t channel_begin_frame(struct channel *channel) {
    size_t begun = channel->out.size;
    writer_add(&channel->out, &(uint32_t){0}, sizeof(uint32_t));
    return begun;
}

static corelane_status seal_frame(struct channel *channel, size_t begun, int descriptor,
                                  corelane_error *err) {
    if (channel->out.failed)
        return fail_memory(err);
    size_t bytes = channel->out.size - begun - sizeof(uint32_t);
    if (bytes > FRAME_MAX_BYTES)
        return fail(err, CORELANE_INVALID, "a message of %s is over the limit of %s",
                    bytes_text(bytes).text, bytes_text(FRAME_MAX_BYTES).text);
    memcpy(channel->out.data + begun, &(uint32_t){htole32((uint32_t)bytes)}, sizeof(uint32_t));
    if (descriptor < 0)
        return CORELANE_OK;
    struct attachment attachment = {.at = begun};
    if (!writer_reserve(&channel->attachments, sizeof attachment))
        return fail_memory(err);
    attachment.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    if (attachment.descriptor < 0)
        return fail_errno(err, CORELANE_SYSTEM, "cannot pass on shared memory");
    writer_add(&channel->attachments, &attachment, sizeof attachment);
    return CORELANE_OK;
}

corelane_status channel_end_frame(struct channel *channel, size_t begun, int descriptor,
                                  corelane_error *err) {
    corelane_status status = seal_frame(channel, begun, descriptor, err);
    if (status != CORELANE_OK) {
        channel->out.size = begun;
        channel->out.failed = channel->attachments.failed = false;
    }
    return status;
}

/* Sends up to the next frame that has a descriptor, so that each write carries at most one. */
static ssize_t send_some(struct channel *channel, bool may_block) {
    struct attachment *waiting;
    size_t count = list_attachments(channel, &waiting);
    size_t attached = count > 0 && waiting[0].at == channel->sent;
    size_t end = count > attached ? waiting[attached].at : channel->out.size;
    struct iovec bytes = {channel->out.data + channel->sent, end - channel->sent};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    union control control = {.bytes = {0}};
    if (attached) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), &waiting[0].descriptor, sizeof(int));
    }
    ssize_t sent = os_socket_send(channel->socket, &message, may_block);
    if (sent > 0 && attached) {
        close(waiting[0].descriptor);
        channel->attachments.size -= sizeof *waiting;
        memmove(waiting, waiting + 1, channel->attachments.size);
    }
    return sent;
}

/* Drops the sent bytes once they are at least half, so a slow reader costs linear time. */
static void compact_output(struct channel *channel) {
    if (channel->sent == 0 || channel->sent < channel_unsent_bytes(channel))
        return;
    struct attachment *waiting;
    for (size_t i = list_attachments(channel, &waiting); i > 0; i--)
        waiting[i - 1].at -= channel->sent;
    channel->out.size -= channel->sent;
    memmove(channel->out.data, channel->out.data + channel->sent, channel->out.size);
    channel->sent = 0;
}

corelane_status channel_flush(struct channel *channel, bool may_block, corelane_error *err) {
    while (channel_unsent_bytes(channel) > 0) {
        ssize_t sent = send_some(channel, may_block);
        if (sent >= 0)
            channel->sent += (size_t)sent;
        else if (errno == EAGAIN)
            break;
        else if (errno != EINTR)
            return fail_errno(err, CORELANE_CLOSED, "cannot send");
    }
    compact_output(channel);
    return channel_unsent_bytes(channel) > 0 ? CORELANE_AGAIN : CORELANE_OK;
}

static void keep_descriptors(struct channel *channel, const union control *control) {
    size_t count = (control->header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t i = 0; i < count; i++) {
        int descriptor;
        memcpy(&descriptor, control->bytes + CMSG_LEN(0) + i * sizeof(int), sizeof(int));
        if (channel->received_count < CHANNEL_MAX_DESCRIPTORS)
            channel->received[channel->received_count++] = descriptor;
        else
            close(descriptor);
    }
}

corelane_status channel_fill(struct channel *channel, bool may_block, corelane_error *err) {
    struct writer *in = &channel->in;
    if (channel->consumed > 0) {
        in->size -= channel->consumed;
        memmove(in->data, in->data + channel->consumed, in->size);
        channel->consumed = 0;
    }
    if (!writer_reserve(in, READ_BYTES))
        return fail_memory(err);
    union control control = {.bytes = {0}};
    struct iovec bytes = {in->data + in->size, READ_BYTES};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (channel->takes_descriptors) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    ssize_t count;
    do
        count = os_socket_receive(channel->socket, &message, may_block);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        return errno == EAGAIN ? CORELANE_AGAIN
                               : fail_errno(err, CORELANE_CLOSED, "cannot receive");
    if (count == 0)
        return fail(err, CORELANE_CLOSED, "the connection closed");
    in->size += (size_t)count;
    if (message.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS)
        keep_descriptors(channel, &control);
    return CORELANE_OK;
}

corelane_status channel_next(struct channel *channel, struct span *frame, corelane_error *err) {
    size_t present = channel->in.size - channel->consumed;
    uint32_t bytes;
    if (present < sizeof bytes)
        return CORELANE_AGAIN;
    const char *start = channel->in.data + channel->consumed;
    memcpy(&bytes, start, sizeof bytes);
    bytes = le32toh(bytes);
    if (bytes > FRAME_MAX_BYTES)
        return fail(err, CORELANE_INVALID, "a frame of %s is over the limit of %s",
                    bytes_text(bytes).text, bytes_text(FRAME_MAX_BYTES).text);
    if (present - sizeof bytes < bytes)
        return CORELANE_AGAIN;
    *frame = (struct span){start + sizeof bytes, bytes};
    channel->consumed += sizeof bytes + bytes;
    return CORELANE_OK;
}

corelane_status channel_put_first(struct channel *channel, struct writer *frames,
                                  corelane_error *err) {
    struct writer in = channel->in;
    if (in.size > channel->consumed)
        writer_add(frames, in.data + channel->consumed, in.size - channel->consumed);
    if (frames->failed)
        return fail_memory(err);
    channel->in = *frames;
    channel->consumed = 0;
    *frames = in;
    return CORELANE_OK;
}

int channel_take_descriptor(struct channel *channel) {
    if (channel->received_count == 0)
        return -1;
    int descriptor = channel->received[0];
    channel->received_count--;
    memmove(channel->received, channel->received + 1,
            (size_t)channel->received_count * sizeof(int));
    return descriptor;
}
