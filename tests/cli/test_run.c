/* `corelane run` and `preview`: what they read, check and write. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drive.h"

#define HALVE "- zoom: {zoom: 0.5, keep_size: false}\n"

static const char *example(const char *name) {
    return format("%s/%s", getenv("CORELANE_TEST_PIPELINES"), name);
}

static void outputs_keep_their_paths_below_the_common_folder(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("in/a", 1);
    write_scans("in/ab", 1);
    expect(cli("run", "p.yaml", "in/a/0.nii", "./in/ab/../ab/0.nii", "-o", "files"), 0, "2 done");
    require(exists("files/a/0.nii") && exists("files/ab/0.nii"));
    expect(cli("run", "p.yaml", "in/", "-o", "folder"), 0, "2 done");
    assert_int_equal(count_files("folder", "files"), 2);
    expect(cli("run", "p.yaml", "in/a/0.nii", "-o", "one", "--format", "npy"), 0, "1 done");
    require(read_npy("one/0.npy", "<f4", sizeof(float[4][3][2])));
}

static void a_folder_gives_only_its_visible_images(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("in", 2);
    write_text("in/._0.nii", "a Mac's resource fork");
    write_text("in/notes.txt", "");
    write_text("in/slide.tif", "");
    require(symlink(".", "in/loop") == 0);
    expect(cli("run", "p.yaml", "in", "-o", "in/out"), 0, "left out 1 image in other formats");
    expect(cli("run", "p.yaml", "in", "-o", "in/out"), 0, "nothing to do: 2 up to date");
    write_text("series/IM0001", format("%128sDICM", ""));
    expect(cli("run", "p.yaml", "series", "-o", "out"), 1, "DICOM");
    expect(cli("run", "p.yaml", "nowhere", "-o", "out"), 2, "cannot read nowhere");
}

static void paired_folders_and_a_manifest_give_the_same_files(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("set/images", 2);
    write_scans("set/labels", 2);
    write_text("set/m.csv",
               "Label;Image\r\nlabels\\0.nii;images\\0.nii\r\nlabels/1.nii;images/1.nii\r\n");
    expect(cli("run", "p.yaml", "--input", "image=set/images", "--input", "label=set/labels", "-o",
               "paired"),
           0, "2 done");
    expect(cli("run", "p.yaml", "set/m.csv", "-o", "listed"), 0, "2 done");
    assert_int_equal(count_files("listed", "paired"), 4);
    assert_int_equal(read_bytes("paired/labels/0.nii", NULL)[NIFTI_TYPE_AT], 8);
    assert_int_equal(read_bytes("paired/images/0.nii", NULL)[NIFTI_TYPE_AT], 16);
    expect(cli("run", "p.yaml", "set", "-o", "mixed"), 0,
           "set/labels/0.nii is treated as an image");
    require(!strstr(
        expect(cli("run", "p.yaml", "set/labels", "--label", "-o", "alone"), 0, "2 done").err,
        "warning"));
    assert_int_equal(count_files("alone", "paired/labels"), 2);

    write_scans("set/images", 3);
    expect(cli("run", "p.yaml", "--input", "image=set/images", "--input", "label=set/labels", "-o",
               "none"),
           2, "2.nii in set/images has no partner in set/labels");
    assert_false(exists("none"));
}

static void an_image_and_label_on_different_grids_are_both_named(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("images", 3);
    write_scans("labels", 3);
    write_scan("labels/0.nii", (int16_t[]){8, 6, 5}, 1, NULL);
    write_scan("labels/2.nii", (int16_t[]){8, 6, 4}, 2, NULL);
    const json_t *report = parse_json(expect(cli("run", "p.yaml", "--input", "image=images",
                                                 "--input", "label=labels", "-o", "out", "--json"),
                                             1, "1 done")
                                          .out);
    for (int i = 0; i < 3; i += 2) {
        const char *error = text_at(report, format("items/%d/error", i));
        require(strstr(error, format("images/%d.nii", i)) &&
                strstr(error, format("labels/%d.nii", i)));
    }
    assert_int_equal(count_files("out", NULL), 2);
}

static void one_file_can_serve_every_sample(void **state) {
    (void)state;
    write_text("p.yaml", "- resample_to_match: {keys: [image], key_dst: atlas}\n");
    write_scans("in", 2);
    write_scan("atlas.nii", (int16_t[]){2, 2, 2}, 2, NULL);
    expect(cli("run", "p.yaml", "--input", "atlas=atlas.nii", "--input", "image=in", "-o", "out",
               "--format", "npy"),
           0, "2 done");
    assert_int_equal(count_files("out", NULL), 2);
    require(read_npy("out/1.npy", "<f4", sizeof(float[2][2][2])));
}

static void keys_that_a_pipeline_makes_are_written_beside_the_first(void **state) {
    (void)state;
    write_text("p.yaml", "- bmm: {inputs: [A, B], output: c}\n");
    write_npy("a.npy", "<f8", "(1, 2)", (double[]){1, 2}, 16);
    write_npy("b.npy", "<f8", "(2, 1)", (double[]){3, 4}, 16);
    write_text("m.csv", "A,B\na.npy,b.npy\n");
    expect(cli("run", "p.yaml", "m.csv", "-o", "out", "--keys", "c"), 0, "1 done");
    assert_near(*(const double *)read_npy("out/a_c.npy", "<f8", 8), 11, 0);
    assert_int_equal(count_files("out", NULL), 1);
    expect(cli("run", "p.yaml", "m.csv", "-o", "out", "--keys", "d"), 2, "'d'");
}

static void a_wrong_pipeline_stops_the_run_before_any_work(void **state) {
    (void)state;
    write_scans("in", 1);
    write_text("p.yaml", "steps:\n  - zoom: {zoom: 2, mdoe: linear}\n");
    require(strstr(expect(cli("run", "p.yaml", "in", "-o", "out"), 2, "p.yaml:2:21").err, "mode"));
    write_text("p.yaml", "- crop_foreground: {source_key: lable}\n");
    write_scans("in", 3);
    require(count_in(expect(cli("run", "p.yaml", "in", "-o", "out"), 2, "no key 'lable'").err,
                     "\n") == 1);
    write_npy("in.npy", "|u1", "(1, 1, 1)", "", 1);
    write_text("p.yaml", "- cast: float32\n");
    expect(cli("run", "p.yaml", "in.npy", "-o", "out", "--format", "png"), 2, "add --format npy");
    expect(cli("run", "gone.yaml", "in", "-o", "out"), 2, "gone.yaml");
    expect(cli("run", "in/0.nii", "in", "-o", "out"), 2, "the pipeline file comes first");
    assert_false(exists("out"));
}

static void a_slip_in_yaml_is_named_with_its_place(void **state) {
    (void)state;
    const char *const slips[][3] = {
        {"steps:\n\t- flip\n", "p.yaml:2:1", "not tabs"},
        {"```yaml\n- flip\n```\n", "p.yaml:1:1", "remove the lines"},
        {"- zoom:\n    zoom: 2\n    mode:\u00a0area\n- flip\n", "p.yaml:4:1", "no-break space"},
        {"- spacing: {pixdim:[1, 1, 2]}\n", "p.yaml:1:19", "space after the colon"},
        {"- spacing: {pixdim: (1, 1, 2)}\n", "p.yaml:1:21", "square brackets"},
    };
    write_scans("in", 1);
    for (size_t i = 0; i < sizeof slips / sizeof slips[0]; i++) {
        write_text("p.yaml", slips[i][0]);
        require(strstr(expect(cli("run", "p.yaml", "in", "-o", "out"), 2, slips[i][1]).err,
                       slips[i][2]));
    }
    write_text("p.yaml",
               "\ufeffsteps:\r\n\r\n  - zoom:\r\n      zoom: 0.5\r\n      keep_size: False\r\n");
    expect(cli("run", "p.yaml", "in", "-o", "out"), 0, "1 done");
    write_text("p.yaml", HALVE);
    expect(cli("run", "p.yaml", "in", "-o", "out"), 0, "1 up to date");
}

static void a_layout_that_is_cut_back_warns_once(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("in", 1);
    struct outcome outcome =
        expect(cli("run", "p.yaml", "in", "-o", "out", "--cores", "100000", "--workers", "1"), 0,
               "1 done");
    assert_int_equal(count_in(outcome.err, "100000"), 1);
}

static void clashing_outputs_are_refused_before_any_work(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("in", 2);
    expect(cli("run", "p.yaml", "in", "-o", "in"), 2, "would overwrite the input in/0.nii");
    require(symlink("in", "link") == 0);
    expect(cli("run", "p.yaml", "in/1.nii", "-o", "link"), 2, "would overwrite the input in/1.nii");
    write_npy("in/1.npy", "<f8", "(1, 2)", (double[]){1, 2}, 16);
    expect(cli("run", "p.yaml", "in", "-o", "out", "--format", "npy"), 2,
           "both be written to out/1.npy");
    assert_false(exists("out") || exists("in/.corelane"));
}

static void a_dry_run_lists_outputs_and_writes_nothing(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("in", 2);
    const char *out = expect(cli("run", "p.yaml", "in", "-o", "out", "--dry-run", "--workers", "1",
                                 "--memory", "0.5G"),
                             0, "2 to do")
                          .out;
    require(strstr(out, "out/1.nii  1 x 4 x 3 x 2 float32, 2 x 2 x 2 mm, RAS\n"));
    require(strstr(out, "Layout: 1 worker") && strstr(out, "512.0 MiB"));
    write_text("in/bad.nii", "no header");
    write_scan("in/large.nii", (int16_t[]){128, 128, 64}, 1, NULL);
    const json_t *report = parse_json(
        expect(cli("run", "p.yaml", "in", "-o", "out", "--dry-run", "--json"), 1, "in/bad.nii")
            .out);
    assert_int_equal(integer_at(report, "items/0/outputs/0/shape/1"), 4);
    json_int_t bytes = integer_at(report, "summary/sample_memory_bytes");
    require(bytes > 0 && bytes == integer_at(report, "items/3/plan/scratch_bytes"));
    assert_false(exists("out"));
}

static void a_sample_over_the_budget_fails_alone_as_the_dry_run_says(void **state) {
    (void)state;
    /* The product needs all of its operands at once. */
    write_text("p.yaml", "- zoom: {zoom: 12, keep_size: false}\n- bmm: {inputs: [image, image]}\n");
    write_scan("in/0.nii", (int16_t[]){4, 4, 4}, 1, NULL);
    write_scan("in/1.nii", (int16_t[]){4, 4, 4}, 1, NULL);
    write_scan("in/large.nii", (int16_t[]){32, 32, 32}, 1, NULL);
    struct outcome outcomes[] = {
        expect(cli("run", "p.yaml", "in", "-o", "out", "--memory", "64M", "--dry-run"), 1,
               "2 to do, 1 would fail"),
        expect(cli("run", "p.yaml", "in", "-o", "out", "--memory", "64M"), 1, "2 done"),
    };
    for (int i = 0; i < 2; i++)
        require(strstr(outcomes[i].err, "in/large.nii") && strstr(outcomes[i].err, "(bmm)") &&
                strstr(outcomes[i].err, "needs") && strstr(outcomes[i].err, "budget is 64"));
}

