/* The messages, tasks and manifests. */
#include "proto/message.h"
#include "proto/task.h"
#include "proto/view.h"
#include "tests/support/check.h"

#define assert_same(field) require(got.field == sent.field)
#define assert_same_text(field) assert_string_equal(got.field, sent.field)
#define assert_same_span(field)                                                                    \
    require(got.field.size == sent.field.size &&                                                   \
            memcmp(got.field.data, sent.field.data, got.field.size) == 0)
#define assert_same_block(field)                                                                   \
    require(got.field.segment == sent.field.segment && got.field.offset == sent.field.offset &&    \
            got.field.bytes == sent.field.bytes)

static corelane_error err;
static msgpack_zone zone;

/* What was received lives until the next call. */
static corelane_status pass(const struct message *sent, struct message *got) {
    static struct channel channel = {.socket = -1};
    channel_close(&channel);
    assert_ok(message_queue(&channel, sent, -1, &err));
    writer_add(&channel.in, channel.out.data, channel.out.size);
    return message_next(&channel, &zone, got, &err);
}

static struct message echo(struct message sent) {
    struct message got;
    assert_ok(pass(&sent, &got));
    assert_int_equal(got.type, sent.type);
    return got;
}

static corelane_status pass_record(codec_fn *fields, const void *sent, void *got) {
    static struct writer writer;
    writer_clear(&writer);
    codec_write(&writer, fields, sent);
    return codec_read(writer_span(&writer), &zone, fields, got, &err);
}

static void messages_have_the_numbers_and_bytes_that_the_protocol_page_gives(void **state) {
    (void)state;
    const enum message_type types[] = {
        MESSAGE_HELLO,       MESSAGE_SUBMIT,       MESSAGE_RELEASE,     MESSAGE_CANCEL,
        MESSAGE_STUCK,       MESSAGE_ASK_STATUS,   MESSAGE_WELCOME,     MESSAGE_DONE,
        MESSAGE_STALLED,     MESSAGE_WARNING,      MESSAGE_STATUS,      MESSAGE_SEGMENT,
        MESSAGE_SETUP,       MESSAGE_DROP_SEGMENT, MESSAGE_TRIM,        MESSAGE_DISPATCH,
        MESSAGE_READY,       MESSAGE_RESULT,       MESSAGE_ASK_SEGMENT, MESSAGE_RECLAIMED,
        MESSAGE_UNMAP,       MESSAGE_ASK_MEMORY,   MESSAGE_GRANT,       MESSAGE_OPEN_GROUP,
        MESSAGE_CLOSE_GROUP, MESSAGE_FORK,         MESSAGE_FORKED,      MESSAGE_EXITED,
        MESSAGE_FORGET};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        assert_int_equal(types[i], i + 1);
    struct channel channel = {.socket = -1};
    assert_ok(message_queue(&channel, &(struct message){MESSAGE_RELEASE, .id = 300}, -1, &err));
    assert_int_equal(channel.out.size, 11);
    assert_memory_equal(channel.out.data, "\x07\0\0\0\xdc\0\x02\x03\xcd\x01\x2c", 11);
    channel_close(&channel);
}

static void a_hello_survives(void **state) {
    (void)state;
    struct hello sent = {.version = 1,
                         .layout = {2, 3, 4, 5, 6, 7, -8, 9, true, "0-3"},
                         .is_plan_only = true,
                         .worker_path = "worker",
                         .plugins = (const char *[]){"a.so", "b.so"},
                         .plugin_count = 2};
    struct hello got = echo((struct message){MESSAGE_HELLO, .hello = sent}).hello;
    assert_memory_equal(&got.layout, &sent.layout, offsetof(struct layout_request, oversubscribe));
    require(got.version == 1 && got.layout.oversubscribe && got.is_plan_only);
    require(!got.layout.topology && !got.listen_path && got.plugin_count == 2);
    assert_same_text(layout.cpus);
    assert_same_text(worker_path);
    assert_same_text(plugins[1]);
}

static void a_submit_survives(void **state) {
    (void)state;
    struct submit sent = {1, -2, 3, 4, UINT64_MAX, 6, (uint64_t[]){7, 8}, 2, 1, {"task", 4}};
    struct submit got = echo((struct message){MESSAGE_SUBMIT, .submit = sent}).submit;
    assert_same(id), assert_same(priority), assert_same(timeout_ms), assert_same(max_attempts);
    assert_same(signature), assert_same(block_bytes), assert_same(kept_count);
    assert_same(dependency_count), assert_same(dependencies[1]), assert_same_span(task);
}

