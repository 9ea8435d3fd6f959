/* Pull: what is computed, read and kept, and in how much memory. */
#include <dirent.h>
#include <unistd.h>

#include "tests/worker/chains.h"

#define MIB ((uint64_t)1 << 20)

/* ---- A costly stage that counts its work ---- */

static int64_t counted;

static void count_row(const double *constants, const void *x, const void *y, void *out,
                      int64_t count) {
    (void)constants, (void)y;
    counted += count;
    memmove(out, x, (size_t)count * sizeof(float));
}

static corelane_status plan_count(corelane_step *step, corelane_error *err) {
    const corelane_stage stage = {sizeof stage, CORELANE_FLOAT32, .row = count_row, .cost_ns = 50};
    counted = 0;
    return corelane_step_stage(step, &stage, err);
}

static int add_count(void **state) {
    (void)state;
    static const corelane_operation count = {sizeof count, "test.count", NULL,
                                             CORELANE_OP_INTENSITY, .plan = plan_count};
    local_job_add_operation(&count);
    return 0;
}

/* 4 MiB, or one channel of 128 x 128 x 64. */
enum { SCAN_ELEMENTS = 1 << 20 };

static corelane_view scan(void) {
    uint64_t seed = 1;
    return with_spacing(random_view(&seed, CORELANE_FLOAT32, SHAPE(1, 128, 128, 64)), 1);
}

static struct local_end scan_in(const char *name) {
    corelane_view view = scan();
    return (struct local_end){"image", .path = save(name, &view)};
}

/* ---- Tiles and stores ---- */

static void a_crop_of_a_warp_computes_little_more_than_its_own_box(void **state) {
    (void)state;
    RUN("steps: [test.count, {affine: {rotate_params: [0.1, 0.1, 0.1]}}, {center_spatial_crop: "
        "16}]",
        {{"image", scan()}});
    assert_in_range(counted, 16 * 16 * 16, 24 * 24 * 24);
}

static void a_large_intermediate_is_never_held_whole(void **state) {
    (void)state;
    uint64_t seed = 1;
    struct local_job *job =
        RUN("steps: [{resize: {spatial_size: [96, 96, 96], mode: linear}}, "
            "{as_discrete: {argmax: true, keys: image, dtype: uint8}}]",
            {{"image", random_view(&seed, CORELANE_FLOAT32, SHAPE(8, 9, 9, 9))}});
    assert_in_range(job->peak_scratch_bytes, 1, sizeof(float) * 8 * 96 * 96 * 96 / 4);
}

static void costly_work_that_tiles_would_repeat_is_kept(void **state) {
    (void)state;
    RUN("steps: [test.count, {gaussian_smooth: 2}]", {{"image", ramp(SHAPE(1, 48, 48, 48))}},
        .tile_bytes = 64 << 10);
    assert_in_range(counted, 48 * 48 * 48, 48 * 48 * 48 * 3 / 2);
}

#define PATCHES(size)                                                                              \
    "{labels: [label], steps: [test.count, {rand_crop_by_pos_neg_label: {num_samples: 8, "         \
    "spatial_size: " #size "}}]}"

static void patches_share_a_kept_value_only_if_they_overlap_much(void **state) {
    (void)state;
    struct local_end image = {"image", ramp(SHAPE(1, 64, 64))}, label = {"label", image.view};
    RUN(PATCHES(60), {image, label});
    assert_int_equal(counted, 64 * 64);
    RUN(PATCHES(8), {image, label});
    assert_int_equal(counted, 8 * 8 * 8);
}

static void a_surveyed_value_is_computed_once_if_it_fits_and_else_twice(void **state) {
    (void)state;
    struct local_job job = {"steps: [test.count, normalize_intensity]",
                            {{"image", scan()}},
                            {{"image", zeros(CORELANE_FLOAT32, SHAPE(1, 128, 128, 64))}}};
    run_job(job);
    assert_int_equal(counted, SCAN_ELEMENTS);
    corelane_view kept = job.destinations[0].view;
    job.destinations[0].view = zeros(CORELANE_FLOAT32, SHAPE(1, 128, 128, 64));
    job.room_bytes = 2 * MIB;
    run_job(job);
    assert_int_equal(counted, 2 * SCAN_ELEMENTS);
    assert_same_values(job.destinations[0].view, kept);
}

/* Each sum has two ways to the one before, so pulling straight through would take 2^60 calls. */
static void a_deep_graph_with_many_ways_to_one_node_is_pulled_in_good_time(void **state) {
    (void)state;
    struct chain chain = {"steps:\n"};
    for (int i = 0; i < 60; i++)
        chain_add(&chain, "  - add: {inputs: [a, a], output: a}\n");
    assert_values(output_of(RUN(chain.text, {{"a", ramp(SHAPE(3))}}), "a"), 0, 0x1p60, 0x1p61);
}

/* ---- Files ---- */

