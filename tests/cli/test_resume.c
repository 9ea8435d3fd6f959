/* Runs that are repeated, interrupted, killed, sharded or simultaneous. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drive.h"

#define RANDOM_CROP "- rand_spatial_crop: {roi_size: [3, 3, 3]}\n"
#define RUN "run", "p.yaml", "in", "-o"
#define GATE "--plugin", getenv("CORELANE_TEST_GATE")

/* Four scans and one more, in/held.nii, which stays in its worker until the file "open" exists. */
static void write_gated_dataset(void) {
    char folder[4096];
    require(getcwd(folder, sizeof folder));
    write_text("p.yaml",
               format("- test.gate: {inputs: [image], output: n, folder: '%s'}\n", folder));
    write_scans("in", 4);
    write_scan("in/held.nii", (int16_t[]){7, 6, 4}, 1, NULL);
}

static void a_rerun_does_only_what_is_missing_or_outdated(void **state) {
    (void)state;
    write_text("p.yaml", "- zoom: {zoom: 2, mode: nearest}\n");
    write_scans("in", 5);
    expect(cli(RUN, "out"), 0, "5 done");
    write_text("p.yaml", "# the same\nsteps:\n  - zoom:\n      mode: nearest\n      zoom: 2\n");
    expect(cli(RUN, "out", "--cores", "1"), 0, "5 up to date");

    require(unlink("out/0.nii") == 0 && truncate("out/1.nii", 100) == 0);
    require(utimensat(AT_FDCWD, "in/2.nii", (struct timespec[]){{1}, {1}}, 0) == 0);
    write_scan("in/new.nii", (int16_t[]){2, 2, 2}, 1, NULL);
    const json_t *report = parse_json(expect(cli(RUN, "out", "--json"), 0, "4 done").out);
    assert_string_equal(text_at(report, "items/3/status"), "up_to_date");
    assert_string_equal(text_at(report, "items/4/status"), "up_to_date");
    expect(cli(RUN, "out", "--force"), 0, "6 done");

    /* The first pipeline's records are still there, but its files are not. */
    write_text("other.yaml", "- zoom: {zoom: 3, mode: nearest}\n");
    expect(cli("run", "other.yaml", "in", "-o", "out"), 0, "6 done");
    expect(cli(RUN, "out"), 0, "6 done");
}

static void a_rebuilt_plug_in_makes_its_outputs_outdated(void **state) {
    (void)state;
    size_t bytes;
    const char *plugin = read_bytes(getenv("CORELANE_TEST_GATE"), &bytes);
    write_bytes("gate.so", plugin, bytes);
    write_gated_dataset();
    write_text("open", "");
    expect(cli(RUN, "out", "--plugin", "gate.so"), 0, "5 done");
    expect(cli(RUN, "out", "--plugin", "gate.so"), 0, "5 up to date");
    require(utimensat(AT_FDCWD, "gate.so", (struct timespec[]){{1}, {1}}, 0) == 0);
    expect(cli(RUN, "out", "--plugin", "gate.so"), 0, "5 done");
}

static void a_project_can_move_but_other_inputs_are_never_taken_for_its_own(void **state) {
    (void)state;
    write_text("p.yaml", RANDOM_CROP);
    write_scans("old/in", 1);
    expect(cli("run", "p.yaml", "old/in", "-o", "old/inner/out"), 0, "1 done");
    require(rename("old", "new") == 0);
    expect(cli("run", "p.yaml", "new/in", "-o", "new/inner/out"), 0, "1 up to date");
    require(rename("new/in", "new/inner/in") == 0);
    expect(cli("run", "p.yaml", "new/inner/in", "-o", "new/inner/out"), 0, "1 done");
}

static void damaged_or_newer_records_cost_only_repeated_work(void **state) {
    (void)state;
    write_text("p.yaml", RANDOM_CROP);
    write_scans("in", 3);
    expect(cli(RUN, "out"), 0, "3 done");
    glob_t logs;
    require(glob("out/.corelane/resume/*", 0, NULL, &logs) == 0);
    const char *log = format("%s", logs.gl_pathv[0]), *records = read_bytes(log, NULL);
    globfree(&logs);
    assert_memory_equal(records, "corelane-resume 2\n", 18);
    write_text(log, format("corelane-resume 3\n%s", records + 18));
    expect(cli(RUN, "out", "--dry-run"), 0, "3 to do");
    write_bytes(log, records, strlen(records) - 5);
    expect(cli(RUN, "out"), 0, "2 up to date");
}