static void one_cut_jpeg_among_ten_fails_alone(void **state) {
    (void)state;
    uint8_t pixels[64 * 64];
    uint64_t seed = 35;
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)random_bits(&seed);
    write_npy("noise.npy", "|u1", "(1, 64, 64)", pixels, sizeof pixels);
    expect(cli("convert", "noise.npy", "-o", "noise.jpg", "--quality", "90"), 0, "");
    size_t bytes;
    const char *jpeg = read_bytes("noise.jpg", &bytes);
    for (int i = 0; i < 10; i++)
        write_bytes(format("in/%d.jpg", i), jpeg, i == 4 ? bytes / 2 : bytes);
    write_text("p.yaml", "- flip: {spatial_axis: 1}\n");
    struct outcome outcome =
        expect(cli("run", "p.yaml", "in", "-o", "out", "--json"), 1, "in/4.jpg");
    assert_int_equal(count_in(outcome.err, "corelane: "), 1);
    assert_int_equal(count_files("out", NULL), 9);
    const json_t *report = parse_json(outcome.out);
    assert_int_equal(integer_at(report, "summary/done"), 9);
    assert_string_equal(text_at(report, "items/4/status"), "failed");
    assert_string_equal(text_at(report, "items/5/outputs/0/path"), "out/5.jpg");
    require(strstr(outcome.err, "Time in workers") &&
            json_array_size(json_at(report, "steps")) >= 2);
}