/* Runs from file to file in 2 MiB, and checks that against ample memory. Leaves `seen` as the small
 * run made it. */
static void stream(const char *pipeline, const char *from, const char *to) {
    struct local_job job = {pipeline, {scan_in(from)}};
    corelane_view expected = output_of(run_job(job), "image");
    job.destinations[0] = (struct local_end){"image", .path = temp_path(to)};
    job.room_bytes = 2 * MIB;
    run_job(job);
    struct seen then = seen;
    assert_same_values(load(job.destinations[0].path), expected);
    seen = then;
}

static void a_crop_of_a_file_reads_little_more_than_its_box(void **state) {
    (void)state;
    stream("steps: [{spacing: [2, 2, 2]}, {center_spatial_crop: 8}]", "in.nii", "out.nii");
    assert_in_range(seen.file_elements, 15 * 15 * 15, 128 * 18 * 18);
}

static void a_plain_file_streams_in_any_direction_with_no_spill(void **state) {
    (void)state;
    stream("steps: [flip, normalize_intensity]", "in.nii", "out.nii");
    assert_int_equal(seen.file_elements, 2 * SCAN_ELEMENTS);
    assert_int_equal(seen.spills, 0);
}

static void a_pad_that_wraps_reads_only_the_two_ends_at_its_seam(void **state) {
    (void)state;
    stream("steps: [{spatial_pad: {spatial_size: [128, 128, 70], mode: wrap}}]", "in.nii",
           "out.nii");
    assert_int_equal(seen.file_elements, 128 * 128 * 70);
}

static void where_no_tile_meets_its_limit_a_small_one_is_still_taken(void **state) {
    (void)state;
    /* The survey's least tile is four planes, and the blur needs eight more. */
    stream("steps: [{gaussian_smooth: 1}, normalize_intensity]", "in.nii", "out.nii");
}

static void a_turned_file_is_warped_in_blocks_and_not_row_by_row(void **state) {
    (void)state;
    static const char *const pipelines[] = {
        "steps: [{affine: {rotate_params: [0.5, 0.5, 0.5]}}]",
        "steps: [{affine: {rotate_params: [0.5, 0.5, 0.5]}}, {flip: 0}, rand_gaussian_noise, "
        "{clamp: {min: 1}}]"};
    corelane_view image = with_spacing(ramp(SHAPE(1, 192, 192, 96)), 1);
    struct local_end input = {"image", .path = save("in.nii", &image)};
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        const char *path = temp_path("out.nii");
        RUN(pipelines[i], {input}, .destinations = {{"image", .path = path}},
            .room_bytes = 8 * MIB);
        assert_in_range(seen.spill_reads, 1, corelane_view_count(&image) / 4096);
        assert_same_values(load(path), output_of(RUN(pipelines[i], {input}), "image"));
    }
}

static void gzip_is_read_once_through_a_window_where_tiles_overlap(void **state) {
    (void)state;
    stream("steps: [{gaussian_smooth: 0.5}]", "in.nii.gz", "out.nii");
    assert_int_equal(seen.file_elements, SCAN_ELEMENTS);
    assert_int_equal(seen.backward_reads, 0);
    assert_int_equal(seen.spills, 0);
    require(seen.window_reads > 1);
}

static size_t count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    require(listing);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(listing);
    return count;
}

static void gzip_that_is_wanted_in_another_order_spills_once_beside_the_output(void **state) {
    (void)state;
    static const char *const pipelines[] = {"steps: [{flip: 2}]",
                                            "steps: [{rotate90: {spatial_axes: [0, 2]}}]"};
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        size_t descriptors = count_entries("/proc/self/fd");
        stream(pipelines[i], "in.nii.gz", "spilled/out.nii");
        assert_int_equal(seen.file_elements, SCAN_ELEMENTS);
        assert_int_equal(seen.backward_reads, 0);
        assert_int_equal(seen.spills, 1);
        assert_int_equal(count_entries(temp_path("spilled")), 1);
        jobs_teardown(NULL);
        assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    }
}

static void nothing_is_published_before_the_checksum_has_passed(void **state) {
    (void)state;
    struct bytes packed = file_bytes(scan_in("in.nii.gz").path);
    packed.data[packed.size - 8] ^= 1;
    struct local_end damaged = {"image", .path = file_with("damaged.nii.gz", packed)};
    struct local_end sound = {"other", scan()};
    static const char *const pipelines[] = {
        "steps: [{spatial_crop: {roi_start: [0, 0, 0], roi_end: [4, 4, 4]}}]",
        "steps: [{gaussian_smooth: 0.5}]",
        "steps: [{flip: 2}]",
        "steps: [{rand_crop_by_pos_neg_label: {spatial_size: 4, label_key: other}}]",
    };
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        corelane_error err;
        assert_fails(TRY_RUN(pipelines[i], {sound, damaged},
                             {{"other", .path = temp_path("unseen/other.nii")},
                              {"image", .path = temp_path("unseen/image.nii")}},
                             .room_bytes = 2 * MIB),
                     CORELANE_FORMAT, "damaged.nii.gz");
        assert_int_equal(count_entries(temp_path("unseen")), 0);
        assert_fails(TRY_RUN(pipelines[i], {sound, damaged}), CORELANE_FORMAT, "damaged.nii.gz");
    }
}

