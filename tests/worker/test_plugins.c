/* Plug-ins: the examples, and plugin.c. */
#include <dlfcn.h>
#include <math.h>

#include "corelane.h"
#include "tests/worker/jobs.h"
#include "worker/plugins.h"

static const char *const PLUGINS[] = {PLUGIN_PATHS};
static int64_t *staged;

#define IMAGE(view)                                                                                \
    {                                                                                              \
        { "image", view }                                                                          \
    }

static corelane_view image_after(const char *pipeline, corelane_view image) {
    return output_of(RUN(pipeline, IMAGE(image)), "image");
}

static void the_example_stage_shares_one_pass_with_its_neighbours(void **state) {
    (void)state;
    const char *pipeline = "steps: [{flip: 0}, {example.gamma: 2}, {clamp: {max: 10}}]";
    corelane_view image = floats(SHAPE(1, 3), (float[]){-3, 2, 4});
    assert_values(image_after(pipeline, image), 10, 4, -9);
    assert_string_equal(PASSES(pipeline, IMAGE(image)), "deliver 1 2 3");
}

static void the_example_stencil_gives_the_same_in_any_tiles(void **state) {
    (void)state;
    uint64_t seed = 1;
    corelane_view image = random_view(&seed, CORELANE_INT16, SHAPE(2, 9, 11));
    corelane_view expected = zeros(CORELANE_FLOAT32, SHAPE(2, 9, 11));
    for (int64_t i = 0; i < 198; i++) {
        float *largest = element_at(&expected, i);
        for (int64_t j = i / 99 * 99; j < (i / 99 + 1) * 99; j++)
            if (llabs(i / 11 - j / 11) <= 2 && llabs(i % 11 - j % 11) <= 2)
                *largest = fmaxf(*largest, (float)value_at(&image, j));
    }
    for (size_t tile_bytes = 64; tile_bytes <= 4096; tile_bytes *= 4)
        assert_same_values(output_of(RUN("steps: [{example.local_max: 2}]",
                                         IMAGE(scrambled(&seed, &image)), .tile_bytes = tile_bytes),
                                     "image"),
                           expected);
}

static void a_stage_is_called_only_for_what_a_later_crop_keeps(void **state) {
    (void)state;
    *staged = 0;
    assert_values(
        image_after("steps: [test.next, {center_spatial_crop: [2, 2]}]", ramp(SHAPE(1, 100, 100))),
        4950, 4951, 5050, 5051);
    assert_int_equal(*staged, 4);
}

static void a_stencil_asks_only_for_its_halo(void **state) {
    (void)state;
    *staged = 0;
    assert_values(
        image_after("steps: [test.next, example.local_max, {center_spatial_crop: [2, 2]}]",
                    ramp(SHAPE(1, 100, 100))),
        5051, 5052, 5151, 5152);
    assert_int_equal(*staged, 4 * 4);
}

static void a_stencil_that_sets_its_channels_gets_all_of_the_inputs(void **state) {
    (void)state;
    assert_values(output_of(RUN("steps: [test.next, test.channel_sum]", IMAGE(ramp(SHAPE(3, 4))),
                                .tile_bytes = 16),
                            "image"),
                  15, 18, 21, 24);
}

static void a_map_moves_the_label_the_affine_and_the_points(void **state) {
    (void)state;
    corelane_view image = with_spacing(ramp(SHAPE(1, 1, 5)), 3);
    struct local_job *job =
        RUN("{labels: [label], points: {mark: image}, steps: [test.every_other]}",
            {{"image", image}, {"label", image}, {"mark", floats(SHAPE(1, 2), (float[]){0, 4})}});
    assert_values(output_of(job, "image"), 0, 2, 4);
    assert_values(output_of(job, "label"), 0, 2, 4);
    assert_values(output_of(job, "mark"), 0, 2);
    assert_near(output_of(job, "image").affine[1][1], 6, 0);
}

static void displace_by_halves(const void *context, const corelane_box *box,
                               const corelane_view *out, void *scratch) {
    (void)context, (void)scratch;
    for (int64_t j = box->begin[1]; j < box->end[1]; j++)
        ((float *)out->data)[j - box->begin[1]] = (float)j / 2;
}

static corelane_status plan_bend(corelane_step *step, corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    map.filter = CORELANE_FILTER_LINEAR;
    map.shape[1] = 5;
    map.matrix[1][1] = 2;
    map.displace = displace_by_halves;
    map.max_displacements[1] = 1.25;
    return corelane_step_map(step, &map, err);
}