static void draws_follow_the_seed_and_the_sample_alone(void **state) {
    (void)state;
    write_text(
        "p.yaml",
        "- rand_crop_by_pos_neg_label: {spatial_size: 3, num_samples: 2, label_key: image}\n");
    write_scans("in", 1);
    size_t bytes;
    const char *scan = read_bytes("in/0.nii", &bytes);
    for (int i = 1; i < 7; i++)
        write_bytes(format("in/%d.nii", i), scan, bytes);
    expect(cli(RUN, "whole", "--seed", "5"), 0, "7 done");
    expect(cli(RUN, "whole", "--seed", "5"), 0, "7 up to date");
    for (int shard = 0; shard < 3; shard++)
        expect(cli(RUN, "parts", "--seed", "5", "--shard", format("%d/3", shard)), 0,
               shard ? "2 done" : "3 done");
    assert_int_equal(count_files("parts", "whole"), 14);
    expect(cli("run", "p.yaml", "in/4.nii", "-o", "one", "--seed", "5"), 0, "1 done");
    assert_int_equal(count_files("one", "whole"), 2);

    expect(cli(RUN, "parts", "--seed", "6"), 0, "7 done");
    int across_seeds = 0, across_samples = 0;
    for (int i = 0; i < 7; i++) {
        const char *patch = read_bytes(format("whole/%d_0.nii", i), &bytes);
        across_seeds += memcmp(patch, read_bytes(format("parts/%d_0.nii", i), NULL), bytes) != 0;
        across_samples += memcmp(patch, read_bytes("whole/0_0.nii", NULL), bytes) != 0;
    }
    require(across_seeds >= 4 && across_samples >= 4);
}

static void shards_are_balanced_by_size(void **state) {
    (void)state;
    write_text("p.yaml", RANDOM_CROP);
    write_scans("in", 6);
    write_scan("in/3.nii", (int16_t[]){32, 32, 32}, 1, NULL);
    const json_t *report =
        parse_json(expect(cli(RUN, "out", "--shard", "0/2", "--json"), 0, "1 sample: 1 done").out);
    assert_string_equal(text_at(report, "items/0/inputs/image"), "in/3.nii");
    expect(cli(RUN, "out", "--shard", "1/2"), 0, "5 samples: 5 done");
    expect(cli(RUN, "out", "--shard", "8/9"), 0, "nothing to do");
    expect(cli(RUN, "out"), 0, "6 up to date");
}

/* The gate stays shut, so a command that waited for its sample would never end. */
static void ctrl_c_ends_with_130_one_message_and_no_partial_output(void **state) {
    (void)state;
    write_gated_dataset();
    const char *const *lines[] = {
        WORDS(RUN, "out", "--quiet", GATE),
        WORDS("test.gate", "in/held.nii", "-o", "out/held.npy", "--folder", ".", GATE),
    };
    for (int i = 0; i < 2; i++) {
        struct child child = cli_start(lines[i], -1);
        wait_for_file("reached");
        require(kill(-child.pid, SIGINT) == 0);
        assert_string_equal(expect(cli_finish(child), 130, "").err, "corelane: interrupted\n");
        require(unlink("reached") == 0);
    }
    assert_false(exists("out/held.nii") || exists("out/held.npy"));
    write_text("open", "");
    expect(cli(RUN, "clean", GATE), 0, "5 done");
    require(count_files("out", "clean") < 10);
    expect(cli(RUN, "out", GATE), 0, "");
    assert_int_equal(count_files("out", "clean"), 10);
}

static void a_lost_pool_is_one_error_and_no_fault_of_the_samples(void **state) {
    (void)state;
    write_gated_dataset();
    struct child child = cli_start(WORDS(RUN, "out", "--json", GATE), -1);
    wait_for_file("reached");
    char children[64] = "";
    FILE *list = fopen(format("/proc/%d/task/%d/children", child.pid, child.pid), "r");
    require(list && fgets(children, sizeof children, list) && fclose(list) == 0);
    pid_t coordinator = (pid_t)strtol(children, NULL, 10);
    require(coordinator > 1 && kill(coordinator, SIGKILL) == 0);
    struct outcome outcome = expect(cli_finish(child), 1, "coordinator");
    assert_int_equal(count_in(outcome.err, "corelane: "), 1);
    assert_int_equal(integer_at(parse_json(outcome.out), "summary/failed"), 0);
    assert_string_equal(text_at(parse_json(outcome.out), "items/4/status"), "not_run");
}

static void a_sample_that_hangs_times_out_alone(void **state) {
    (void)state;
    write_gated_dataset();
    require(
        strstr(expect(cli(RUN, "out", "--timeout", "0.25", GATE), 1, "4 done").err, "in/held.nii"));
}

