/* Reading pipelines, checking them, and writing them back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/client/rig.h"

#define LABELS "{\"labels\": [\"label\", \"seg\", \"mask\"], "

static void assert_reads_as(const char *yaml, const char *expected) {
    corelane_error err;
    for (int round = 0; round < 2; round++) {
        corelane_pipeline *pipeline;
        char *text;
        assert_ok(corelane_pipeline_parse(round ? expected : yaml, NULL, &pipeline, &err));
        assert_ok(corelane_pipeline_text(pipeline, &text, &err));
        assert_string_equal(text, expected);
        corelane_free(text);
        corelane_pipeline_release(pipeline);
    }
}

static void spelling_and_layout_do_not_change_a_pipeline(void **state) {
    (void)state;
    const char *spellings[] = {
        "steps:\n  - zoom: {zoom: [2, 1e-3], keep_size: false}\n  - sigmoid\n",
        ("\xef\xbb\xbf---\r\n# a\r\n- zoom:\r\n    keep_size: False\r\n    zoom: [2.0, .001]\r\n"
         "- sigmoid:\r\n"),
        "{\n\t\"steps\": [{\"zoom\": {\"zoom\": [2, 0.001], \"keep_size\": false}}, \"sigmoid\"]}",
    };
    for (size_t i = 0; i < 3; i++)
        assert_reads_as(spellings[i], LABELS "\"steps\": [{\"zoom\": {\"keep_size\": false, "
                                             "\"zoom\": [2, 0.001]}}, {\"sigmoid\": {}}]}");
}

static void values_keep_their_kind_and_every_digit(void **state) {
    (void)state;
    assert_reads_as(
        "labels: a\nsave: {quality: 80}\nsteps: [x: [&s '1', *s, no, ~, -.inf, .nan, "
        "1.3636363636363635, -0.0, 9007199254740993, 1-2, \"\\\"\\n\\u2028\xc3\xa9\"]]",
        "{\"labels\": [\"a\"], \"save\": {\"quality\": 80}, \"steps\": [{\"x\": [\"1\", "
        "\"1\", \"no\", null, -.inf, .nan, 1.3636363636363635, -0.0, 9007199254740993, "
        "\"1-2\", \"\\\"\\u000a\\u2028\xc3\xa9\"]}]}");
}

static void sections_for_keys_are_written_only_if_they_say_something(void **state) {
    (void)state;
    assert_reads_as("{lazy: false, plain: [], points: {}, boxes: , steps: []}",
                    LABELS "\"steps\": []}");
    assert_reads_as("steps: []\nlazy: True\nboxes: {b: seg}\npoints: {q: ct, p: ct}\nplain: id",
                    LABELS "\"plain\": [\"id\"], \"points\": {\"p\": \"ct\", \"q\": \"ct\"}, "
                           "\"boxes\": {\"b\": \"seg\"}, \"lazy\": true, \"steps\": []}");
}

static void a_default_label_gives_way_to_another_section(void **state) {
    (void)state;
    assert_reads_as("{plain: [label], boxes: {mask: image}, steps: []}",
                    "{\"labels\": [\"seg\"], \"plain\": [\"label\"], "
                    "\"boxes\": {\"mask\": \"image\"}, \"steps\": []}");
}

static void a_mistake_gives_its_place_and_the_nearest_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "p.yaml is not a pipeline"},
        {"step: []", "p.yaml:1:1: unknown section 'step'"},
        {"box: {b: image}\nsteps: []", "p.yaml:1:1: unknown section 'box'"},
        {"lazy: yes\nsteps: []", "p.yaml:1:7: lazy must be true or false"},
        {"plain: a, b\nsteps: []", "p.yaml:1:8: write a list in square brackets"},
        {"points: [p]\nsteps: []", "p.yaml:1:9: give each key the image that it follows"},
        {"boxes: {a: ct, b}\nsteps: []", "p.yaml:1:16: give each key the image that it follows"},
        {"{labels: [a], plain: [a], steps: []}",
         "p.yaml: the key 'a' is under both plain and labels"},
        {"{points: {a: ct}, boxes: {a: ct}, steps: []}", "'a' is under both points and boxes"},
        {"{points: {p: p}, steps: []}", "must follow an image or a label, but 'p' is under points"},
        {"{plain: [ct], boxes: {b: ct}, steps: []}", "but 'ct' is under plain"},
        {"steps: {zoom: 2}", "p.yaml:1:8: steps are a list"},
        {"- zoom: [1, 2", "p.yaml:2:1: this is not valid YAML"},
        {"- zoom:\n  mode: linear", "p.yaml:2:3: a step has one name"},
        {"- zoom: {zoom: 1, zoom: 2}", "p.yaml:1:19: zoom is given twice"},
        {"- sigmoid\n---\n- sigmoid", "p.yaml:3:1: a file holds one pipeline"},
        {"- zoom: &a [*a]", "4 levels"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nested too deeply"},
        {"- sigmoid\n- zooom: 2", "p.yaml:2:3: unknown operation 'zooom'; did you mean 'zoom'?"},
        {"- zoom: {zoom: 2, mdoe: area}", "p.yaml:1:19: zoom: unknown parameter 'mdoe'; did you"},
        {"- zoom: {zoom: 2, mode: liner}", "did you mean 'linear'?"},
        {"- zoom: -1", "p.yaml:1:9: zoom: zoom must be finite and above 0, not -1"},
        {"- zoom: {zoom: 2, keep_size: maybe}", "keep_size must be true or false, not 'maybe'"},
        {"- zoom: {mode: area}", "p.yaml:1:3: zoom: the parameter zoom is required"},
        {"- zoom: {zoom: 2, mode: [area, nearest]}", "pairs with `keys`"},
        {"- rand_flip: {prob: 2}", "prob must be from 0 to 1, not 2"},
        {"- cast: flaot32", "did you mean 'float32'?"},
        {"- bmm: {inputs: [a]}", "inputs must name 2 keys, not 1"},
        {"- LoadImaged", "unknown operation 'LoadImaged' (see `corelane ops`)"},
        {"- load", "load is not a step"},
        {"save: {quality: 0}\nsteps: []", "p.yaml:1:8: save: quality must be from 1 to 100"},
    };
    corelane_error err;
    corelane_pool *pool = open_pool();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        corelane_pipeline *pipeline;
        corelane_status status = corelane_pipeline_parse(cases[i][0], "p.yaml", &pipeline, &err);
        assert_fails(status ? status : corelane_pipeline_check(pipeline, pool, &err),
                     CORELANE_INVALID, cases[i][1]);
        corelane_pipeline_release(pipeline);
    }
    corelane_pool_close(pool);
}

static void aliases_cannot_blow_a_small_file_up(void **state) {
    (void)state;
    char text[4096] = "- x: {a: &a [1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]";
    for (int name = 'b'; name <= 'd'; name++) {
        snprintf(text + strlen(text), 32, ", %c: &%c [", name, name);
        for (int i = 0; i < 30; i++)
            snprintf(text + strlen(text), 32, "*%c %s", name - 1, i < 29 ? "," : "]");
    }
    snprintf(text + strlen(text), 32, "}");
    corelane_error err;
    corelane_pipeline *pipeline;
    assert_fails(corelane_pipeline_parse(text, NULL, &pipeline, &err), CORELANE_INVALID,
                 "more than 262144 values");
}

static void appended_steps_read_like_written_ones(void **state) {
    (void)state;
    corelane_error err;
    corelane_pipeline *pipeline;
    char *text;
    assert_ok(corelane_pipeline_parse("[sigmoid]", NULL, &pipeline, &err));
    assert_ok(
        corelane_pipeline_append(pipeline, "zoom",
                                 PARAMS(corelane_numbers("zoom", (double[]){1, 0.5}, 2),
                                        corelane_list("keys", PARAMS(corelane_text(NULL, "a")))),
                                 &err));
    assert_ok(corelane_pipeline_text(pipeline, &text, &err));
    assert_string_equal(text,
                        LABELS "\"steps\": [{\"sigmoid\": {}}, {\"zoom\": {\"keys\": [\"a\"], "
                               "\"zoom\": [1, 0.5]}}]}");
    corelane_free(text);
    corelane_pipeline_release(pipeline);
}

static void appending_to_load_keeps_a_steps_limits(void **state) {
    (void)state;
    corelane_error err;
    corelane_pipeline *pipeline;
    assert_ok(corelane_pipeline_create(&pipeline, &err));
    for (int i = 0; i < 64; i++) {
        char name[16];
        snprintf(name, sizeof name, "p%d", i);
        assert_ok(
            corelane_pipeline_append(pipeline, "load", PARAMS(corelane_integer(name, i)), &err));
    }
    assert_ok(corelane_pipeline_append(pipeline, "load", PARAMS(corelane_integer("p0", 1)), &err));
    assert_fails(corelane_pipeline_append(pipeline, "load", PARAMS(corelane_integer("q", 1)), &err),
                 CORELANE_INVALID, "load has at most 64 parameters");
    corelane_pipeline_release(pipeline);

    char *text;
    assert_ok(corelane_pipeline_parse("{save: 1, steps: []}", NULL, &pipeline, &err));
    assert_fails(corelane_pipeline_append(pipeline, "save", PARAMS(corelane_integer("q", 1)), &err),
                 CORELANE_INVALID, "each needs a name");
    assert_ok(corelane_pipeline_append(pipeline, "save", PARAMS(corelane_integer(NULL, 2)), &err));
    assert_ok(corelane_pipeline_text(pipeline, &text, &err));
    assert_string_equal(text, LABELS "\"save\": 2, \"steps\": []}");
    corelane_free(text);
    corelane_pipeline_release(pipeline);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spelling_and_layout_do_not_change_a_pipeline),
        cmocka_unit_test(values_keep_their_kind_and_every_digit),
        cmocka_unit_test(sections_for_keys_are_written_only_if_they_say_something),
        cmocka_unit_test(a_default_label_gives_way_to_another_section),
        cmocka_unit_test(a_mistake_gives_its_place_and_the_nearest_name),
        cmocka_unit_test(aliases_cannot_blow_a_small_file_up),
        cmocka_unit_test(appended_steps_read_like_written_ones),
        cmocka_unit_test(appending_to_load_keeps_a_steps_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
