/* Plan: keys, grids, geometry, the nodes that a map becomes, lazy runs and patches. */
#include <stdio.h>

#include "tests/worker/chains.h"
#include "worker/plan/lower.h"

/* ---- Keys ---- */

static struct local_job *run_on_three_kinds(const char *step) {
    char pipeline[200];
    snprintf(pipeline, sizeof pipeline, "{labels: [label], plain: [note], steps: [%s]}", step);
    corelane_view view = ramp(SHAPE(1, 1, 2));
    return RUN(pipeline, {{"image", view}, {"label", view}, {"note", view}});
}

/* Each of the steps changes the second element. */
static void assert_changes(const char *step, bool image, bool label, bool note) {
    const struct output *outputs = run_on_three_kinds(step)->manifest.outputs;
    assert_int_equal(value_at(&outputs[0].view, 1) != 1, image);
    assert_int_equal(value_at(&outputs[1].view, 1) != 1, label);
    assert_int_equal(value_at(&outputs[2].view, 1) != 1, note);
}

static void a_step_takes_the_kinds_that_it_is_for_unless_keys_names_others(void **state) {
    (void)state;
    assert_changes("flip", true, true, false);
    assert_changes("{clamp: {max: 0}}", true, false, false);
    assert_changes("{map_label_value: {orig_labels: 1, target_labels: 2}}", false, true, false);
    assert_changes("{clamp: {max: 0, keys: [label, note]}}", false, true, true);
    assert_changes("{flip: {keys: [label, gone], allow_missing_keys: true}}", false, true, false);
}

static void keys_that_cannot_be_meant_are_refused(void **state) {
    (void)state;
    corelane_error err;
    struct local_end image = {"image", ramp(SHAPE(1, 2, 2))}, mark = {"mark", ramp(SHAPE(1, 2))};
    assert_fails(TRY_RUN("steps: [{flip: {keys: imag}}]", {image}), CORELANE_INVALID, "'imag'");
    assert_fails(TRY_RUN("{points: {mark: image}, steps: [{flip: {keys: mark}}]}", {image, mark}),
                 CORELANE_INVALID, "'mark' follows 'image'");
    assert_fails(TRY_RUN("steps: [flip]", {{"image", ramp(SHAPE(4))}}), CORELANE_INVALID,
                 "no key has spatial axes");
}

static void a_key_parameter_means_that_key_as_it_was_before_the_step(void **state) {
    (void)state;
    struct local_job *job =
        RUN("steps: [{crop_foreground: a}]",
            {{"a", floats(SHAPE(1, 1, 4), (float[]){0, 0, 5, 0})}, {"b", ramp(SHAPE(1, 1, 4))}});
    assert_values(output_of(job, "b"), 2);
}

/* ---- Grids ---- */

static void a_label_takes_its_images_grid_if_they_differ_only_by_rounding(void **state) {
    (void)state;
    corelane_error err;
    corelane_view image = with_spacing(ramp(SHAPE(1, 4, 4, 4)), 2), label = image;
    const char *pipeline = "{labels: [label], steps: [{flip: 1}]}";
    label.affine[0][3] = 0.01;
    assert_near(
        output_of(RUN(pipeline, {{"image", image}, {"label", label}}), "label").affine[0][3], 0, 0);
    label.affine[0][3] = 1;
    assert_fails(TRY_RUN(pipeline, {{"image", image}, {"label", label}}), CORELANE_INVALID,
                 "image and label are on different grids: their affines are up to 0.5 voxels");
}

static void images_may_differ_in_grid_unless_the_step_cuts_one_box_from_all(void **state) {
    (void)state;
    corelane_error err;
    struct local_end a = {"a", ramp(SHAPE(1, 1, 2))}, b = {"b", ramp(SHAPE(1, 1, 3))};
    assert_values(output_of(RUN("steps: [flip]", {a, b}), "b"), 2, 1, 0);
    assert_fails(TRY_RUN("steps: [{crop_foreground: a}]", {a, b}), CORELANE_INVALID,
                 "their shapes are (1, 1, 2) and (1, 1, 3)");
}

/* ---- Geometry ---- */

