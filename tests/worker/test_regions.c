/* A region has the same bytes as that part of the whole, however the work is cut.
 *
 * Each case comes from one seed. `test_worker_regions FIRST COUNT` runs those seeds instead. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/worker/chains.h"

#define KIB ((uint64_t)1 << 10)

static const char *const KEYS[] = {"image", "label"};
static uint64_t first_seed, seed_count;

struct trial {
    uint64_t number, seed;
    struct chain chain;
    struct local_job job; /* for the whole, and then for the region */
    const struct local_job *whole;
    corelane_box box;
};

static void start_trial(struct trial *trial, uint64_t number, int axes, int length,
                        int most_steps) {
    *trial = (struct trial){number, number};
    trial->chain = chain_random(&trial->seed, axes, length, most_steps);
    trial->job = (struct local_job){trial->chain.text, {{KEYS[0]}, {KEYS[1]}}, .seed = number};
    chain_sample(&trial->seed, axes, length, &trial->job.inputs[0].view,
                 &trial->job.inputs[1].view);
}

__attribute__((noreturn)) static void fail_trial(const struct trial *trial, const char *fault) {
    const struct local_job *job = &trial->job;
    fail_test("seed %" PRIu64 ": %s\nthreads %d, parts %" PRIu32
              "%s, tiles of %zu, room of %" PRIu64 "\n%s",
              trial->number, fault, job->threads, job->parts, job->has_phases ? " in phases" : "",
              job->tile_bytes, job->room_bytes, job->pipeline);
}

/* Runs the whole, and then chooses a region and a way to cut the work. Returns false for a chain
 * that makes no sense. */
static bool run_whole(struct trial *trial) {
    corelane_error err;
    struct local_job *whole, *job = &trial->job;
    corelane_status status = try_job(*job, &whole, &err);
    if (status == CORELANE_INVALID || status == CORELANE_DATA)
        return false;
    if (status != CORELANE_OK)
        fail_trial(trial, err.message);
    trial->whole = whole;
    const struct manifest *manifest = &whole->manifest;
    corelane_view shared = manifest->outputs[0].view; /* the part that all patches have */
    for (size_t i = 0; i < manifest->output_count; i++)
        for (int axis = 0; axis < shared.ndim; axis++)
            shared.shape[axis] = min_i64(shared.shape[axis], manifest->outputs[i].view.shape[axis]);
    if (corelane_view_count(&shared) == 0)
        return false;
    trial->box = chain_add_crop(&trial->chain, &trial->seed, &shared);
    job->threads = 1 + (int)random_below(&trial->seed, 3);
    job->parts = random_below(&trial->seed, 2) ? 1 : 2 + (uint32_t)random_below(&trial->seed, 4);
    job->refuses_memory = random_below(&trial->seed, 3) == 0;
    job->has_phases = trial->number % 5 < 3;
    return true;
}

static void compare(const struct trial *trial, const struct output *whole, corelane_view region) {
    corelane_box box = trial->box;
    box.begin[0] = 0;
    box.end[0] = whole->view.shape[0];
    corelane_view part = cropped(whole->view, &box);
    if (!view_same_shape(&part, &region))
        fail_trial(trial, "the region has another shape");
    for (int64_t i = 0, count = corelane_view_count(&part); i < count; i++) {
        /* A file may hold the values in a wider type. */
        double expected = value_at(&part, i), actual = value_at(&region, i);
        if (memcmp((const char *)&expected, (const char *)&actual, sizeof actual) == 0 ||
            (isnan(expected) && isnan(actual)))
            continue;
        char fault[200];
        snprintf(fault, sizeof fault, "element %" PRId64 " of %s %s is %.17g, not %.17g", i,
                 whole->key, shape_text(part.ndim, part.shape).text, actual, expected);
        fail_trial(trial, fault);
    }
}

/* ---- In memory ---- */

static bool try_in_memory(uint64_t number) {
    struct trial trial;
    int axes = 2 + (int)(number % 2);
    bool is_large = number % 16 >= 14; /* so that a survey has several blocks */
    start_trial(&trial, number, axes, axes == 2 ? (is_large ? 300 : 40) : (is_large ? 44 : 14), 6);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (random_below(&trial.seed, 3))
            trial.job.inputs[i].view = scrambled(&trial.seed, &trial.job.inputs[i].view);
    if (!run_whole(&trial))
        return false;
    trial.job.tile_bytes = (size_t)(is_large ? 8192 : 128) << random_below(&trial.seed, 8);
    corelane_error err;
    struct local_job *region;
    if (try_job(trial.job, &region, &err) != CORELANE_OK)
        fail_trial(&trial, err.message);
    assert_int_equal(region->manifest.output_count, trial.whole->manifest.output_count);
    for (size_t i = 0; i < region->manifest.output_count; i++) {
        const struct output *whole = &trial.whole->manifest.outputs[i];
        assert_int_equal(region->manifest.outputs[i].view.dtype, whole->view.dtype);
        compare(&trial, whole, region->manifest.outputs[i].view);
    }
    return true;
}

