/* Bind: kinds, lone operations, and what a value brings from an earlier job. */
#include <stdio.h>

#include "tests/worker/jobs.h"

static corelane_view picture(void) {
    return ramp(SHAPE(1, 2, 3));
}

static corelane_view as_label(corelane_view view) {
    view.is_label = true;
    return view;
}

/* `sections` come before the steps. The key `x` lies beside a picture, unless it is to be alone. */
static corelane_kind kind_of(const char *sections, struct local_end x, bool is_alone) {
    char pipeline[200];
    snprintf(pipeline, sizeof pipeline, "%s\nsteps: [{test.look: {keys: x}}]", sections);
    x.key = "x";
    RUN(pipeline, {x, {"image", is_alone ? (corelane_view){0} : picture()}});
    return sight.facts.kind;
}

static corelane_kind kind_beside_a_picture(const char *sections, corelane_view view) {
    return kind_of(sections, (struct local_end){.view = view}, false);
}

static void a_section_or_a_mark_decides_the_kind(void **state) {
    (void)state;
    assert_int_equal(kind_beside_a_picture("", picture()), CORELANE_KIND_IMAGE);
    assert_int_equal(kind_beside_a_picture("", as_label(picture())), CORELANE_KIND_LABEL);
    assert_int_equal(kind_beside_a_picture("labels: [x]", picture()), CORELANE_KIND_LABEL);
    assert_int_equal(kind_beside_a_picture("plain: [x]", picture()), CORELANE_KIND_PLAIN);
    assert_int_equal(kind_beside_a_picture("plain: [x]", as_label(picture())), CORELANE_KIND_PLAIN);
    assert_int_equal(kind_beside_a_picture("points: {x: image}", ramp(SHAPE(5, 2))),
                     CORELANE_KIND_POINTS);
    assert_int_equal(kind_beside_a_picture("boxes: {x: image}", ramp(SHAPE(5, 4))),
                     CORELANE_KIND_BOXES);
}

static void a_small_array_is_plain_only_beside_a_picture(void **state) {
    (void)state;
    corelane_view table = ramp(SHAPE(2, 3));
    assert_int_equal(kind_beside_a_picture("", table), CORELANE_KIND_PLAIN);
    assert_int_equal(kind_of("", (struct local_end){.view = table}, true), CORELANE_KIND_IMAGE);
    assert_int_equal(kind_beside_a_picture("", with_spacing(table, 1)), CORELANE_KIND_IMAGE);
    assert_int_equal(kind_of("", (struct local_end){.path = save("table.npy", &table)}, false),
                     CORELANE_KIND_IMAGE);
    assert_int_equal(kind_beside_a_picture("labels: [x]", ramp(0, NULL)), CORELANE_KIND_PLAIN);
}

static void points_are_floats_even_if_nothing_moves_them(void **state) {
    (void)state;
    kind_beside_a_picture("points: {x: image}", zeros(CORELANE_INT64, SHAPE(5, 2)));
    assert_int_equal(sight.view.dtype, CORELANE_FLOAT32);
    kind_beside_a_picture("points: {x: image}", zeros(CORELANE_FLOAT64, SHAPE(5, 2)));
    assert_int_equal(sight.view.dtype, CORELANE_FLOAT64);
}

static void points_that_fit_no_image_are_refused_by_name(void **state) {
    (void)state;
    corelane_error err;
    const char *pipeline = "{points: {x: image}, steps: [{flip: 0}]}";
    corelane_view points = ramp(SHAPE(5, 2));
    assert_fails(TRY_RUN(pipeline, {{"x", points}, {"scan", picture()}}), CORELANE_INVALID,
                 "points: x");
    assert_fails(TRY_RUN(pipeline, {{"x", ramp(SHAPE(5, 3))}, {"image", picture()}}),
                 CORELANE_INVALID, "'x' has shape (5, 3), but needs (N, 2)");
    assert_fails(TRY_RUN(pipeline, {{"x", points}, {"image", ramp(SHAPE(4))}}), CORELANE_INVALID,
                 "which is no image");
    assert_fails(TRY_RUN(pipeline, {{"x", as_label(points)}, {"image", picture()}}),
                 CORELANE_INVALID, "'x' is a label");
}

/* ---- Lone operations ---- */

static void a_lone_operation_takes_operands_by_position_and_gives_only_its_result(void **state) {
    (void)state;
    struct local_job *job =
        RUN("steps: [subtract]", {{.view = ramp(SHAPE(2, 2))}, {.view = ramp(SHAPE(2))}});
    assert_int_equal(job->manifest.output_count, 1);
    assert_values(output_of(job, NULL), 0, 0, 2, 2);
}