static double position(const double matrix[][4], int row, const int64_t *index) {
    double sum = matrix[row][3];
    for (int j = 0; j < 3; j++)
        sum += matrix[row][j] * (double)index[j];
    return sum;
}

/* Each channel of the input holds its own index along one axis, and blending keeps a ramp a ramp.
 * So each element of the output says where it came from. */
static void the_way_back_and_the_affine_lead_to_where_each_element_came_from(void **state) {
    (void)state;
    corelane_view indices = with_spacing(zeros(CORELANE_FLOAT32, SHAPE(3, 20, 22, 24)), 2);
    const int64_t count = corelane_view_count(&indices) / 3, units[] = {528, 24, 1};
    for (int64_t i = 0; i < 3 * count; i++)
        ((float *)indices.data)[i] = (float)(i / units[i / count] % indices.shape[i / count + 1]);
    for (int is_lazy = 0; is_lazy < 2; is_lazy++) {
        struct chain chain = {0};
        chain_add(&chain,
                  "{lazy: %s, steps: [{flip: 2}, {spacing: [2.5, 1.5, 2]}, {rotate90: 1}, "
                  "{affine: {rotate_params: [0.2, 0.1, -0.3]}}, {resize: {spatial_size: "
                  "[30, 20, 20], mode: linear}}, {center_spatial_crop: [3, 4, 5]}, test.look]}",
                  is_lazy ? "true" : "false");
        corelane_view out = output_of(RUN(chain.text, {{"image", indices}}), "image");
        assert_shape(&sight.original, SHAPE(3, 20, 22, 24));
        for (int64_t i = 0; i < corelane_view_count(&out); i++) {
            const int64_t index[] = {i / 20 % 3, i / 5 % 4, i % 5};
            assert_near(position(sight.facts.to_original, (int)(i / 60), index), value_at(&out, i),
                        1e-3);
            assert_near(position(out.affine, (int)(i / 60), index), 2 * value_at(&out, i), 2e-3);
        }
    }
}

static void the_valid_box_leaves_out_padding_and_what_a_crop_dropped(void **state) {
    (void)state;
    RUN("steps: [{spatial_crop: {roi_start: [2], roi_end: [5]}}, {spatial_pad: {spatial_size: [8], "
        "method: end}}, flip, test.look]",
        {{"image", ramp(SHAPE(1, 10))}});
    assert_int_equal(sight.facts.valid.begin[1], 5);
    assert_int_equal(sight.facts.valid.end[1], 8);
    assert_near(sight.facts.to_original[0][0], -1, 0);
    assert_near(sight.facts.to_original[0][3], 9, 0);
}

static void a_step_that_changes_the_grid_without_a_map_is_named_as_losing_the_way(void **state) {
    (void)state;
    struct local_end a = {"a", ramp(SHAPE(1, 2, 2))};
    RUN("steps: [{gaussian_smooth: 1}, normalize_intensity, test.look]", {a});
    assert_string_equal(sight.lost_at, "");
    RUN("steps: [{bmm: {inputs: [a, a], output: a}}, flip, test.look]", {a});
    assert_string_equal(sight.lost_at, "bmm");
}

static void each_edge_rule_keeps_the_box_that_it_applies_to(void **state) {
    (void)state;
    assert_values(
        output_of(RUN("steps: [{center_spatial_crop: [2]}, {spatial_pad: {spatial_size: "
                      "[4], mode: edge}}, {spatial_pad: {spatial_size: [8], mode: wrap}}]",
                      {{"image", ramp(SHAPE(1, 6))}}),
                  "image"),
        3, 3, 2, 2, 3, 3, 2, 2);
}

/* ---- Lowering ---- */

/* The node that a map of a (1, 8, 8) file gives, if its spatial part is this matrix. */
static enum node_kind lowered(corelane_filter filter, double xx, double xy, double offset) {
    corelane_error err;
    corelane_view view = ramp(SHAPE(1, 8, 8));
    corelane_map map;
    corelane_map_init(&map, sizeof map,
                      &(corelane_step){.inputs = (const corelane_view *[]){&view, NULL}});
    map.filter = filter;
    map.matrix[1][1] = xx;
    map.matrix[1][2] = xy;
    map.offset[1] = offset;
    struct graph graph = {msgpack_zone_new(ZONE_CHUNK_BYTES)};
    struct node *node = graph_add(&graph, NODE_FILE, &view, NULL, NULL, 0, 0);
    assert_ok(lower_map(&graph, &map, NULL, &node, &err));
    enum node_kind kind = node->kind;
    msgpack_zone_free(graph.zone);
    return kind;
}