static void a_region_is_that_part_of_the_whole_at_any_tile_size_and_split(void **state) {
    uint64_t count = seed_count ? seed_count : 600, compared = 0;
    for (uint64_t number = first_seed; number < first_seed + count; number++) {
        compared += try_in_memory(number);
        jobs_teardown(state);
    }
    assert_in_range(compared, count * 3 / 4, count);
}

/* ---- From files to files ---- */

static const char *const SUFFIXES[] = {".nii.gz", ".nii.gz", ".nii", ".npy"};

static const char *file_name(const char *stem, const char *key, int32_t patch, const char *suffix) {
    char number[16] = "", *name = test_memory(64);
    if (patch >= 0)
        snprintf(number, sizeof number, "_%" PRId32, patch);
    snprintf(name, 64, "%s_%s%s%s", stem, key, number, suffix);
    return name;
}

static bool try_through_files(uint64_t number) {
    struct trial trial;
    struct local_job *job = &trial.job;
    start_trial(&trial, number, 3, 56, number % 3 ? 2 : 6);
    /* Few random cases need a window, so some are a lone blur from gzip in small tiles. */
    bool is_for_window = number % 12 == 1;
    if (is_for_window)
        trial.chain = (struct chain){.text = "labels: [label]\nsteps:\n", .axes = 3};
    const char *from = SUFFIXES[is_for_window ? 0 : random_below(&trial.seed, COUNT_OF(SUFFIXES))];
    const char *to = SUFFIXES[1 + random_below(&trial.seed, COUNT_OF(SUFFIXES) - 1)];
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        job->inputs[i].path = save(file_name("in", KEYS[i], -1, from), &job->inputs[i].view);
    /* Tiles then overlap, which in gzip calls for a window. */
    if (number % 3 == 1)
        chain_add(&trial.chain, "  - gaussian_smooth: 0.4\n");
    if (!run_whole(&trial))
        return false;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        job->destinations[i] =
            (struct local_end){KEYS[i], .path = temp_path(file_name("out", KEYS[i], -1, to))};
    job->parts = 1;
    job->tile_bytes = random_below(&trial.seed, 2) ? 0 : 8 * KIB << random_below(&trial.seed, 4);
    job->tile_bytes = is_for_window ? 8 * KIB : job->tile_bytes;
    /* Compressing, and a survey's block, need a fixed amount. */
    corelane_error err;
    corelane_status status = CORELANE_NO_MEMORY;
    for (job->room_bytes = 256 * KIB; status == CORELANE_NO_MEMORY; job->room_bytes *= 2)
        status = job->room_bytes > 16384 * KIB ? CORELANE_SYSTEM : try_job(*job, NULL, &err);
    job->room_bytes /= 2;
    if (status != CORELANE_OK)
        fail_trial(&trial, err.message);
    for (size_t i = 0; i < trial.whole->manifest.output_count; i++) {
        const struct output *whole = &trial.whole->manifest.outputs[i];
        const char *path = temp_path(file_name("out", whole->key, whole->patch, to));
        compare(&trial, whole, load(path));
        require(remove(path) == 0);
    }
    return true;
}

static void a_region_is_that_part_of_the_whole_from_file_to_file_in_little_memory(void **state) {
    uint64_t count = seed_count ? seed_count / 10 + 1 : 60, compared = 0, windows = 0, spills = 0;
    for (uint64_t number = first_seed; number < first_seed + count; number++) {
        compared += try_through_files(number);
        windows += seen.window_reads > 0;
        spills += seen.spills > 0;
        jobs_teardown(state);
    }
    print_message("%" PRIu64 " compared, %" PRIu64 " with a window and %" PRIu64 " with a spill\n",
                  compared, windows, spills);
    require(seed_count || (compared >= count * 3 / 4 && windows > 0 && spills > 0));
}

int main(int argc, char **argv) {
    first_seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    seed_count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {
        JOBS_TEST(a_region_is_that_part_of_the_whole_at_any_tile_size_and_split),
        JOBS_TEST(a_region_is_that_part_of_the_whole_from_file_to_file_in_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
