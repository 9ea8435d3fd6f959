/* Pipelines as one job: keys, patches, and that putting work off changes no byte. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/client/rig.h"

static const double GRID[16] = {-1, 0, 0, 5, 0, 0, 2, 6, 0, 1.5, 0, 7, 0, 0, 0, 1};

static corelane_job *run(corelane_pool *pool, const char *yaml, const corelane_named *sample,
                         size_t count, const corelane_job_options *options) {
    corelane_error err;
    corelane_pipeline *pipeline;
    corelane_job *job;
    assert_ok(corelane_pipeline_parse(yaml, NULL, &pipeline, &err));
    assert_ok(corelane_submit_pipeline(pool, pipeline, sample, count, options, &job, &err));
    corelane_pipeline_release(pipeline);
    corelane_job_wait(job, PATIENCE_MS, NULL);
    return job;
}

static corelane_tensor *output_of(corelane_job *job, const char *key) {
    corelane_error err;
    corelane_tensor *tensor;
    assert_ok(corelane_job_wait(job, 0, &err));
    assert_ok(corelane_job_output(job, key, &tensor, &err));
    return tensor;
}

static corelane_tensor *file_at(const char *path) {
    corelane_error err;
    corelane_tensor *file;
    assert_ok(corelane_tensor_file(&path, 1, NO_PARAMS, &file, &err));
    return file;
}

static void release_all(corelane_named *sample, size_t count) {
    for (size_t i = 0; i < count; i++)
        corelane_tensor_release(sample[i].tensor);
}

/* An image, and a label that is 1 where the image's first channel is above 0. */
static void make_sample(corelane_pool *pool, uint64_t seed, corelane_named sample[2]) {
    corelane_error err;
    int64_t x = 12 + random_below(&seed, 30), y = 12 + random_below(&seed, 30);
    sample[0] = (corelane_named){"image", random_tensor(pool, seed, SHAPE(2, x, y, 21))};
    sample[1].key = "label";
    assert_ok(
        corelane_tensor_create(pool, CORELANE_UINT8, SHAPE(1, x, y, 21), &sample[1].tensor, &err));
    const float *values = corelane_tensor_data(sample[0].tensor);
    for (int64_t i = 0; i < x * y * 21; i++)
        ((uint8_t *)corelane_tensor_data(sample[1].tensor))[i] = values[i] > 0;
    for (size_t i = 0; i < 2; i++)
        assert_ok(corelane_tensor_set_affine(sample[i].tensor, GRID, &err));
}

static const char *const STEPS[] = {
    "flip: {spatial_axis: [0, 2]}",
    "rotate90: {spatial_axes: [1, 2]}",
    "orientation: RAS",
    "center_spatial_crop: [11, 14, 9]",
    "spatial_crop: {roi_start: [1, 0, 2], roi_end: [99, 99, 99]}",
    "spatial_pad: {spatial_size: [20, 25, 23], mode: edge}",
    "zoom: {zoom: 1.25, mode: nearest, keep_size: false}",
    "crop_foreground: {source_key: label, margin: 1}",
    "scale_intensity_range: {a_min: -1, a_max: 2, b_min: 0, b_max: 300, clip: true}",
    "normalize_intensity: {subtrahend: [1, 2], divisor: [3, 4], channel_wise: true}",
    "scale_intensity_range_percentiles: {lower: 5, upper: 95, b_min: -9, b_max: 9}",
    "clamp: {min: -7, max: 200}",
    "cast: int16",
    "cast: float64",
    "add: {inputs: [image, label], output: image}",
    "multiply: {inputs: [image, image], output: image}",
    "map_label_value: {orig_labels: [1, 2], target_labels: [2, 1]}",
};

/* Runs each step as a job of its own, which leaves nothing to fuse or put off. */
static void run_one_by_one(corelane_pool *pool, const int *picks, int count,
                           corelane_named *sample) {
    for (int i = 0; i < count; i++) {
        char yaml[128];
        snprintf(yaml, sizeof yaml, "- %s", STEPS[picks[i]]);
        corelane_job *job = run(pool, yaml, sample, 2, NULL);
        release_all(sample, 2);
        for (size_t k = 0; k < 2; k++)
            sample[k].tensor = output_of(job, sample[k].key);
        corelane_job_release(job);
    }
}

