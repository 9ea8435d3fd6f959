#include "kernels/post/rows.h"
#include "tests/harness/harness.h"

enum { MAX_CHANNELS = 14 };

static void point_to_channels(float *values, int64_t count, float **rows) {
    for (int64_t c = 0; c < MAX_CHANNELS; c++)
        rows[c] = values + c * count;
}

HARNESS_CHECK(post_softmax_matches_its_twin) {
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
        int64_t channels = 1 + count % MAX_CHANNELS, all = MAX_CHANNELS * count;
        harness_case("%" PRId64 " channels of %" PRId64, channels, count);
        double spread = count % 2 ? 6 : 60;
        float *scores = harness_random_array(CORELANE_FLOAT32, all, -spread, spread);
        if (count % 3 == 0)
            harness_add_specials(scores, CORELANE_FLOAT32, all);
        float *in[MAX_CHANNELS], *expected[MAX_CHANNELS], *actual[MAX_CHANNELS];
        point_to_channels(scores, count, in);
        point_to_channels(harness_array(CORELANE_FLOAT32, all), count, expected);
        point_to_channels(harness_array(CORELANE_FLOAT32, all), count, actual);
        post_kernels_plain.softmax((const float **)in, expected, channels, count);
        post_kernels_for(isa)->softmax((const float **)in, actual, channels, count);
        harness_expect_near(actual[0], expected[0], CORELANE_FLOAT32, all, 0, 1e-6);
        post_kernels_for(isa)->softmax((const float **)in, in, channels, count);
        harness_expect_same(scores, actual[0], CORELANE_FLOAT32, channels * count);
    }
}

HARNESS_CHECK(post_changes_match_their_twin) {
    for (corelane_dtype dtype = CORELANE_INT8; dtype <= CORELANE_INT64; dtype += 2)
        for (int64_t count = 0; count <= 3 * (int64_t)HARNESS_MAX_TAIL; count++) {
            harness_case("%" PRId64 " %s", count, corelane_dtype_name(dtype));
            int size = (int)corelane_dtype_size(dtype);
            /* Single bytes differ, so that each byte of an element gets its turn. */
            void *values =
                harness_random_array(CORELANE_UINT8, count * size, 0, count % 2 ? 1.02 : 2);
            int32_t *expected = harness_array(CORELANE_INT32, count);
            int32_t *actual = harness_array(CORELANE_INT32, count);
            int64_t found[] = {post_kernels_plain.find_changes(values, size, count, expected),
                               post_kernels_for(isa)->find_changes(values, size, count, actual)};
            harness_expect_same(&found[1], &found[0], CORELANE_INT64, 1);
            harness_expect_same(actual, expected, CORELANE_INT32, count);
        }
}

HARNESS_CHECK(post_vote_matches_its_twin) {
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
        int64_t models = 1 + count % MAX_CHANNELS;
        harness_case("%" PRId64 " models of %" PRId64, models, count);
        float *rows[MAX_CHANNELS];
        point_to_channels(harness_random_array(CORELANE_FLOAT32, MAX_CHANNELS * count, -0.9, 4),
                          count, rows);
        float *expected = harness_array(CORELANE_FLOAT32, count);
        float *actual = harness_array(CORELANE_FLOAT32, count);
        post_kernels_plain.vote((const float **)rows, models, expected, count);
        post_kernels_for(isa)->vote((const float **)rows, models, actual, count);
        harness_expect_same(actual, expected, CORELANE_FLOAT32, count);
    }
}

HARNESS_BENCH(post) {
    const int64_t count = 2048, all = MAX_CHANNELS * count;
    const struct post_kernels *post = post_kernels_for(isa);
    harness_case("softmax of 14 classes");
    float *in[MAX_CHANNELS], *out[MAX_CHANNELS];
    point_to_channels(harness_random_array(CORELANE_FLOAT32, all, -9, 9), count, in);
    point_to_channels(harness_array(CORELANE_FLOAT32, all), count, out);
    HARNESS_TIME(all, "elements", post->softmax((const float **)in, out, MAX_CHANNELS, count));
    harness_case("a vote of 5");
    point_to_channels(harness_random_array(CORELANE_FLOAT32, all, 0, 4), count, in);
    float *winners = harness_array(CORELANE_FLOAT32, count);
    HARNESS_TIME(count, "elements", post->vote((const float **)in, 5, winners, count));
    harness_case("changes in a label");
    void *label = harness_random_array(CORELANE_UINT8, count, 0, 1.005);
    int32_t *places = harness_array(CORELANE_INT32, count);
    HARNESS_TIME(count, "elements", post->find_changes(label, 1, count, places));
}