static void fail_fast_leaves_the_rest_undone(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("in", 200);
    write_text("in/0.nii", "no header");
    const json_t *report = parse_json(
        expect(cli("run", "p.yaml", "in", "-o", "out", "--fail-fast", "--workers", "1", "--json"),
               1, "in/0.nii")
            .out);
    require(integer_at(report, "summary/not_run") > 0 && count_files("out", NULL) < 199);
}

static void a_terminal_gets_a_bar_and_a_log_does_not(void **state) {
    (void)state;
    write_text("p.yaml", HALVE);
    write_scans("in", 2);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    require(terminal >= 0 && unlockpt(terminal) == 0 && setenv("TERM", "xterm", 1) == 0);
    int side = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    expect(cli_finish(cli_start(WORDS("run", "p.yaml", "in", "-o", "out"), side)), 0, "");
    char shown[4096] = "";
    require(read(terminal, shown, sizeof shown - 1) > 0 && strstr(shown, "\r[") &&
            strstr(shown, "/2 ("));
    close(side);
    close(terminal);
    require(!strchr(expect(cli("run", "p.yaml", "in", "-o", "log"), 0, "2 done").err, '\r'));
}

static void the_brain_example_stacks_four_files_and_makes_three_regions(void **state) {
    (void)state;
    const char *const names[] = {"flair", "t1", "t1ce", "t2", "seg"};
    for (int i = 0; i < 10; i++)
        write_scan(format("00%d/%s.nii.gz", 1 + i / 5, names[i % 5]), (int16_t[]){8, 6, 4}, 1,
                   NULL);
    write_text("m.csv", read_bytes(example("brain_mr.csv"), NULL));
    expect(cli("run", example("brain_mr.yaml"), "m.csv", "-o", "out"), 0, "2 done");
    const json_t *files =
        parse_json(cli("info", "--json", "out/002/flair.nii.gz", "out/002/seg.nii.gz").out);
    assert_int_equal(integer_at(files, "0/shape/0"), 4);
    assert_int_equal(integer_at(files, "1/shape/0"), 3);
}