static void two_runs_into_one_folder_share_the_work(void **state) {
    (void)state;
    write_gated_dataset();
    struct child first = cli_start(WORDS(RUN, "out", "--json", GATE), -1);
    wait_for_file("reached");
    struct child second = cli_start(WORDS(RUN, "out", "--json", GATE), -1);
    char said[4096] = "";
    for (int waited_ms = 0; !strstr(said, "another run is writing"); waited_ms++)
        require(waited_ms < 20000 && usleep(1000) == 0 &&
                pread(second.err, said, sizeof said - 1, 0) >= 0);
    write_text("open", "");
    const json_t *one = parse_json(expect(cli_finish(first), 0, "").out),
                 *other = parse_json(expect(cli_finish(second), 0, "").out);
    assert_int_equal(integer_at(one, "summary/done") + integer_at(other, "summary/done"), 5);
    expect(cli(RUN, "clean", GATE), 0, "5 done");
    assert_int_equal(count_files("out", "clean"), 10);
}

/* A kill between two system calls may leave a whole copy under a hidden name, which is no output.
 */
static int count_whole_outputs(int count) {
    int found = 0;
    for (int i = 0; i < count; i++) {
        size_t bytes, clean_bytes;
        if (!exists(format("out/%d.nii.gz", i)))
            continue;
        const char *output = read_bytes(format("out/%d.nii.gz", i), &bytes);
        const char *clean = read_bytes(format("clean/%d.nii.gz", i), &clean_bytes);
        require(bytes == clean_bytes && memcmp(output, clean, bytes) == 0);
        found++;
    }
    return found;
}

static void kills_at_random_moments_then_a_rerun_give_the_same_bytes(void **state) {
    (void)state;
    enum { COUNT = 40, KILLS = 12 };
    write_text("p.yaml",
               "- rand_zoom: {prob: 1, min_zoom: 1.2, max_zoom: 1.6, keep_size: false}\n");
    for (int i = 0; i < COUNT; i++)
        write_scan(format("in/%d.nii", i), (int16_t[]){24, 24, 24}, 1, NULL);
    expect(cli(RUN, "clean", "--format", "nii.gz"), 0, "40 done");
    uint64_t seed = 33;
    for (int i = 0; i < KILLS; i++) {
        int before = count_files("out", NULL);
        struct child child = cli_start(WORDS(RUN, "out", "--format", "nii.gz"), -1);
        /* Most kills wait for the work to start; the rest fall among the checks. */
        for (int waited = 0;
             i % 4 && before < COUNT && waited < 2000 && count_files("out", NULL) == before;
             waited++)
            usleep(1000);
        usleep((useconds_t)random_below(&seed, i % 4 ? 2000 : 20000));
        require(kill(child.pid, SIGKILL) == 0);
        cli_finish(child);
        count_whole_outputs(COUNT);
    }
    expect(cli(RUN, "out", "--format", "nii.gz"), 0, "");
    assert_int_equal(count_whole_outputs(COUNT), COUNT);
}

static void an_output_that_does_not_fit_is_absent(void **state) {
    (void)state;
    enum { LIMIT_BYTES = 1 << 27 };
    write_text("p.yaml", "- zoom: {zoom: 16, mode: nearest, keep_size: false}\n");
    write_scans("in", 2);
    write_scan("in/large.nii", (int16_t[]){32, 32, 9}, 1, NULL);
    struct rlimit before;
    require(getrlimit(RLIMIT_FSIZE, &before) == 0 &&
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT_BYTES, before.rlim_max}) == 0);
    struct child child = cli_start(WORDS(RUN, "out"), -1);
    require(setrlimit(RLIMIT_FSIZE, &before) == 0);
    expect(cli_finish(child), 1, "out/large.nii");
    assert_int_equal(count_files("out", NULL), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cli_test(a_rerun_does_only_what_is_missing_or_outdated),
        cli_test(a_rebuilt_plug_in_makes_its_outputs_outdated),
        cli_test(a_project_can_move_but_other_inputs_are_never_taken_for_its_own),
        cli_test(damaged_or_newer_records_cost_only_repeated_work),
        cli_test(draws_follow_the_seed_and_the_sample_alone),
        cli_test(shards_are_balanced_by_size),
        cli_test(ctrl_c_ends_with_130_one_message_and_no_partial_output),
        cli_test(a_lost_pool_is_one_error_and_no_fault_of_the_samples),
        cli_test(a_sample_that_hangs_times_out_alone),
        cli_test(two_runs_into_one_folder_share_the_work),
        cli_test(kills_at_random_moments_then_a_rerun_give_the_same_bytes),
        cli_test(an_output_that_does_not_fit_is_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