static void a_chain_gives_the_bytes_of_its_steps_run_one_by_one(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    const char *paths[][2] = {{temp_path("i.nii"), temp_path("l.nii")},
                              {temp_path("i.nii.gz"), temp_path("l.nii.gz")}};
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t draws = seed;
        int picks[12], count = 1 + (int)random_below(&draws, 12);
        char yaml[2048] = "";
        for (int i = 0; i < count; i++) {
            picks[i] = (int)random_below(&draws, sizeof STEPS / sizeof *STEPS);
            snprintf(yaml + strlen(yaml), 128, "- %s\n", STEPS[picks[i]]);
        }
        corelane_named sample[2], inputs[2];
        make_sample(pool, seed, sample);
        for (size_t k = 0; k < 2; k++) {
            const char *path = seed % 3 ? paths[seed % 3 - 1][k] : NULL;
            if (path)
                assert_ok(corelane_tensor_save(pool, sample[k].tensor, path, &err));
            inputs[k] = (corelane_named){
                sample[k].key, path ? file_at(path) : corelane_tensor_retain(sample[k].tensor)};
        }
        corelane_job *job = run(pool, yaml, inputs, 2, NULL);
        run_one_by_one(pool, picks, count, sample);
        for (size_t k = 0; k < 2; k++) {
            corelane_tensor *fused = output_of(job, sample[k].key);
            if (!is_same_tensor(fused, sample[k].tensor))
                fail_test("seed %d: %s differs after\n%s", (int)seed, sample[k].key, yaml);
            corelane_tensor_release(fused);
        }
        release_all(sample, 2);
        release_all(inputs, 2);
        corelane_job_release(job);
    }
    corelane_pool_close(pool);
}

static void steps_choose_their_keys_by_kind(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    float pair[] = {1, 3}, number = 5;
    corelane_tensor *row, *scalar;
    assert_ok(corelane_tensor_wrap(&(corelane_view){pair, CORELANE_FLOAT32, 2, {1, 2}, {8, 4}},
                                   &row, &err));
    assert_ok(corelane_tensor_wrap(&(corelane_view){&number, CORELANE_FLOAT32}, &scalar, &err));
    corelane_named sample[] = {{"image", row}, {"truth", row}, {"other", row}, {"age", scalar}};
    corelane_job *job = run(pool,
                            "labels: [truth]\nsteps:\n- flip\n- clamp: {max: 2}\n"
                            "- clamp: {min: 1.5, keys: [other, gone], allow_missing_keys: true}\n"
                            "- add: {inputs: [truth, age], output: sum}",
                            sample, 4, NULL);
    const char *keys[] = {"image", "truth", "other", "age", "sum"};
    const float expected[][2] = {{2, 1}, {3, 1}, {2, 1.5F}, {5}, {8, 6}};
    assert_int_equal(corelane_job_output_count(job), 5);
    for (size_t i = 0; i < 5; i++) {
        const char *key;
        corelane_tensor *tensor;
        assert_ok(corelane_job_output_at(job, i, &key, NULL, &tensor, &err));
        assert_string_equal(key, keys[i]);
        assert_memory_equal(corelane_tensor_data(tensor), expected[i], i == 3 ? 4 : 8);
        corelane_tensor_release(tensor);
    }
    corelane_job_release(job);
    expect_failure(run(pool, "- flip: {keys: [imgae]}", sample, 4, NULL), CORELANE_INVALID,
                   "step 1 (flip): the sample has no key 'imgae'");
    expect_failure(run(pool, "- flip", sample + 3, 1, NULL), CORELANE_INVALID,
                   "no key has spatial");
    corelane_tensor_release(row);
    corelane_tensor_release(scalar);
    corelane_pool_close(pool);
}

