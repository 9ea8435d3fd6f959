/* A job in phases gives the bytes that one worker gives. test_regions.c tries random chains so. */
#include <string.h>

#include "kernels/linalg/product.h"
#include "tests/worker/jobs.h"

static corelane_error err;

#define CHAIN "steps: [{gaussian_smooth: 2}, normalize_intensity]"

static corelane_view noise(uint64_t seed, int ndim, const int64_t *shape) {
    corelane_view view = zeros(CORELANE_FLOAT32, ndim, shape);
    for (int64_t i = 0; i < corelane_view_count(&view); i++)
        ((float *)view.data)[i] = (float)random_between(&seed, -1, 1);
    return view;
}

static void assert_same_outputs(const struct local_job *job, const struct local_job *other) {
    assert_int_equal(job->manifest.output_count, other->manifest.output_count);
    for (size_t i = 0; i < job->manifest.output_count; i++) {
        const corelane_view *a = &job->manifest.outputs[i].view,
                            *b = &other->manifest.outputs[i].view;
        require(view_same_shape(a, b) && memcmp(a->data, b->data, (size_t)view_bytes(a)) == 0);
    }
}

static struct local_job *in_phases(const struct local_job *alone, uint32_t parts, int threads) {
    struct local_job job = local_job_fresh(alone);
    job.parts = parts;
    job.threads = threads;
    job.has_phases = true;
    return run_job(job);
}

static void a_chain_asks_for_phases_only_where_they_pay_and_fit(void **state) {
    (void)state;
    struct local_job job = {CHAIN, {{"image", noise(1, SHAPE(1, 128, 128, 128))}}, .max_parts = 2};
    const struct local_job *alone = run_job(job);
    job.has_phases = true;
    const struct local_job *shared = run_job(job);
    require(alone->needs.parts == 1 && shared->needs.parts == 2);
    require(shared->phases == 3 &&
            shared->rounds == 2); /* keep, survey and deliver, at first try */
    assert_same_outputs(shared, alone);

    job.room_bytes = 24 << 20;
    assert_int_equal(run_job(job)->phases, 0);
    job.room_bytes = 0;
    job.inputs[0].view = noise(1, SHAPE(1, 32, 32, 32));
    assert_int_equal(run_job(job)->phases, 0);
}

static void every_kind_of_survey_gives_the_same_bytes_in_any_number_of_parts(void **state) {
    (void)state;
    static const char *const pipelines[] = {
        "steps: [{normalize_intensity: {channel_wise: true, nonzero: true}}]",
        "steps: [{scale_intensity_range_percentiles: {lower: 3, upper: 90, b_min: 0, b_max: 1}}]",
        "steps: [{gaussian_smooth: 1}, {crop_foreground: {source_key: image}}, scale_intensity]",
        "steps: [{as_discrete: {threshold: 0.6}}, keep_largest_connected_component]",
    };
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        const struct local_job *alone =
            RUN(pipelines[i], {{"image", noise(i, SHAPE(2, 35, 61, 70))}});
        for (uint32_t parts = 2; parts < 9; parts += 3) {
            const struct local_job *shared = in_phases(alone, parts, 1 + (int)parts % 2);
            require(shared->phases >= 2);
            assert_same_outputs(shared, alone);
        }
    }
}

static void one_large_system_gives_the_same_bytes_in_any_number_of_parts(void **state) {
    (void)state;
    if (!product_has_large_kernel())
        skip(); /* BLAS agrees only within rounding, which tests/python/test_phases.py checks */
    corelane_view a = noise(1, SHAPE(530, 530));
    corelane_view sides[] = {noise(2, SHAPE(530)), noise(3, SHAPE(530, 150)),
                             noise(4, SHAPE(9, 530, 3))};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct local_job *alone =
            RUN("steps: [{solve: {lu: true, pivots: true}}]", {{NULL, a}, {NULL, sides[i]}});
        for (uint32_t parts = 2; parts < 9; parts += 3) {
            const struct local_job *shared = in_phases(alone, parts, 1 + (int)parts % 2);
            assert_int_equal(shared->phases, 9);
            assert_same_outputs(shared, alone);
        }
    }
}

/* ---- An operation of our own: running sums, by doubling ---- */

#define LENGTH 64
#define DOUBLINGS 6

static int64_t scan_extent(const void *context, int32_t phase) {
    (void)context;
    return phase == 3 ? 0 : LENGTH; /* a phase may be empty */
}

