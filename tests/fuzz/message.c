/* A stream of frames, and each record that a frame can carry. */
#include "proto/message.h"
#include "proto/task.h"
#include "tests/fuzz/fuzz.h"

union record {
    struct task task;
    struct manifest manifest;
    struct program_text program;
};

/* Whatever is accepted can be written, and then read back as itself. */
static void check_record(struct span bytes, codec_fn *fields, msgpack_zone *zone) {
    union record record, again;
    memset(&record, 0, sizeof record);
    memset(&again, 0, sizeof again);
    corelane_error err = {0};
    if (!fuzz_succeeded(codec_read(bytes, zone, fields, &record, &err), &err))
        return;
    struct writer first = {0}, second = {0};
    codec_write(&first, fields, &record);
    CHECK(codec_read(writer_span(&first), zone, fields, &again, NULL) == CORELANE_OK);
    codec_write(&second, fields, &again);
    CHECK(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    writer_free(&first);
    writer_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    CHECK(zone);
    codec_fn *const records[] = {task_fields, manifest_fields, program_text_fields};
    for (size_t i = 0; i < COUNT_OF(records); i++)
        check_record((struct span){(const char *)data, size}, records[i], zone);

    struct channel channel = {.socket = -1};
    writer_add(&channel.in, data, size);
    for (struct message message; message_next(&channel, zone, &message, NULL) == CORELANE_OK;)
        CHECK(message_queue(&channel, &message, -1, NULL) == CORELANE_OK);
    channel_close(&channel);
    msgpack_zone_free(zone);
    return 0;
}