static void an_image_and_a_label_on_different_grids_are_both_named(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    corelane_named sample[2];
    make_sample(pool, 1, sample);
    const char *image = temp_path("scan.nii"), *label = temp_path("moved.nii");
    corelane_named files[] = {{"image", file_at(image)}, {"label", file_at(label)}};
    assert_ok(corelane_tensor_save(pool, sample[0].tensor, image, &err));
    char both[1024];
    snprintf(both, sizeof both, "image (%s) and label (%s) are on different grids", image, label);
    const double shifts[] = {1e-3, 1};
    const char *pipelines[] = {"- spacing: 1.5", "- sigmoid"};
    for (size_t i = 0; i < 4; i++) {
        double affine[16];
        memcpy(affine, GRID, sizeof affine);
        affine[3] += shifts[i / 2];
        assert_ok(corelane_tensor_set_affine(sample[1].tensor, affine, &err));
        assert_ok(corelane_tensor_save(pool, sample[1].tensor, label, &err));
        corelane_job *job = run(pool, pipelines[i % 2], files, 2, NULL);
        if (i < 2)
            corelane_tensor_release(take_result(job));
        else
            expect_failure(job, CORELANE_INVALID, both);
    }
    corelane_tensor_release(take_result(run(pool, "- resample_to_match: image", files, 2, NULL)));
    release_all(sample, 2);
    release_all(files, 2);
    corelane_pool_close(pool);
}

static void patches_share_draws_between_keys_and_go_to_rows_or_files(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    corelane_named sample[2], places[] = {{"image"}, {"label", file_at(temp_path("cut.nii.gz"))}};
    make_sample(pool, 2, sample);
    assert_ok(corelane_tensor_create(pool, CORELANE_FLOAT32, SHAPE(6, 2, 8, 8, 8),
                                     &places[0].tensor, &err));
    const char *yaml = "- rand_crop_by_pos_neg_label: {spatial_size: 8, num_samples: 6}\n"
                       "- rand_flip: {prob: 0.5}\n- rand_rotate90: {prob: 0.5}";
    corelane_job *job = run(pool, yaml, sample, 2,
                            JOB_OPTIONS(.seed = 7, .destinations = places, .destination_count = 2));
    assert_int_equal(corelane_job_output_count(job), 12);
    const float *rows = corelane_tensor_data(places[0].tensor);
    for (int64_t patch = 0; patch < 6; patch++) {
        char name[32];
        corelane_tensor *label;
        snprintf(name, sizeof name, "cut_%d.nii.gz", (int)patch);
        assert_ok(corelane_tensor_load(pool, temp_path(name), &label, &err));
        for (int i = 0; i < 512; i++)
            require(((uint8_t *)corelane_tensor_data(label))[i] == (rows[patch * 1024 + i] > 0));
        require(patch == 0 || rows[patch * 1024] != rows[0]);
        corelane_tensor_release(label);
    }
    corelane_job_release(job);
    release_all(sample, 2);
    release_all(places, 2);
    corelane_pool_close(pool);
}

static void one_of_runs_one_step_and_the_same_one_for_every_key(void **state) {
    (void)state;
    corelane_pool *pool = open_pool();
    corelane_named sample[2];
    make_sample(pool, 3, sample);
    const char *yaml = "- one_of: {steps: [center_spatial_crop: 2, [flip: 0, center_spatial_crop: "
                       "3], center_spatial_crop: 4], weights: [1, 1, 0]}";
    int counts[5] = {0};
    for (uint64_t seed = 0; seed < 24; seed++) {
        corelane_job *job = run(pool, yaml, sample, 2, JOB_OPTIONS(.seed = seed));
        corelane_tensor *image = output_of(job, "image"), *label = output_of(job, "label");
        const corelane_view *values = corelane_tensor_view(image);
        assert_in_range(values->shape[1], 2, 3);
        counts[values->shape[1]]++;
        const uint8_t *marks = corelane_tensor_data(label);
        for (int64_t i = 0; i < corelane_view_count(values) / 2; i++)
            require(marks[i] == (((const float *)values->data)[i] > 0));
        corelane_tensor_release(image);
        corelane_tensor_release(label);
        corelane_job_release(job);
    }
    require(counts[2] > 0 && counts[3] > 0);
    release_all(sample, 2);
    corelane_pool_close(pool);
}