static void a_dispatch_survives(void **state) {
    (void)state;
    struct dependency inputs[] = {{{0}}, {{9, 10, 11}, {"manifest", 8}}};
    struct dispatch sent = {1, 2, 3, 4, true, {5, 6, 7}, 8, inputs, 2, {"task", 4}, 12};
    struct dispatch got = echo((struct message){MESSAGE_DISPATCH, .dispatch = sent}).dispatch;
    assert_same(token), assert_same(part), assert_same(parts), assert_same(max_parts);
    assert_same(is_quick), assert_same_block(block), assert_same(scratch_bytes);
    assert_same(dependency_count), assert_same_block(dependencies[1].block);
    assert_same_span(dependencies[1].manifest), assert_same_span(task), assert_same(room_bytes);
}

static void a_request_for_memory_survives(void **state) {
    (void)state;
    struct memory_request sent = {1, {2, 3}};
    struct memory_request got = echo((struct message){MESSAGE_ASK_MEMORY, .request = sent}).request;
    assert_same(token), assert_same(wanted.block_bytes), assert_same(wanted.scratch_bytes);
}

static void a_grant_survives(void **state) {
    (void)state;
    struct grant sent = {1, true, {2, 3, 4}, 5};
    struct grant got = echo((struct message){MESSAGE_GRANT, .grant = sent}).grant;
    assert_same(token), assert_same(is_granted), assert_same_block(block);
    assert_same(scratch_bytes);
}

static void a_result_survives(void **state) {
    (void)state;
    struct result sent = {1, {CORELANE_DATA, "singular"}, {2, 3, 4}, 5, 6, 7, {"manifest", 8}};
    struct result got = echo((struct message){MESSAGE_RESULT, .result = sent}).result;
    assert_same(token), assert_same(outcome.status), assert_same_text(outcome.message);
    assert_same(needs.block_bytes), assert_same(needs.scratch_bytes), assert_same(needs.parts);
    assert_same(used_block_bytes), assert_same(start_ns), assert_same(end_ns);
    assert_same_span(manifest);
}

static void a_done_survives(void **state) {
    (void)state;
    struct part_time parts[] = {{7, 8, 9}, {10, 11, 12}};
    struct done sent = {1, {CORELANE_SYSTEM, "why"}, {2, 3, 4}, {"manifest", 8}, 5, 6, parts, 2};
    struct done got = echo((struct message){MESSAGE_DONE, .done = sent}).done;
    assert_same(id), assert_same(outcome.status), assert_same_text(outcome.message);
    assert_same_block(block), assert_same_span(manifest), assert_same(received_ns);
    assert_same(attempts), assert_same(part_count), assert_same(parts[1].lane);
    assert_same(parts[1].start_ns), assert_same(parts[1].end_ns);
}

static void a_message_whose_fields_break_a_limit_or_each_other_is_malformed(void **state) {
    (void)state;
    static uint64_t ids[MAX_DEPENDENCIES + 1];
    const struct message cases[] = {
        {MESSAGE_NONE},
        {MESSAGE_LAST + 1},
        {MESSAGE_OPEN_GROUP, .group = {1, 0}},
        {MESSAGE_OPEN_GROUP, .group = {1, MAX_WORKERS + 1}},
        {MESSAGE_SUBMIT, .submit = {.dependencies = ids, .dependency_count = COUNT_OF(ids)}},
        {MESSAGE_SUBMIT, .submit = {.dependencies = ids, .dependency_count = 1, .kept_count = 2}},
        {MESSAGE_SUBMIT, .submit.block_bytes = UINT64_MAX - 1},
        {MESSAGE_DISPATCH, .dispatch = {.part = 2, .parts = 2}},
        {MESSAGE_DISPATCH, .dispatch.parts = MAX_WORKERS + 1},
        {MESSAGE_DISPATCH, .dispatch = {.parts = 1, .block.offset = UINT64_MAX}},
        {MESSAGE_DISPATCH, .dispatch = {.parts = 1, .room_bytes = UINT64_MAX}},
        {MESSAGE_GRANT, .grant.scratch_bytes = UINT64_MAX},
        {MESSAGE_RESULT, .result.outcome.status = 99},
        {MESSAGE_RESULT, .result.used_block_bytes = UINT64_MAX},
        {MESSAGE_SETUP, .setup.threads = 0},
        {MESSAGE_WELCOME, .welcome.workers = -1},
    };
    struct message got;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (pass(&cases[i], &got) != CORELANE_INVALID)
            fail_test("case %zu was accepted", i);
    echo((struct message){MESSAGE_SUBMIT,
                          .submit = {.dependencies = ids, .dependency_count = MAX_DEPENDENCIES}});
}

static corelane_view two_by_three(void) {
    corelane_view view;
    assert_ok(corelane_view_init(&view, NULL, CORELANE_INT16, 2, (int64_t[]){2, 3}, &err));
    return view;
}