static void a_further_input_stands_for_a_key_parameter_and_else_the_first_does(void **state) {
    (void)state;
    corelane_view image = floats(SHAPE(1, 4), (float[]){0, 5, 6, 7});
    corelane_view mask = floats(SHAPE(1, 4), (float[]){1, 1, 0, 0});
    struct local_job *job = RUN("steps: [crop_foreground]", {{.view = image}, {.view = mask}});
    assert_int_equal(job->manifest.output_count, 1);
    assert_values(output_of(job, NULL), 0, 5);
    assert_values(output_of(RUN("steps: [crop_foreground]", {{.view = image}}), NULL), 5, 6, 7);
}

static void a_lone_operation_counts_its_inputs(void **state) {
    (void)state;
    corelane_error err;
    struct local_end one = {.view = picture()};
    assert_fails(TRY_RUN("steps: [add]", {one}), CORELANE_INVALID, "add: it takes 2 inputs, not 1");
    assert_fails(TRY_RUN("steps: [flip]", {one, one}), CORELANE_INVALID,
                 "flip: it takes 1 input, not 2");
    assert_fails(TRY_RUN("steps: [resample_to_match]", {one}), CORELANE_INVALID,
                 "one more input, for key_dst");
}

static void a_lone_operation_acts_on_a_label_too(void **state) {
    (void)state;
    assert_values(
        output_of(RUN("steps: [{clamp: {max: 1}}]", {{.view = as_label(ramp(SHAPE(3)))}}), NULL), 0,
        1, 1);
}

/* ---- From job to job ---- */

static struct local_end passed_on(const struct local_job *job, size_t index) {
    const struct output *output = &job->manifest.outputs[index];
    return (struct local_end){output->key, output->view, .provenance = output->provenance};
}

static void the_way_back_goes_on_in_a_later_job(void **state) {
    (void)state;
    struct local_end image =
        passed_on(RUN("steps: [{spatial_pad: [10]}]", {{"image", ramp(SHAPE(1, 6))}}), 0);
    RUN("steps: [{spatial_crop: {roi_start: [1], roi_end: [5]}}, test.look]", {image});
    assert_shape(&sight.original, SHAPE(1, 6));
    assert_near(sight.facts.to_original[0][3], 1 - 2, 0);
    assert_int_equal(sight.facts.valid.begin[1], 1);
    assert_string_equal(sight.lost_at, "");

    image.view.shape[1] = 9;
    RUN("steps: [test.look]", {image});
    assert_string_equal(sight.lost_at, "a change between two jobs");
}

static void a_later_part_of_a_pipeline_keeps_the_kinds_but_a_new_pipeline_does_not(void **state) {
    (void)state;
    const char *pipeline = "steps: [{flip: 0}, {test.look: {keys: x}}]";
    struct local_end table = passed_on(
        RUN(pipeline, {{"x", ramp(SHAPE(2, 3))}, {"image", picture()}}, .end_step = 1), 0);
    RUN(pipeline, {table}, .first_step = 1);
    assert_int_equal(sight.facts.kind, CORELANE_KIND_PLAIN);
    RUN(pipeline, {table});
    assert_int_equal(sight.facts.kind, CORELANE_KIND_IMAGE);
}

static void a_later_jobs_error_names_the_file_that_the_value_came_from(void **state) {
    (void)state;
    corelane_error err;
    corelane_view empty = zeros(CORELANE_UINT8, SHAPE(1, 2, 2, 2));
    struct local_end image =
        passed_on(RUN("steps: [{flip: 0}]", {{"image", .path = save("empty.nii", &empty)}}), 0);
    assert_fails(TRY_RUN("steps: [crop_foreground]", {image}), CORELANE_DATA, "empty.nii");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOBS_TEST(a_section_or_a_mark_decides_the_kind),
        JOBS_TEST(a_small_array_is_plain_only_beside_a_picture),
        JOBS_TEST(points_are_floats_even_if_nothing_moves_them),
        JOBS_TEST(points_that_fit_no_image_are_refused_by_name),
        JOBS_TEST(a_lone_operation_takes_operands_by_position_and_gives_only_its_result),
        JOBS_TEST(a_further_input_stands_for_a_key_parameter_and_else_the_first_does),
        JOBS_TEST(a_lone_operation_counts_its_inputs),
        JOBS_TEST(a_lone_operation_acts_on_a_label_too),
        JOBS_TEST(the_way_back_goes_on_in_a_later_job),
        JOBS_TEST(a_later_part_of_a_pipeline_keeps_the_kinds_but_a_new_pipeline_does_not),
        JOBS_TEST(a_later_jobs_error_names_the_file_that_the_value_came_from),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
