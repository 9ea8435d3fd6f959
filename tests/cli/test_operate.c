/* `corelane OP`, convert, info, ops, help and completion. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "drive.h"

static void nearest_zoom_keeps_int32_values_from_file_to_file(void **state) {
    (void)state;
    const int32_t values[] = {0, 16777217, 576073732};
    write_scan("in.nii", (int16_t[]){3, 1, 1}, 1, values);
    const char *const ways[][2] = {{"--mode", "nearest"}, {"--label", "--quiet"}};
    for (int way = 0; way < 2; way++) {
        expect(cli("zoom", "in.nii", "-o", "out.nii", "--zoom", "2,1,1", "--keep-size", "false",
                   ways[way][0], ways[way][1]),
               0, "");
        size_t bytes;
        const char *file = read_bytes("out.nii", &bytes);
        assert_int_equal(bytes, NIFTI_DATA_AT + 6 * sizeof(int32_t));
        assert_int_equal(file[NIFTI_TYPE_AT], 8);
        for (int i = 0; i < 6; i++)
            assert_int_equal(((const int32_t *)(file + NIFTI_DATA_AT))[i], values[i / 2]);
    }
}

static void zoom_notes_its_default_size_only_when_that_was_not_chosen(void **state) {
    (void)state;
    write_scans(".", 1);
    const json_t *result = parse_json(
        expect(cli("zoom", "0.nii", "-o", "a.nii", "--zoom=2", "--json"), 0, "crops or pads").out);
    assert_int_equal(integer_at(result, "outputs/0/shape/1"), 8);
    assert_string_equal(cli("zoom", "--keep-size", "0.nii", "-o", "b.nii", "--zoom", "2").err, "");
    assert_string_equal(cli("zoom", "0.nii", "-o", "c.nii", "--zoom", "2", "--quiet").err, "");
}

static void solve_writes_each_output_that_is_asked_for(void **state) {
    (void)state;
    write_npy("a.npy", "<f8", "(2, 2)", (double[]){0, 2, 4, 0}, 32);
    write_npy("b.npy", "<f8", "(2,)", (double[]){6, 8}, 16);
    expect(cli("solve", "a.npy", "b.npy", "-o", "x.npy", "--lu", "lu.npy", "--pivots", "p.npy"), 0,
           "");
    assert_memory_equal(read_npy("x.npy", "<f8", 16), ((double[]){2, 3}), 16);
    assert_memory_equal(read_npy("lu.npy", "<f8", 32), ((double[]){4, 0, 0, 2}), 32);
    assert_memory_equal(read_npy("p.npy", "<i4", 8), ((int32_t[]){2, 2}), 8);
    write_npy("a.npy", "<f8", "(2, 2)", (double[]){1, 2, 2, 4}, 32);
    expect(cli("solve", "a.npy", "b.npy", "-o", "y.npy"), 1, "singular");
    assert_false(exists("y.npy"));
}

static void negative_values_and_nested_lists_parse(void **state) {
    (void)state;
    write_npy("in.npy", "<f4", "(1, 3)", (float[]){-100, 0, 100}, 12);
    expect(cli("scale-intensity-range", "in.npy", "-o", "out.npy", "--a-min", "-100", "--a-max",
               "1e2", "--b-min", "-1", "--b-max", "1", "--clip"),
           0, "");
    assert_memory_equal(read_npy("out.npy", "<f4", 12), ((float[]){-1, 0, 1}), 12);
    write_npy("in.npy", "|u1", "(1, 3)", (uint8_t[]){1, 2, 4}, 3);
    const json_t *result = parse_json(
        expect(cli("label_regions", "in.npy", "-o", "out.npy", "--regions", "[1,2],[4]", "--json"),
               0, "")
            .out);
    assert_int_equal(integer_at(result, "outputs/0/shape/0"), 2);
}

static void like_gives_the_other_file_s_grid(void **state) {
    (void)state;
    write_scans(".", 1);
    write_scan("grid.nii", (int16_t[]){4, 3, 2}, 2, NULL);
    const json_t *result = parse_json(
        expect(cli("resample_to_match", "0.nii", "--like", "grid.nii", "-o", "out.nii", "--json"),
               0, "")
            .out);
    assert_int_equal(integer_at(result, "outputs/0/shape/1"), 4);
    assert_near(json_number_value(json_at(result, "outputs/0/spacing/2")), 2, 0);
    expect(cli("resample_to_match", "0.nii", "-o", "out.nii"), 2, "--like FILE");
}

static void wrong_usage_is_status_2_and_names_the_fix(void **state) {
    (void)state;
    write_scans(".", 1);
    expect(cli("zom", "0.nii"), 2, "did you mean zoom?");
    expect(cli("zoom", "0.nii", "-o", "o.nii", "--zoom", "2", "--keep", "false"), 2,
           "did you mean --keep-size?");
    expect(cli("zoom", "0.nii", "-o", "o.nii", "--zoom", "2", "--mode", "linaer"), 2, "linear");
    expect(cli("zoom", "0.nii", "-o", "o.nii", "--zoom", "big"), 2, "--zoom takes a number");
    expect(cli("zoom", "0.nii", "-o", "o.nii"), 2, "needs --zoom");
    expect(cli("zoom", "0.nii", "--zoom", "2"), 2, "needs --output");
    expect(cli("zoom", "0.nii", "-o", "o.nii", "--zoom"), 2, "--zoom needs a value");
    expect(cli("bmm", "0.nii", "-o", "o.npy"), 2, "1 input");
    expect(cli("convert", "0.nii", "-o", "o.npy", "--workers", "0"), 2,
           "--workers takes a whole number");
    expect(cli("convert", "0.nii", "-o", "o.npy", "--memory", "8X"), 2, "--memory takes a size");
    expect(cli("convert", "0.nii", "-o", "o.npy", "--share", "2/2"), 2, "--share takes I/N");
    expect(cli("info", "0.nii", "--seed", "1"), 2, "--seed does not apply to info");
    expect(cli("info", "0.nii", "--js"), 2, "did you mean --json?");
    assert_int_equal(count_files(".", NULL), 1);
}

static void an_operation_never_overwrites_its_input(void **state) {
    (void)state;
    write_scans(".", 1);
    require(symlink("0.nii", "link.nii") == 0);
    expect(cli("flip", "0.nii", "-o", "./0.nii"), 2, "never overwritten");
    expect(cli("convert", "link.nii", "-o", "0.nii"), 2, "never overwritten");
    expect(cli("solve", "a.npy", "b.npy", "-o", "x.npy", "--lu", "./x.npy"), 2, "two outputs");
    /* Patches are numbered, so the name that was given is not the one written. */
    write_scan("p_1.nii", (int16_t[]){8, 6, 4}, 1, NULL);
    expect(cli("rand_crop_by_pos_neg_label", "p_1.nii", "0.nii", "-o", "p.nii", "--spatial-size",
               "2", "--num-samples", "2"),
           2, "never overwritten");
}

