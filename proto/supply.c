#include "proto/supply.h"

#include <stdio.h>
#include <unistd.h>

corelane_status supply_follow(struct supply *supply, const struct message *message,
                              corelane_error *err) {
    const struct segment_notice *notice = &message->segment;
    if (message->type == MESSAGE_SEGMENT)
        return mappings_add(supply->mappings, notice->segment, notice->bytes, notice->ranges,
                            channel_take_descriptor(supply->channel), err);
    if (message->type == MESSAGE_UNMAP)
        mappings_cut(supply->mappings, message->block);
    else if (message->type == MESSAGE_DROP_SEGMENT)
        mappings_drop(supply->mappings, notice->segment);
    else
        return fail(err, CORELANE_INVALID,
                    "the coordinator sent a message that the worker did not expect");
    return CORELANE_OK;
}

/* News of segments may pass the dispatches before it, since no block that those name is unmapped.
 * It must not wait, since the granted block may lie in a new segment. */
static corelane_status read_until_grant(struct supply *supply, msgpack_zone *zone,
                                        struct grant *grant, corelane_error *err) {
    struct channel *channel = supply->channel;
    for (;;) {
        struct message message;
        size_t begun = channel->consumed;
        corelane_status status = message_next(channel, zone, &message, err);
        if (status == CORELANE_AGAIN) {
            TRY(channel_fill(channel, true, err));
            continue;
        }
        TRY(status);
        if (message.type == MESSAGE_GRANT && message.grant.token == supply->token) {
            *grant = message.grant;
            return CORELANE_OK;
        }
        if (message.type == MESSAGE_DISPATCH || message.type == MESSAGE_RELEASE)
            writer_add(&supply->postponed, channel->in.data + begun, channel->consumed - begun);
        else
            TRY(supply_follow(supply, &message, err));
    }
}

static corelane_status exchange(struct supply *supply, struct memory_request request,
                                struct grant *grant, corelane_error *err) {
    struct channel *channel = supply->channel;
    /* Reading on would move the bytes that the dispatch points into. */
    if (supply->token != request.token) {
        supply->token = request.token;
        writer_clear(&supply->parked);
        TRY(channel_put_first(channel, &supply->parked, err));
    }
    TRY(message_queue(channel, &(struct message){MESSAGE_ASK_MEMORY, .request = request}, -1, err));
    TRY(channel_flush(channel, true, err));
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    writer_clear(&supply->postponed);
    corelane_status status = read_until_grant(supply, &zone, grant, err);
    msgpack_zone_destroy(&zone);
    TRY(status);
    return channel_put_first(channel, &supply->postponed, err);
}

bool supply_ask(struct supply *supply, uint64_t token, struct needs wanted, struct block *block,
                uint64_t *scratch_bytes) {
    struct grant grant;
    corelane_error err;
    corelane_status status = exchange(supply, (struct memory_request){token, wanted}, &grant, &err);
    if (status != CORELANE_OK) {
        if (status != CORELANE_CLOSED) /* which only means that the pool ended in mid-job */
            fprintf(stderr, "cannot ask for memory: %s\n", err.message);
        _exit(1);
    }
    if (!grant.is_granted)
        return false;
    if (grant.block.bytes > block->bytes) {
        char *address = block->bytes > 0 ? mappings_find(supply->mappings, *block) : NULL;
        if (address)
            mappings_close_windows(supply->mappings, address);
        /* If this fails, so does the caller's own call, which can report it. */
        mappings_reach(supply->mappings, grant.block, &address, NULL);
    }
    *block = grant.block;
    *scratch_bytes = grant.scratch_bytes;
    return true;
}