/* ---- Memory ---- */

static void a_whole_step_that_cannot_fit_is_named_before_anything_is_read(void **state) {
    (void)state;
    corelane_error err;
    assert_fails(TRY_RUN("steps: [{rotate90: {spatial_axes: [0, 2]}}, {bmm: {inputs: [image, "
                         "image], output: image}}]",
                         {scan_in("in.npy")}, {{"image", .path = temp_path("never.npy")}},
                         .room_bytes = 2 * MIB),
                 CORELANE_NO_MEMORY, "step 2 (bmm) needs 8");
    assert_int_equal(seen.file_elements, 0);
    require(access(temp_path("never.npy"), F_OK) != 0);
}

static void a_job_that_is_refused_memory_midway_comes_back_with_what_it_truly_needs(void **state) {
    (void)state;
    corelane_view image = zeros(CORELANE_FLOAT32, SHAPE(1, 100, 100));
    for (int64_t i = 0; i < 100; i++)
        ((float *)image.data)[(40 + i / 10) * 100 + 40 + i % 10] = 7;
    /* Without the crop, this would give 4 MB. */
    struct local_job job = {"steps: [crop_foreground, {zoom: {zoom: 10, keep_size: false}}]",
                            {{"image", image}},
                            .room_bytes = MIB};
    for (int refuses = 0; refuses < 2; refuses++) {
        job.refuses_memory = refuses;
        const struct local_job *done = run_job(job);
        corelane_view out = output_of(done, "image");
        assert_shape(&out, SHAPE(1, 100, 100));
        assert_near(value_at(&out, 9999), 7, 0);
        assert_int_equal(done->rounds, 1 + refuses);
        assert_int_equal(done->needs.block_bytes, 100 * 100 * sizeof(float));
    }
}

static void patches_that_outgrow_their_block_start_again_and_are_all_there(void **state) {
    (void)state;
    struct local_end image = {"image", ramp(SHAPE(1, 200, 200))}, label = {"label", image.view};
    struct local_job job = {"{labels: [label], steps: [{rand_crop_by_pos_neg_label: {spatial_size: "
                            "150, num_samples: 6}}, {rand_spatial_crop: {roi_size: 40, "
                            "random_size: true}}]}",
                            {image, label}};
    int restarts = 0;
    for (job.seed = 0; job.seed < 8; job.seed++) {
        const struct local_job *done = run_job(job);
        restarts += done->rounds > 1;
        assert_int_equal(done->manifest.output_count, 12);
        for (int32_t patch = 0; patch < 6; patch++) {
            const corelane_view *view = local_job_output(done, "image", patch);
            assert_near(value_at(view, corelane_view_count(view) - 1) - value_at(view, 0),
                        (double)((view->shape[1] - 1) * 200 + view->shape[2] - 1), 0);
            assert_same_values(*local_job_output(done, "label", patch), *view);
        }
    }
    require(restarts > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOBS_TEST(a_crop_of_a_warp_computes_little_more_than_its_own_box),
        JOBS_TEST(a_large_intermediate_is_never_held_whole),
        JOBS_TEST(costly_work_that_tiles_would_repeat_is_kept),
        JOBS_TEST(patches_share_a_kept_value_only_if_they_overlap_much),
        JOBS_TEST(a_surveyed_value_is_computed_once_if_it_fits_and_else_twice),
        JOBS_TEST(a_deep_graph_with_many_ways_to_one_node_is_pulled_in_good_time),
        JOBS_TEST(a_crop_of_a_file_reads_little_more_than_its_box),
        JOBS_TEST(a_plain_file_streams_in_any_direction_with_no_spill),
        JOBS_TEST(a_pad_that_wraps_reads_only_the_two_ends_at_its_seam),
        JOBS_TEST(where_no_tile_meets_its_limit_a_small_one_is_still_taken),
        JOBS_TEST(a_turned_file_is_warped_in_blocks_and_not_row_by_row),
        JOBS_TEST(gzip_is_read_once_through_a_window_where_tiles_overlap),
        JOBS_TEST(gzip_that_is_wanted_in_another_order_spills_once_beside_the_output),
        JOBS_TEST(nothing_is_published_before_the_checksum_has_passed),
        JOBS_TEST(a_whole_step_that_cannot_fit_is_named_before_anything_is_read),
        JOBS_TEST(a_job_that_is_refused_memory_midway_comes_back_with_what_it_truly_needs),
        JOBS_TEST(patches_that_outgrow_their_block_start_again_and_are_all_there),
    };
    return cmocka_run_group_tests(tests, add_count, NULL);
}