static void the_preview_shows_the_label_where_the_pipeline_moves_it(void **state) {
    (void)state;
    enum { WIDTH = 948, ROW = 358, HEIGHT = 12 + 2 * ROW, MIDDLE = 12 + 46 + 150 };
    int32_t label[4 * 4 * 4];
    for (int i = 0; i < 4 * 4 * 4; i++)
        label[i] = i % 4 < 2;
    write_scan("image.nii", (int16_t[]){4, 4, 4}, 1, NULL);
    write_scan("organ.nii", (int16_t[]){4, 4, 4}, 1, label);
    write_text("p.yaml", "labels: [organ]\nsteps:\n  - orientation: LAS\n");
    expect(cli("preview", "p.yaml", "--input", "image=image.nii", "--input", "organ=organ.nii",
               "-o", "p.png"),
           0, "LAS");
    expect(cli("convert", "p.png", "-o", "p.npy"), 0, "");
    const uint8_t(*pixels)[HEIGHT][WIDTH] =
        read_npy("p.npy", "|u1", sizeof(uint8_t[3][HEIGHT][WIDTH]));
    for (int row = 0; row < 2; row++) {
        for (int side = 0; side < 2; side++) {
            int y = MIDDLE + row * ROW, x = 12 + 75 + 150 * side;
            assert_int_equal(pixels[0][y][x] != pixels[2][y][x], row == side);
        }
    }
    expect(cli("preview", example("ct.yaml"), "image.nii", "-o", "p.png", "--channel", "1"), 1,
           "no channel 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cli_test(outputs_keep_their_paths_below_the_common_folder),
        cli_test(a_folder_gives_only_its_visible_images),
        cli_test(paired_folders_and_a_manifest_give_the_same_files),
        cli_test(an_image_and_label_on_different_grids_are_both_named),
        cli_test(one_file_can_serve_every_sample),
        cli_test(keys_that_a_pipeline_makes_are_written_beside_the_first),
        cli_test(a_wrong_pipeline_stops_the_run_before_any_work),
        cli_test(a_slip_in_yaml_is_named_with_its_place),
        cli_test(a_layout_that_is_cut_back_warns_once),
        cli_test(clashing_outputs_are_refused_before_any_work),
        cli_test(a_dry_run_lists_outputs_and_writes_nothing),
        cli_test(a_sample_over_the_budget_fails_alone_as_the_dry_run_says),
        cli_test(one_cut_jpeg_among_ten_fails_alone),
        cli_test(fail_fast_leaves_the_rest_undone),
        cli_test(a_terminal_gets_a_bar_and_a_log_does_not),
        cli_test(the_brain_example_stacks_four_files_and_makes_three_regions),
        cli_test(the_preview_shows_the_label_where_the_pipeline_moves_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