static void a_map_becomes_the_cheapest_node_that_computes_it(void **state) {
    (void)state;
    assert_int_equal(lowered(CORELANE_FILTER_NONE, 1, 0, 0), NODE_FILE);
    assert_int_equal(lowered(CORELANE_FILTER_LINEAR, 1, 0, 0), NODE_FILE);
    assert_int_equal(lowered(CORELANE_FILTER_NONE, -1, 0, 7), NODE_STRIDES);
    assert_int_equal(lowered(CORELANE_FILTER_NONE, 1, 0, 1), NODE_PAD);
    assert_int_equal(lowered(CORELANE_FILTER_LINEAR, 0.5, 0, 0.25), NODE_RESAMPLE);
    assert_int_equal(lowered(CORELANE_FILTER_LINEAR, 1, 0.1, 0), NODE_WARP);
}

static void maps_and_stages_share_a_pass_and_a_survey_or_a_whole_step_ends_it(void **state) {
    (void)state;
    struct local_end a = {"a", ramp(SHAPE(1, 8, 8))};
    assert_string_equal(
        PASSES("steps: [flip, sigmoid, {zoom: 2}, {spatial_pad: 20}, sigmoid]", {a}),
        "deliver 1 2 3 4 5");
    assert_string_equal(PASSES("steps: [{cast: int16}, normalize_intensity, flip]", {a}),
                        "survey 1 2, deliver 1 2 3");
    assert_string_equal(PASSES("steps: [sigmoid, {bmm: {inputs: [a, a], output: a}}, flip]", {a}),
                        "keep 1, whole 2, deliver 3");
}

/* ---- Lazy ---- */

#define SHIFT(by) "{affine: {translate_params: [" #by ", 0], padding_mode: zeros}}"

static corelane_view spike_after(const char *pipeline) {
    corelane_view spike = floats(SHAPE(1, 5, 1), (float[]){0, 0, 4, 0, 0});
    return output_of(RUN(pipeline, {{"image", spike}}), "image");
}

static void boxes_take_one_pass_and_may_be_cut_between_their_columns(void **state) {
    (void)state;
    struct local_job job = {
        "{boxes: {box: image}, steps: [{flip: 0}, {center_spatial_crop: [4, 4]}]}",
        {{"image", ramp(SHAPE(1, 10, 6))}, {"box", floats(SHAPE(1, 4), (float[]){1, 0, 5, 2})}}};
    assert_string_equal(passes_of(job), "deliver 1 2, deliver 1 2");
    for (job.parts = 1; job.parts <= 4; job.parts++)
        assert_values(output_of(run_job(job), "box"), 5 - 3, 0 - 1, 9 - 3, 2 - 1);
}

static void resamplings_merge_only_under_lazy_and_only_as_neighbours(void **state) {
    (void)state;
    assert_values(spike_after("steps: [" SHIFT(0.5) ", " SHIFT(0.5) "]"), 1, 2, 1, 0, 0);
    assert_values(spike_after("{lazy: true, steps: [" SHIFT(0.5) ", " SHIFT(0.5) "]}"), 0, 4, 0, 0,
                  0);
    assert_values(spike_after("{lazy: true, steps: [" SHIFT(0.5) ", flip, " SHIFT(0.5) "]}"), 0, 0,
                  4, 0, 0);
    assert_values(
        spike_after("{lazy: true, steps: [" SHIFT(0.5) ", {clamp: {min: 0}}, " SHIFT(0.5) "]}"), 1,
        2, 1, 0, 0);
}

static void a_cache_ends_before_the_lazy_run_that_holds_the_first_random_step(void **state) {
    (void)state;
#define STEPS "steps: [sigmoid, {zoom: 2}, rand_affine, sigmoid]"
    assert_int_equal(RUN(STEPS, .mode = TASK_CHECK)->manifest.cacheable_steps, 2);
    assert_int_equal(RUN("lazy: true\n" STEPS, .mode = TASK_CHECK)->manifest.cacheable_steps, 1);
}

