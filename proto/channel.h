/* Frames over a Unix stream socket: four bytes of little-endian length, then that many bytes.
 * A frame may carry one descriptor. Not thread-safe. */
#pragma once

#include "proto/writer.h"

#define FRAME_MAX_BYTES ((size_t)16 << 20)
#define CHANNEL_MAX_DESCRIPTORS 8 /* received and not yet taken */

/* Start it as zero, with `socket` and `takes_descriptors` set. The channel owns the socket. */
struct channel {
    int socket;
    bool takes_descriptors;
    struct writer out, in;
    size_t sent, consumed;
    struct writer attachments; /* descriptors that wait to be sent */
    int received[CHANNEL_MAX_DESCRIPTORS];
    int received_count;
};

void channel_close(struct channel *channel);

/* A frame is whatever is added to `out` between these two calls. If it is too large or memory ran
 * out, it is taken back whole. `descriptor`, unless it is -1, is duplicated and travels with it. */
size_t channel_begin_frame(struct channel *channel);
corelane_status channel_end_frame(struct channel *channel, size_t begun, int descriptor,
                                  corelane_error *err);

static inline size_t channel_unsent_bytes(const struct channel *channel) {
    return channel->out.size - channel->sent;
}

/* Both give CORELANE_AGAIN where they would block and `may_block` is false, and CORELANE_CLOSED
 * when the peer is gone. Filling reads once, and moves the bytes of earlier frames. */
corelane_status channel_flush(struct channel *channel, bool may_block, corelane_error *err);
corelane_status channel_fill(struct channel *channel, bool may_block, corelane_error *err);

/* Takes the next whole frame that has been read, or gives CORELANE_AGAIN. */
corelane_status channel_next(struct channel *channel, struct span *frame, corelane_error *err);

/* Puts whole `frames` in front of what is still unread. The channel takes their buffer, and gives
 * its own in exchange, in which the frames that were taken earlier stay where they are. */
corelane_status channel_put_first(struct channel *channel, struct writer *frames,
                                  corelane_error *err);

/* The oldest descriptor received, now the caller's, or -1. */
int channel_take_descriptor(struct channel *channel);