static void a_way_back_outlives_its_image_and_restores_the_first_grid(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    corelane_named sample[2], later[] = {{"pred"}, {"seen"}};
    make_sample(pool, 4, sample);
    assert_int_equal(corelane_tensor_way_back(sample[0].tensor, &later[1].tensor, &err),
                     CORELANE_EMPTY);
    const char *yaml =
        "[orientation: RAS, random_order: [flip: 0, rotate90, border_pad: [1, 2, 3]]]";
    corelane_job *job = run(pool, yaml, sample, 2, NULL);
    corelane_tensor *image = output_of(job, "image");
    later[0].tensor = output_of(job, "label");
    /* A dry run writes nothing, so its destination keeps its record. */
    corelane_job_options dry = {sizeof dry, .destinations = &(corelane_named){"image", image},
                                .destination_count = 1, .dry_run = true};
    corelane_job_release(run(pool, yaml, sample, 2, &dry));
    assert_ok(corelane_tensor_way_back(image, &later[1].tensor, &err));
    corelane_tensor_release(image);
    corelane_job_release(job);

    job = run(pool, "{plain: [seen], steps: [invert: seen]}", later, 2, NULL);
    corelane_tensor *back = output_of(job, "pred");
    assert_same_tensor(back, sample[1].tensor);
    for (int i = 0; i < 16; i++)
        require(corelane_tensor_view(back)->affine[i / 4][i % 4] == GRID[i]);
    corelane_tensor_release(back);
    corelane_job_release(job);
    release_all(later, 2);
    release_all(sample, 2);
    corelane_pool_close(pool);
}

static void a_dry_run_gives_shapes_and_memory_and_writes_nothing(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.memory_bytes = 4 * MIB);
    corelane_named sample = {"image", random_tensor(pool, 1, SHAPE(1, 10, 10, 10))};
    corelane_named place = {NULL, file_at(temp_path("dry.npy"))};
    for (size_t count = 0; count < 2; count++) {
        corelane_job *job =
            run(pool, "- zoom: {zoom: 100, keep_size: false}", &sample, 1,
                JOB_OPTIONS(.dry_run = true, .destinations = &place, .destination_count = count));
        corelane_job_stats stats = stats_of(job);
        require(count ? stats.output_bytes == 0 && stats.scratch_bytes <= 4 * MIB
                      : stats.output_bytes == 4000000000);
        corelane_tensor *planned = take_result(job);
        assert_int_equal(corelane_tensor_view(planned)->shape[3], 1000);
        assert_null(corelane_tensor_data(planned));
        corelane_tensor_release(planned);
    }
    require(access(temp_path("dry.npy"), F_OK) != 0);
    release_all(&sample, 1);
    release_all(&place, 1);
    corelane_pool_close(pool);
}

static void only_a_dry_run_has_a_plan_and_it_lists_the_steps_of_each_pass(void **state) {
    (void)state;
    corelane_pool *pool = open_pool();
    corelane_named sample = {"image", random_tensor(pool, 1, SHAPE(1, 10, 20, 30))};
    const char *steps = "[flip: 0, center_spatial_crop: 16, sigmoid]";
    corelane_job *real = run(pool, steps, &sample, 1, NULL);
    corelane_job *dry = run(pool, steps, &sample, 1, JOB_OPTIONS(.dry_run = true));
    assert_null(corelane_job_plan(real));
    assert_null(corelane_job_plan(NULL));
    json_t *plan = json_loads(corelane_job_plan(dry), 0, NULL);
    assert_int_equal(json_array_size(json_object_get(plan, "passes")), 1);
    assert_int_equal(json_at(plan, "passes.0.steps.0.step"), 1);
    assert_int_equal(json_at(plan, "passes.0.steps.2.step"), 3);
    assert_int_equal(json_at(plan, "passes.0.shape.2"), 16);
    assert_int_equal(json_at(plan, "block_bytes"), sizeof(float[10][16][16]));
    json_decref(plan);
    corelane_job_release(dry);
    corelane_job_release(real);
    release_all(&sample, 1);
    corelane_pool_close(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_gives_the_bytes_of_its_steps_run_one_by_one),
        cmocka_unit_test(steps_choose_their_keys_by_kind),
        cmocka_unit_test(an_image_and_a_label_on_different_grids_are_both_named),
        cmocka_unit_test(patches_share_draws_between_keys_and_go_to_rows_or_files),
        cmocka_unit_test(one_of_runs_one_step_and_the_same_one_for_every_key),
        cmocka_unit_test(a_way_back_outlives_its_image_and_restores_the_first_grid),
        cmocka_unit_test(a_dry_run_gives_shapes_and_memory_and_writes_nothing),
        cmocka_unit_test(only_a_dry_run_has_a_plan_and_it_lists_the_steps_of_each_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