static corelane_status scan(const corelane_work *work, corelane_error *unused) {
    (void)unused;
    float *shared = work->shared;
    int step = work->phase - (work->phase > 3);
    const float *from = step == 0 ? work->inputs[0]->data : shared + step % 2 * LENGTH;
    float *to = step == DOUBLINGS - 1 ? work->outputs[0]->data : shared + (step + 1) % 2 * LENGTH;
    for (int64_t i = work->begin; i < work->end; i++)
        to[i] = from[i] + (i >> step ? from[i - (1 << step)] : 0);
    return CORELANE_OK;
}

static corelane_status plan_scan(corelane_step *step, corelane_error *failure) {
    corelane_view *out;
    TRY(corelane_step_output(step, 0, CORELANE_FLOAT32, SHAPE(1, LENGTH), &out, failure));
    corelane_whole whole = {sizeof whole, scan, .phase_count = DOUBLINGS + 1,
                            .phase_extent = scan_extent, .shared_bytes = sizeof(float[2][LENGTH])};
    return corelane_step_whole(step, &whole, failure);
}

static void a_plug_ins_phases_run_in_order_between_other_steps(void **state) {
    (void)state;
    static const corelane_operation operation = {sizeof operation, "test.scan", "",
                                                 CORELANE_OP_INTENSITY, .plan = plan_scan};
    local_job_add_operation(&operation);
    const struct local_job *alone =
        RUN("steps: [{shift_intensity: 1}, test.scan, {shift_intensity: -1}]",
            {{"image", ramp(SHAPE(1, LENGTH))}});
    for (int i = 0; i < LENGTH; i++)
        require(((float *)output_of(alone, "image").data)[i] == (float)(i * (i + 3)) / 2);
    const struct local_job *shared = in_phases(alone, 3, 1);
    assert_int_equal(shared->phases, 1 + DOUBLINGS + 1 + 1);
    assert_same_outputs(shared, alone);
}

/* The other parts may still read the smoothed image while the first one writes the patches. */
static void a_job_that_turns_out_to_cut_patches_is_left_to_one_part_beside_its_state(void **state) {
    (void)state;
    const struct local_job *alone =
        RUN("steps: [{gaussian_smooth: 1}, normalize_intensity,"
            " {rand_spatial_crop_samples: {roi_size: 30, num_samples: 3}}]",
            {{"image", noise(1, SHAPE(1, 40, 50, 60))}});
    const struct local_job *shared = in_phases(alone, 3, 1);
    assert_same_outputs(shared, alone);
    assert_int_equal(shared->phases, 3);
    require(shared->needs.block_bytes >= (40 * 50 * 60 + 3 * 30 * 30 * 30) * sizeof(float));
}

static void a_part_that_lacks_memory_does_not_fail_on_an_upper_bound(void **state) {
    (void)state;
    corelane_view image = zeros(CORELANE_FLOAT32, SHAPE(1, 8, 8));
    corelane_view cropped = zeros(CORELANE_FLOAT32, SHAPE(1, 1, 2));
    ((float *)image.data)[3 * 8 + 4] = 5;
    ((float *)image.data)[3 * 8 + 5] = 7;
    RUN("steps: [{crop_foreground: {source_key: image}}]", {{"image", image}}, {{"image", cropped}},
        .parts = 2, .has_phases = true);
    require(((float *)cropped.data)[0] == 5 && ((float *)cropped.data)[1] == 7);
}

static void a_singular_matrix_fails_in_phases_too(void **state) {
    (void)state;
    assert_fails(
        TRY_RUN("steps: [solve]",
                {{NULL, zeros(CORELANE_FLOAT32, SHAPE(512, 512))}, {NULL, ramp(SHAPE(512))}},
                .parts = 2, .has_phases = true),
        CORELANE_DATA, "the system is singular");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOBS_TEST(a_chain_asks_for_phases_only_where_they_pay_and_fit),
        JOBS_TEST(every_kind_of_survey_gives_the_same_bytes_in_any_number_of_parts),
        JOBS_TEST(one_large_system_gives_the_same_bytes_in_any_number_of_parts),
        JOBS_TEST(a_plug_ins_phases_run_in_order_between_other_steps),
        JOBS_TEST(a_job_that_turns_out_to_cut_patches_is_left_to_one_part_beside_its_state),
        JOBS_TEST(a_part_that_lacks_memory_does_not_fail_on_an_upper_bound),
        JOBS_TEST(a_singular_matrix_fails_in_phases_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