static void a_task_keeps_each_kind_of_input(void **state) {
    (void)state;
    corelane_view strided = two_by_three();
    strided.strides[0] = -64;
    strided.is_label = strided.has_affine = true;
    strided.space = 4;
    strided.affine[2][3] = -0.1;
    struct ref inputs[] = {
        {"a", REF_INLINE, .view = two_by_three(), .bytes = {"twelve bytes", 12}},
        {"b", REF_SHARED, .view = strided, .dependency = 3, .offset = 64},
        {.kind = REF_OUTPUT, .label = LABEL_YES, .dependency = 1, .output = "lu"},
        {"d", REF_FILE, .paths = (const char *[]){"t1.nii", "t2.nii"}, .path_count = 2},
    };
    struct task sent = {.seed = UINT64_MAX,
                        .epoch = 2,
                        .sample = 3,
                        .inputs = inputs,
                        .input_count = 4},
                got = {0};
    assert_ok(pass_record(task_fields, &sent, &got));
    assert_same(seed), assert_same(epoch), assert_same(sample), assert_same(input_count);
    assert_same_text(inputs[0].key), assert_same_span(inputs[0].bytes);
    assert_same(inputs[1].dependency), assert_same(inputs[1].offset);
    const corelane_view *view = &got.inputs[1].view;
    require(view->dtype == CORELANE_INT16 && view_same_shape(view, &strided));
    require(view->strides[0] == -64 && view->strides[1] == 2 && view->is_label);
    require(view->has_affine && view->space == 4 && view->affine[2][3] == -0.1);
    assert_same(inputs[2].key), assert_same(inputs[2].label), assert_same_text(inputs[2].output);
    assert_same(inputs[3].path_count), assert_same_text(inputs[3].paths[1]);
}

static void a_tensor_that_its_bytes_do_not_back_is_malformed(void **state) {
    (void)state;
    struct ref cases[6];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cases[i] = (struct ref){.view = two_by_three(), .bytes = {"twelve bytes", 12}};
    cases[0].bytes.size = 11;
    cases[1].view.strides[0] = 64;
    cases[2].kind = cases[3].kind = cases[4].kind = REF_SHARED;
    cases[2].view.dtype = 0;
    cases[3].view.ndim = CORELANE_MAX_DIMS + 1;
    cases[4].view.shape[0] = cases[4].view.shape[1] = INT64_C(1) << 32;
    cases[5].kind = REF_FILE;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct task sent = {.inputs = &cases[i], .input_count = 1}, got = {0};
        if (pass_record(task_fields, &sent, &got) != CORELANE_INVALID)
            fail_test("case %zu was accepted", i);
    }
}

static void a_manifest_finds_outputs_by_key_and_lists_those_it_has(void **state) {
    (void)state;
    struct output outputs[] = {
        {"x", -1, two_by_three(), .place = PLACE_INLINE, .bytes = {"twelve bytes", 12}},
        {"lu", -1, two_by_three(), .place = PLACE_SHARED, .block = {1, 4096, 12}},
    };
    struct manifest sent = {outputs, 2}, got = {0};
    assert_ok(pass_record(manifest_fields, &sent, &got));
    assert_same_span(outputs[0].bytes), assert_same_block(outputs[1].block);
    const struct output *found;
    assert_ok(manifest_find(&got, NULL, &found, &err));
    assert_string_equal(found->key, "x");
    assert_ok(manifest_find(&got, "lu", &found, &err));
    assert_string_equal(found->key, "lu");
    assert_fails(manifest_find(&got, "y", &found, &err), CORELANE_INVALID,
                 "no output 'y' (it has: x, lu)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_have_the_numbers_and_bytes_that_the_protocol_page_gives),
        cmocka_unit_test(a_hello_survives),
        cmocka_unit_test(a_submit_survives),
        cmocka_unit_test(a_dispatch_survives),
        cmocka_unit_test(a_request_for_memory_survives),
        cmocka_unit_test(a_grant_survives),
        cmocka_unit_test(a_result_survives),
        cmocka_unit_test(a_done_survives),
        cmocka_unit_test(a_message_whose_fields_break_a_limit_or_each_other_is_malformed),
        cmocka_unit_test(a_task_keeps_each_kind_of_input),
        cmocka_unit_test(a_tensor_that_its_bytes_do_not_back_is_malformed),
        cmocka_unit_test(a_manifest_finds_outputs_by_key_and_lists_those_it_has),
    };
    CHECK(msgpack_zone_init(&zone, ZONE_CHUNK_BYTES));
    return cmocka_run_group_tests_name("message", tests, NULL, NULL);
}