static void a_bent_map_adds_its_displacements_up_to_their_limit(void **state) {
    (void)state;
    static const corelane_operation bend = {sizeof bend, "test.bend", NULL, CORELANE_OP_SPATIAL,
                                            .plan = plan_bend};
    local_job_add_operation(&bend);
    assert_values(
        output_of(RUN("steps: [test.next, test.bend]", IMAGE(ramp(SHAPE(1, 20))), .tile_bytes = 16),
                  "image"),
        1, 4, 7, 9.5, 11.5);
}

static void points_follow_a_map_of_operands_and_never_a_grid_that_is_swapped(void **state) {
    (void)state;
    corelane_error err;
    struct local_job job = {"{points: {mark: image}, steps: [{test.reversed: {output: image}}]}",
                            {{"image", with_spacing(ramp(SHAPE(1, 1, 5)), 1)},
                             {"other", with_spacing(ramp(SHAPE(1, 1, 5)), 3)},
                             {"mark", floats(SHAPE(1, 2), (float[]){0, 1})}}};
    assert_values(output_of(run_job(job), "mark"), 0, 3);
    job.pipeline =
        "{points: {mark: image}, steps: [{add: {inputs: [other, other], output: image}}]}";
    assert_fails(try_job(job, NULL, &err), CORELANE_INVALID, "replaces that with another grid");
}

static void a_whole_step_gets_contiguous_inputs_and_shares_out_its_units(void **state) {
    (void)state;
    corelane_view image = ramp(SHAPE(2, 3));
    assert_values(image_after("steps: [{flip: 0}, test.running_sum]", image), 2, 3, 3, 5, 9, 12);
    for (uint32_t parts = 2; parts <= 3; parts++)
        assert_values(
            output_of(RUN("steps: [test.running_sum]", IMAGE(image), .parts = parts), "image"), 0,
            1, 3, 3, 7, 12);
}

static void a_survey_sees_every_block_of_each_key(void **state) {
    (void)state;
    struct local_job *job =
        RUN("steps: [test.next, test.from_peak]",
            {{"a", ramp(SHAPE(3, 300, 300))}, {"b", ramp(SHAPE(1, 1, 3))}}, .tile_bytes = 1024);
    corelane_view large = output_of(job, "a");
    assert_near(value_at(&large, 0), -269999, 0);
    assert_values(output_of(job, "b"), -2, -1, 0);
    corelane_error err;
    assert_fails(TRY_RUN("steps: [{test.from_peak: 0}]", IMAGE(ramp(SHAPE(1, 3)))), CORELANE_DATA,
                 "step 1 (test.from_peak) on image: no value is low enough");
}

static void each_patch_goes_through_the_later_steps(void **state) {
    (void)state;
    struct local_job *job =
        RUN("steps: [test.slices, test.from_peak]", IMAGE(ramp(SHAPE(2, 3, 2))));
    assert_int_equal(job->manifest.output_count, 6);
    for (int32_t patch = 0; patch < 3; patch++) {
        assert_values(*local_job_output(job, "image", patch), -7, -6, -1, 0);
        assert_values(*local_job_output(job, "slice", patch), patch);
    }
}

static corelane_status plan_first_rows(corelane_step *step, corelane_error *err) {
    if (step->patch < 0)
        return corelane_step_patches(step, 2, err);
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_crop(&map, 1, 0, 2 - step->patch);
    return corelane_step_map(step, &map, err);
}

static void patches_that_would_share_a_number_are_refused(void **state) {
    (void)state;
    static const corelane_operation first_rows = {sizeof first_rows, "test.first_rows", NULL,
                                                  CORELANE_OP_SPATIAL, .plan = plan_first_rows};
    local_job_add_operation(&first_rows);
    corelane_error err;
    assert_fails(TRY_RUN("steps: [test.first_rows, test.slices]", IMAGE(ramp(SHAPE(1, 2, 2)))),
                 CORELANE_INVALID, "the same number from each");
}

