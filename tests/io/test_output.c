#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/io/output.h"
#include "tests/io/files.h"

static int entries_in(const char *name) {
    DIR *folder = opendir(temp_path(name));
    require(folder);
    int count = -2;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static corelane_view picture(uint64_t seed) {
    return random_view(&seed, CORELANE_UINT8, SHAPE(1, 900, 400));
}

static void missing_folders_are_made_and_old_files_replaced(void **state) {
    (void)state;
    corelane_view first = picture(1), second = picture(2);
    save("new/a/imaging.nii.gz", &second);
    const char *paths[] = {save("new/a/imaging.nii.gz", &first),
                           save("new/b/imaging.nii.gz", &second)};
    assert_same_values(load(paths[0]), first);
    assert_same_values(load(paths[1]), second);
    assert_int_equal(entries_in("new/a"), 1);
}

static void full_disk_keeps_the_old_file_and_leaves_nothing_else(void **state) {
    (void)state;
    const char *names[] = {"full/x.nii", "full/x.nii.gz", "full/x.npy", "full/x.png", "full/x.jpg"};
    corelane_view old = picture(1), new = picture(2);
    struct rlimit before;
    require(getrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t size = file_bytes(save(names[i], &new)).size;
        struct bytes kept = file_bytes(save(names[i], &old));
        const size_t rooms[] = {0, 100, size / 2, size - 1};
        for (size_t room = 0; room < COUNT_OF(rooms); room++) {
            corelane_error err;
            require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){rooms[room], before.rlim_max}) == 0);
            corelane_status status = try_save(temp_path(names[i]), &new, NULL, &err);
            require(setrlimit(RLIMIT_FSIZE, &before) == 0);
            assert_fails(status, CORELANE_IO, names[i]);
            assert_same_bytes(file_bytes(temp_path(names[i])), kept);
            assert_int_equal(entries_in("full"), i + 1);
        }
    }
}

typedef corelane_status open_fn(struct output_file *output, const char *path, corelane_error *err);

/* Returns whether the half-written file had a name. */
static bool die_while_writing(open_fn *open_output, const char *path) {
    struct output_file output;
    corelane_error err;
    assert_ok(open_output(&output, path, &err));
    bool has_name = output.has_temp_name;
    output_close(&output);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        if (open_output(&output, path, NULL) == CORELANE_OK &&
            output_append(&output, "the first half", 14, NULL) == CORELANE_OK)
            raise(SIGKILL);
        _exit(1);
    }
    int status;
    require(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    return has_name;
}

static void killed_writer_leaves_no_file(void **state) {
    (void)state;
    bool had_name = die_while_writing(output_open, temp_path("killed/x.nii"));
    require(access(temp_path("killed/x.nii"), F_OK) != 0);
    assert_int_equal(entries_in("killed"), had_name);
}

static void finish_with(struct output_file *output, const char *text) {
    corelane_error err;
    assert_ok(output_append(output, text, strlen(text) + 1, &err));
    assert_ok(output_commit(output, &err));
    output_close(output);
    struct bytes file = file_bytes(output->path);
    assert_int_equal(file.size, strlen(text) + 1);
    assert_string_equal((char *)file.data, text);
}

static void named_leftover_is_taken_over_by_the_next_attempt(void **state) {
    (void)state;
    require(mkdir(temp_path("named"), 0700) == 0);
    const char *path = temp_path("named/x.nii");
    die_while_writing(output_open_named, path);
    require(access(path, F_OK) != 0 && entries_in("named") == 1);
    struct output_file output;
    corelane_error err;
    assert_ok(output_open_named(&output, path, &err));
    finish_with(&output, "whole");
    assert_int_equal(entries_in("named"), 1);
}

static void two_writers_of_one_path_do_not_mix(void **state) {
    (void)state;
    open_fn *const ways[] = {output_open, output_open_named};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct output_file first, second;
        corelane_error err;
        assert_ok(ways[i](&first, temp_path("both/x.nii"), &err));
        assert_ok(ways[i](&second, temp_path("both/x.nii"), &err));
        finish_with(&second, "the longer of the two");
        finish_with(&first, "short");
        assert_int_equal(entries_in("both"), 1);
    }
}

static void impossible_paths_are_errors_that_leave_nothing(void **state) {
    (void)state;
    corelane_view view = picture(1);
    corelane_error err;
    save("odd/taken.npy/inner.npy", &view);
    assert_fails(try_save(temp_path("odd/taken.npy"), &view, NULL, &err), CORELANE_IO, "taken.npy");
    assert_fails(try_save(temp_path("odd/taken.npy/inner.npy/x.npy"), &view, NULL, &err),
                 CORELANE_IO, "Not a directory");
    assert_fails(try_save(temp_path("odd/x.bmp"), &view, NULL, &err), CORELANE_INVALID, ".nii.gz");
    assert_int_equal(entries_in("odd"), 1);
}

static void spill_file_has_no_name_and_can_be_read_back(void **state) {
    (void)state;
    require(setenv("TMPDIR", temp_path("spill/temporary"), 1) == 0);
    const char *besides[] = {temp_path("spill/new/x.nii"), NULL};
    for (size_t i = 0; i < COUNT_OF(besides); i++) {
        corelane_error err;
        int fd;
        char text[4];
        assert_ok(output_open_unnamed(besides[i], &fd, &err));
        require(pwrite(fd, "abc", 4, 100) == 4 && pread(fd, text, 4, 100) == 4);
        assert_string_equal(text, "abc");
        assert_int_equal(entries_in(i == 0 ? "spill/new" : "spill/temporary"), 0);
        close(fd);
    }
}

static void opening_a_sink_touches_no_disk_and_closing_it_discards(void **state) {
    (void)state;
    const char *names[] = {"a/x.nii", "b/x.nii.gz", "c/x.png", "d/x.jpg"},
               *folders[] = {"a", "b", "c", "d"};
    corelane_view view = picture(1);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        corelane_error err;
        struct sink *sink;
        const corelane_arg *args[] = {&(corelane_arg){.integer = 95},
                                      &(corelane_arg){.flag = true}};
        assert_ok(sink_open(temp_path(names[i]), &view, NULL, args, 1, &sink, &err));
        require(access(temp_path(folders[i]), F_OK) != 0);
        assert_ok(sink_begin(sink, test_memory(sink_info(sink)->scratch_bytes), &err));
        assert_ok(sink_write_slab(sink, view.data, 300001, NULL, &err));
        sink_close(sink);
        assert_int_equal(entries_in(folders[i]), 0);
    }
}

static void stem_ends_before_the_formats_suffix(void **state) {
    (void)state;
    assert_int_equal(sink_stem_length("a.b/scan.v2.NII.gz"), strlen("a.b/scan.v2"));
    assert_int_equal(sink_stem_length("x.nii.jpeg"), strlen("x.nii"));
    assert_int_equal(sink_stem_length("a.b/x"), strlen("a.b/x"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(missing_folders_are_made_and_old_files_replaced),
        FILES_TEST(full_disk_keeps_the_old_file_and_leaves_nothing_else),
        FILES_TEST(killed_writer_leaves_no_file),
        FILES_TEST(named_leftover_is_taken_over_by_the_next_attempt),
        FILES_TEST(two_writers_of_one_path_do_not_mix),
        FILES_TEST(impossible_paths_are_errors_that_leave_nothing),
        FILES_TEST(spill_file_has_no_name_and_can_be_read_back),
        FILES_TEST(opening_a_sink_touches_no_disk_and_closing_it_discards),
        FILES_TEST(stem_ends_before_the_formats_suffix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