static void convert_and_info_keep_values_and_geometry(void **state) {
    (void)state;
    write_scan("in.nii", (int16_t[]){2, 3, 1}, 1.5f, (int32_t[]){0, 1, 2, 3, 4, 5});
    expect(cli("convert", "in.nii", "-o", "deep/er/in.nii.gz"), 0, "");
    expect(cli("convert", "deep/er/in.nii.gz", "-o", "in.npy"), 0, "");
    assert_memory_equal(read_npy("in.npy", "<i4", 24), ((int32_t[]){0, 2, 4, 1, 3, 5}), 24);
    const json_t *files = parse_json(
        expect(cli("info", "deep/er/in.nii.gz", "gone.nii", "--json"), 1, "gone.nii").out);
    assert_string_equal(text_at(files, "0/dtype"), "int32");
    assert_string_equal(text_at(files, "0/orientation"), "RAS");
    assert_near(json_number_value(json_at(files, "0/affine/1/1")), 1.5, 0);
    require(strstr(text_at(files, "1/error"), "gone.nii"));
    require(strstr(cli("info", "in.nii").out, "1 x 2 x 3 x 1"));
}

static void a_resampled_picture_keeps_its_type(void **state) {
    (void)state;
    write_npy("in.npy", "<u2", "(1, 2, 2)", (uint16_t[]){1000, 2000, 3000, 4000}, 8);
    expect(cli("convert", "in.npy", "-o", "in.png"), 0, "");
    expect(cli("resize", "in.png", "-o", "out.png", "--spatial-size", "1,1"), 0, "");
    expect(cli("convert", "out.png", "-o", "out.npy"), 0, "");
    assert_int_equal(*(const uint16_t *)read_npy("out.npy", "<u2", 2), 2500);
}

static void messages_spell_a_path_as_it_was_given(void **state) {
    (void)state;
    char folder[4096];
    require(getcwd(folder, sizeof folder));
    write_text("in/bad.nii", "no header");
    write_text("p.yaml", "[]");
    const char *const paths[] = {"in/bad.nii", "./in/../in/bad.nii",
                                 format("%s/in/bad.nii", folder)};
    for (int i = 0; i < 3; i++) {
        const char *start = format("corelane: %s: ", paths[i]);
        expect(cli("info", paths[i]), 1, start);
        expect(cli("convert", paths[i], "-o", "out.npy"), 1, start);
        expect(cli("preview", "p.yaml", paths[i], "-o", "out.png"), 1, start);
        expect(cli("run", "p.yaml", paths[i], "-o", "out"), 1, start);
    }
}