/* ---- Patches and attachments ---- */

static corelane_view spot(void) {
    corelane_view label = zeros(CORELANE_UINT8, SHAPE(1, 9, 9));
    ((uint8_t *)label.data)[2 * 9 + 5] = 1;
    return label;
}

#define AROUND_SPOT "{rand_crop_by_pos_neg_label: {spatial_size: 3, neg: 0, num_samples: 3}}"

static void patches_of_patches_are_numbered_in_one_row_and_each_has_its_own_draws(void **state) {
    (void)state;
    struct local_job *job = RUN("{labels: [label], steps: [" AROUND_SPOT ", " AROUND_SPOT
                                ", {rand_shift_intensity: {offsets: 0.4, prob: 1}}]}",
                                {{"image", ramp(SHAPE(1, 9, 9))}, {"label", spot()}});
    assert_int_equal(job->manifest.output_count, 2 * 9);
    for (int32_t patch = 0; patch < 9; patch++) {
        double middle = value_at(local_job_output(job, "image", patch), 4);
        assert_near(middle, 2 * 9 + 5, 0.4);
        assert_values(*local_job_output(job, "label", patch), 0, 0, 0, 0, 1, 0, 0, 0, 0);
        for (int32_t other = 0; other < patch; other++)
            require(middle != value_at(local_job_output(job, "image", other), 4));
    }
}

static void a_job_that_ends_before_a_crop_by_label_indexes_the_label_for_it(void **state) {
    (void)state;
    struct local_job job = {"{labels: [label], steps: [{flip: 0}, " AROUND_SPOT "]}",
                            {{"image", ramp(SHAPE(1, 9, 9))}, {"label", spot()}},
                            .end_step = 1};
    const struct output *kept = run_job(job)->manifest.outputs;
    job = (struct local_job){
        job.pipeline, {{"image", kept[0].view}, {"label", kept[1].view}}, .first_step = 1};
    corelane_view patch = *local_job_output(run_job(job), "image", 2);
    assert_near(value_at(&patch, 4), 2 * 9 + 5, 0);
    int64_t without = seen.surveyed_tiles;
    for (int i = 0; i < 2; i++)
        job.inputs[i].provenance = kept[i].provenance;
    assert_same_values(*local_job_output(run_job(job), "image", 2), patch);
    assert_int_equal(seen.surveyed_tiles, without - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOBS_TEST(a_step_takes_the_kinds_that_it_is_for_unless_keys_names_others),
        JOBS_TEST(keys_that_cannot_be_meant_are_refused),
        JOBS_TEST(a_key_parameter_means_that_key_as_it_was_before_the_step),
        JOBS_TEST(a_label_takes_its_images_grid_if_they_differ_only_by_rounding),
        JOBS_TEST(images_may_differ_in_grid_unless_the_step_cuts_one_box_from_all),
        JOBS_TEST(the_way_back_and_the_affine_lead_to_where_each_element_came_from),
        JOBS_TEST(the_valid_box_leaves_out_padding_and_what_a_crop_dropped),
        JOBS_TEST(a_step_that_changes_the_grid_without_a_map_is_named_as_losing_the_way),
        JOBS_TEST(each_edge_rule_keeps_the_box_that_it_applies_to),
        JOBS_TEST(a_map_becomes_the_cheapest_node_that_computes_it),
        JOBS_TEST(maps_and_stages_share_a_pass_and_a_survey_or_a_whole_step_ends_it),
        JOBS_TEST(boxes_take_one_pass_and_may_be_cut_between_their_columns),
        JOBS_TEST(resamplings_merge_only_under_lazy_and_only_as_neighbours),
        JOBS_TEST(a_cache_ends_before_the_lazy_run_that_holds_the_first_random_step),
        JOBS_TEST(patches_of_patches_are_numbered_in_one_row_and_each_has_its_own_draws),
        JOBS_TEST(a_job_that_ends_before_a_crop_by_label_indexes_the_label_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
