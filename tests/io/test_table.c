/* A format is added by listing its descriptor. This program has a table of its own, with a format
 * whose tensor is a folder of two files. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "kernels/io/reader.h"
#include "tests/io/files.h"

static bool claims_folder(const char *path) {
    return path_has_suffix(path, ".halves");
}

static bool probe(const struct file_head *head) {
    (void)head;
    return false;
}

static corelane_status open_halves(struct reader *reader, const struct file_head *head,
                                   corelane_error *err) {
    (void)head;
    return reader_set_stored(reader, CORELANE_UINT8, 1, (int64_t[]){2}, err);
}

static struct read_plan plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    (void)reader, (void)thread_count;
    return (struct read_plan){*box};
}

static void name_half(const struct reader *reader, int64_t half, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%" PRId64, reader->path, half);
}

static corelane_status read_halves(struct reader *reader, const corelane_box *box, void *memory,
                                   void *scratch, corelane_threads *threads, corelane_error *err) {
    (void)scratch, (void)threads, (void)err;
    for (int64_t half = box->begin[0]; half < box->end[0]; half++) {
        char path[PATH_MAX];
        name_half(reader, half, path);
        ((uint8_t *)memory)[half - box->begin[0]] = file_bytes(path).data[0];
    }
    return CORELANE_OK;
}

static void list_halves(const struct reader *reader, source_file_fn *visit, void *context) {
    for (int64_t half = 0; half < 2; half++) {
        char path[PATH_MAX];
        name_half(reader, half, path);
        visit(context, path);
    }
}

static const struct format format_halves = {
    .name = "Halves",
    .suffixes = (const struct format_suffix[]){{".halves"}, {0}},
    .folder_markers = (const char *const[]){"0", NULL},
    .probe = probe,
    .open = open_halves,
    .plan_read = plan_read,
    .read_box = read_halves,
    .claims_folder = claims_folder,
    .list_files = list_halves,
};

const struct format *const format_table[] = {&format_nifti, &format_halves, NULL};

static void add_name(void *context, const char *path) {
    char *names = context;
    snprintf(names + strlen(names), 64 - strlen(names), "%s", strrchr(path, '/'));
}

static void assert_made_of(const char *path, const char *expected) {
    char names[64] = "";
    source_list_files(open_path(path, (struct load_options){0}), add_name, names);
    assert_string_equal(names, expected);
}

static void format_can_claim_a_folder(void **state) {
    (void)state;
    const char *path = temp_path("x.halves");
    require(mkdir(path, 0700) == 0);
    file_with("x.halves/0", (struct bytes){(uint8_t[]){7}, 1});
    file_with("x.halves/1", (struct bytes){(uint8_t[]){9}, 1});
    assert_values(load(path), 7, 9);
    assert_made_of(path, "/0/1");
    assert_refused(temp_path("."), CORELANE_IO, "is a folder");
}

static void source_lists_both_files_of_a_pair(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 2));
    struct bytes file = file_bytes(save("x.nii", &view));
    assert_made_of(temp_path("x.nii"), "/x.nii");
    memcpy(file.data + 344, "ni1", 4);
    const char *data = file_with("x.img.gz", bytes_gzip(file));
    assert_made_of(file_with("x.hdr", file), "/x.hdr/x.img.gz");
    assert_made_of(data, "/x.img.gz/x.hdr");
}

static void assert_report(json_t *report, const char *expected) {
    json_t *wanted = json_loads(expected, 0, NULL);
    require(json_equal(report, wanted));
    json_decref(wanted);
    json_decref(report);
}

static void messages_and_the_catalogue_follow_the_table(void **state) {
    (void)state;
    assert_refused(file_with("x", (struct bytes){(uint8_t[]){1}, 1}), CORELANE_FORMAT,
                   "the file is not NIfTI or Halves");
    corelane_error err;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 2, 2));
    const char *unwritten[] = {"x.png", "x.halves", "x.hdr"};
    for (size_t i = 0; i < COUNT_OF(unwritten); i++)
        assert_fails(try_save(temp_path(unwritten[i]), &view, NULL, &err), CORELANE_INVALID,
                     "must end in .nii.gz or .nii");
    assert_report(format_report_outputs(),
                  "[{\"name\": \"NIfTI\", \"suffixes\": [\".nii.gz\", \".nii\"]}]");
    assert_report(
        format_report_inputs(),
        "[{\"name\": \"NIfTI\", \"picture\": false, \"primary\": true, "
        "\"self_contained\": true, \"suffixes\": [\".nii.gz\", \".nii\"], "
        "\"header_suffixes\": [\".hdr\", \".hdr.gz\"], \"data_suffixes\": [\".img\", "
        "\".img.gz\"]}, "
        "{\"name\": \"Halves\", \"picture\": false, \"primary\": false, "
        "\"self_contained\": false, \"folder_markers\": [\"0\"], \"suffixes\": [\".halves\"], "
        "\"header_suffixes\": [], \"data_suffixes\": []}]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(format_can_claim_a_folder),
        FILES_TEST(source_lists_both_files_of_a_pair),
        FILES_TEST(messages_and_the_catalogue_follow_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