static void names_cannot_act_on_the_terminal(void **state) {
    (void)state;
    struct outcome outcome =
        expect(cli("info", "\033[2J\xff.nii", "--json"), 1, "\\x1b[2J\\xff.nii");
    require(!strchr(outcome.err, '\033') && parse_json(outcome.out));
}

static void a_plug_in_gets_flags_help_and_a_trace(void **state) {
    (void)state;
    const char *plugin = getenv("CORELANE_TEST_GATE");
    write_scans(".", 1);
    expect(cli("test.gate", "0.nii", "-o", "n.npy", "--folder", ".", "--plugin", plugin, "--trace",
               "trace.json"),
           0, "");
    assert_int_equal(*(const int64_t *)read_npy("n.npy", "<i8", 8), 8 * 6 * 4);
    const char *trace = read_bytes("trace.json", NULL);
    require(parse_json(trace) && strstr(trace, "test.gate"));
    require(strstr(cli("test.gate", "--help", "--plugin", plugin).out, "--length N"));
    require(strstr(cli("ops", "--plugin", plugin).out, "Counts the elements."));
    expect(cli("test.gate", "0.nii"), 2, "unknown command or operation");
}

static void every_listed_operation_is_described(void **state) {
    (void)state;
    const json_t *catalogue = parse_json(expect(cli("ops", "--json"), 0, "").out);
    const char *list = cli("ops").out;
    require(json_array_size(catalogue) >= 3);
    for (size_t i = 0; i < json_array_size(catalogue); i++)
        require(strstr(list, text_at(json_array_get(catalogue, i), "name")));
    require(strstr(cli("ops", "zoom").out, "keep_size"));
    require(strstr(cli("help", "zoom").out, "--keep-size [true|false]"));
    expect(cli("ops", "slove"), 2, "did you mean solve?");
}

static void completion_offers_commands_flags_and_choices(void **state) {
    (void)state;
    assert_string_equal(cli("complete", "--", "prev").out, "preview\n");
    assert_string_equal(cli("complete", "--", "run", "--dr").out, "--dry-run\n");
    assert_string_equal(cli("complete", "--", "ops", "zoo").out, "zoom\n");
    assert_string_equal(cli("complete", "--", "zoom", "a.nii", "--keep").out, "--keep-size\n");
    assert_string_equal(cli("complete", "--", "zoom", "--mode", "ne").out,
                        "nearest\nnearest-exact\n");
    assert_string_equal(cli("complete", "--", "zoom", "").out, "");
}

static void the_man_page_has_every_flag_of_run(void **state) {
    (void)state;
    const char *path = getenv("CORELANE_TEST_MANUAL");
    if (!path)
        skip();
    char *page = (char *)read_bytes(path, NULL), *end = page;
    for (const char *letter = page; *letter; letter++) /* drop roff's escapes */
        if (*letter != '\\' && *letter != '&')
            *end++ = *letter;
    *end = '\0';
    char *flags = (char *)cli("complete", "--", "run", "--").out;
    require(count_in(flags, "\n") > 20);
    /* Only workers know the flags of `load` and `save`, so the page says where to find them. */
    require(strstr(page, "corelane ops load and corelane ops save are flags too"));
    char *known = (char *)format("%s%s", cli("ops", "load").out, cli("ops", "save").out);
    for (char *mark = known; (mark = strchr(mark, '_'));)
        *mark = '-';
    for (const char *flag; (flag = strsep(&flags, "\n"));)
        require(strstr(page, flag) || strstr(known, format("\n  %s (", flag + 2)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cli_test(nearest_zoom_keeps_int32_values_from_file_to_file),
        cli_test(zoom_notes_its_default_size_only_when_that_was_not_chosen),
        cli_test(solve_writes_each_output_that_is_asked_for),
        cli_test(negative_values_and_nested_lists_parse),
        cli_test(like_gives_the_other_file_s_grid),
        cli_test(wrong_usage_is_status_2_and_names_the_fix),
        cli_test(an_operation_never_overwrites_its_input),
        cli_test(convert_and_info_keep_values_and_geometry),
        cli_test(a_resampled_picture_keeps_its_type),
        cli_test(messages_spell_a_path_as_it_was_given),
        cli_test(names_cannot_act_on_the_terminal),
        cli_test(a_plug_in_gets_flags_help_and_a_trace),
        cli_test(every_listed_operation_is_described),
        cli_test(completion_offers_commands_flags_and_choices),
        cli_test(the_man_page_has_every_flag_of_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