static void an_attachment_saves_the_survey_while_its_parameters_stay(void **state) {
    (void)state;
    const char *pipeline = "steps: [test.next, {test.from_peak: 3}]";
    struct manifest checked = RUN(pipeline, .mode = TASK_CHECK)->manifest;
    assert_int_equal(checked.cacheable_steps, 1);
    const struct output *kept =
        RUN(pipeline, IMAGE(ramp(SHAPE(1, 4))), .end_step = 1)->manifest.outputs;
    struct local_job later = {
        pipeline, {{"image", kept->view, .provenance = kept->provenance}}, .first_step = 1};
    assert_values(output_of(run_job(later), "image"), -1, 0, 1, 2);
    assert_int_equal(seen.surveyed_tiles, 0);

    later.pipeline = "steps: [test.next, {test.from_peak: 4}]";
    assert_values(output_of(run_job(later), "image"), -2, -1, 0, 1);
    assert_int_equal(seen.surveyed_tiles, 1);
    assert_int_not_equal(RUN(later.pipeline, .mode = TASK_CHECK)->manifest.attachment_tag,
                         checked.attachment_tag);
}

/* ---- Version 1 ---- */

static void an_old_survey_gets_the_contiguous_input_that_it_asked_for(void **state) {
    (void)state;
    /* The sums are 0 1 3, 6 10 15 and 21 28 36. */
    assert_values(image_after("steps: [test.running_sum, {spatial_crop: {roi_start: [0, 0], "
                              "roi_end: [2, 2]}}, test.old_total]",
                              ramp(SHAPE(1, 3, 3))),
                  0 + 1 + 6 + 10);
}

static void an_old_operation_with_no_operand_may_survey_a_key(void **state) {
    (void)state;
    assert_values(
        output_of(RUN("steps: [test.next, test.old_first]", IMAGE(ramp(SHAPE(1, 3)))), "first"), 1);
}

static void old_aliases_and_patches_work_on_a_computed_input(void **state) {
    (void)state;
    struct local_job *job =
        RUN("steps: [test.next, {flip: 1}, test.old_tails]", IMAGE(ramp(SHAPE(1, 2, 3))));
    assert_values(*local_job_output(job, "image", 0), 3, 2, 1, 6, 5, 4);
    assert_values(*local_job_output(job, "image", 1), 2, 1, 5, 4);
}

static void a_real_worker_provides_all_that_the_plugins_call(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool;
    corelane_pool_options options = {sizeof options, .workers = 1, .threads_per_worker = 1,
                                     .plugins = PLUGINS, .plugin_count = COUNT_OF(PLUGINS)};
    assert_ok(corelane_pool_open(&options, &pool, &err));
    corelane_pool_close(pool);
}

static int load_plugins(void **state) {
    (void)state;
    static struct catalogue catalogue;
    corelane_error err;
    assert_ok(plugins_load(PLUGINS, COUNT_OF(PLUGINS), &catalogue, &err));
    for (size_t i = 0; i < catalogue.count; i++)
        local_job_add_operation(catalogue.ops[i]);
    staged = dlsym(dlopen(PLUGINS[COUNT_OF(PLUGINS) - 1], RTLD_NOW), "test_plugin_staged");
    return !staged;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOBS_TEST(the_example_stage_shares_one_pass_with_its_neighbours),
        JOBS_TEST(the_example_stencil_gives_the_same_in_any_tiles),
        JOBS_TEST(a_stage_is_called_only_for_what_a_later_crop_keeps),
        JOBS_TEST(a_stencil_asks_only_for_its_halo),
        JOBS_TEST(a_stencil_that_sets_its_channels_gets_all_of_the_inputs),
        JOBS_TEST(a_map_moves_the_label_the_affine_and_the_points),
        JOBS_TEST(a_bent_map_adds_its_displacements_up_to_their_limit),
        JOBS_TEST(points_follow_a_map_of_operands_and_never_a_grid_that_is_swapped),
        JOBS_TEST(a_whole_step_gets_contiguous_inputs_and_shares_out_its_units),
        JOBS_TEST(a_survey_sees_every_block_of_each_key),
        JOBS_TEST(each_patch_goes_through_the_later_steps),
        JOBS_TEST(patches_that_would_share_a_number_are_refused),
        JOBS_TEST(an_attachment_saves_the_survey_while_its_parameters_stay),
        JOBS_TEST(an_old_survey_gets_the_contiguous_input_that_it_asked_for),
        JOBS_TEST(an_old_operation_with_no_operand_may_survey_a_key),
        JOBS_TEST(old_aliases_and_patches_work_on_a_computed_input),
        JOBS_TEST(a_real_worker_provides_all_that_the_plugins_call),
    };
    return cmocka_run_group_tests(tests, load_plugins, NULL);
}
