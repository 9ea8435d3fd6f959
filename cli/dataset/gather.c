#include "gather.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "manifest.h"
#include "manifest_parse.h"
#include "nnunet.h"
#include "output.h"
#include "pairs.h"
#include "path.h"
#include "pool.h"
#include "series.h"
#include "text.h"

enum { MAX_LABEL_LOOKS = 16 };

struct dataset_gather {
    const struct gather_request *request;
    struct listing_rules rules;
    struct dataset *dataset;
    bool has_several, has_manifest;
    corelane_error *err;
};

/* ---- Manifests ---- */

/* NULL after a failure. A zero byte follows the text. */
static char *read_file(const char *path, size_t *bytes, corelane_error *err) {
    FILE *file = fopen(path, "rbe");
    char *text = NULL, chunk[1 << 16];
    FILE *copy = file ? open_memstream(&text, bytes) : NULL;
    size_t total = 0;
    for (size_t count; copy && total <= MANIFEST_MAX_BYTES && !ferror(copy) &&
                       (count = fread(chunk, 1, sizeof chunk, file));)
        total += fwrite(chunk, 1, count, copy);
    bool is_read = copy && feof(file) && !ferror(copy);
    if (!is_read)
        error_format(err, "cannot read %s: %s", path,
                     total > MANIFEST_MAX_BYTES ? "it is over 1 GiB" : strerror(errno));
    if (copy)
        fclose(copy);
    if (file)
        fclose(file);
    if (!is_read)
        free(text);
    return is_read ? text : NULL;
}

/* A manifest written on Windows separates folders by backslashes. */
static void turn_backslashes(char *path, size_t folder_length) {
    if (strchr(path, '\\') && access(path, F_OK) != 0)
        for (char *letter = path + strnlen(path, folder_length); *letter; letter++)
            *letter = *letter == '\\' ? '/' : *letter;
}

static bool add_manifest(struct dataset_gather *gather, const char *path) {
    struct dataset *dataset = gather->dataset;
    size_t bytes, first_input = dataset->input_count, first_sample = dataset->sample_count;
    bool has_name = path_descriptor(path) < 0;
    if (!has_name && arguments_has(gather->request->arguments, "slurm"))
        return refuse(gather->err, "Slurm's tasks cannot read %s; save it to a file first", path);
    char *text = read_file(path, &bytes, gather->err);
    if (!text)
        return false;
    char *folder = has_name ? path_folder(path) : text_copy(".");
    struct dataset_manifest manifest = {path,
                                        folder,
                                        arguments_value(gather->request->arguments, "section"),
                                        dataset,
                                        gather->request->sections,
                                        folder_is_source};
    json_t *nnunet = nnunet_parse(text, bytes);
    bool is_valid = nnunet ? nnunet_add(&manifest, nnunet, gather->err)
                           : manifest_parse(&manifest, text, bytes, gather->err);
    json_decref(nnunet);
    if (!is_valid && !has_name && strlen(text) < bytes)
        error_format(gather->err, DATASET_NAMELESS, path);
    for (size_t i = first_input; is_valid && i < dataset->input_count; i++) {
        turn_backslashes(dataset->inputs[i].path, strlen(folder));
        dataset_cover(dataset, dataset->keys[dataset->inputs[i].slot.key].name,
                      gather->request->current, dataset->inputs[i].path, false);
    }
    if (is_valid)
        filter_samples(gather->rules.filter, dataset, first_sample, folder);
    gather->has_manifest = true;
    free(folder);
    free(text);
    return is_valid;
}

/* A manifest's keys were put in lower case. Each now takes the spelling that the pipeline has for
 * it, and a lone key that means nothing to the pipeline becomes "image", like a lone file. */
static void respell_keys(struct dataset *dataset, const char *pipeline_text) {
    for (size_t i = 0; i < dataset->key_count; i++) {
        char *name = dataset->keys[i].name, *quoted = text_format("\"%s\"", name);
        const char *found = strstr(pipeline_text, quoted);
        found = found ? found : strcasestr(pipeline_text, quoted);
        if (found)
            memcpy(name, found + 1, strlen(name));
        else if (dataset->key_count == 1 && !dataset_sounds_like_label(name))
            memcpy(name, "image", sizeof "image");
        free(quoted);
    }
}

/* ---- Files and folders ---- */

/* Takes `path`. Its tail, for the filter, starts at `tail_at`. */
static bool add_lone_file(struct dataset_gather *gather, char *path, size_t tail_at) {
    struct key_slot slot = {0};
    if (!filter_keeps_file(gather->rules.filter, path, path + tail_at)) {
        free(path);
        return true;
    }
    bool is_valid = dataset_slot(gather->dataset, "image", &slot, gather->err);
    dataset_add(gather->dataset, slot, path);
    return is_valid && dataset_end_sample(gather->dataset, gather->err);
}

/* A folder means each of its files, as it did before layouts were known. */
static void advise_on_layout(const char *folder) {
    char *path = path_join(folder, "dataset.json");
    size_t bytes;
    struct stat status;
    bool is_there = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    char *text = is_there ? read_file(path, &bytes, &(corelane_error){0}) : NULL;
    json_t *nnunet = text ? nnunet_parse(text, bytes) : NULL;
    if (nnunet)
        print_warning("each file in %s is a sample of its own; for nnU-Net's cases, with their "
                      "channels and labels, give %s",
                      folder, path);
    json_decref(nnunet);
    free(text);
    free(path);
}

/* Where there are several inputs, patterns see a folder's own name too. */
static bool add_folder(struct dataset_gather *gather, const char *path) {
    char *joined = path_join(path, "");
    size_t end = strlen(joined), start = end;
    if (gather->has_several && end > 1)
        for (start--; start > 0 && joined[start - 1] != '/';)
            start--;
    struct filter_marks marks = {0};
    filter_mark(gather->rules.filter, joined, joined + start, &marks);
    free(joined);
    advise_on_layout(path);
    struct listing listing = {0};
    bool is_valid = marks.is_excluded || listing_read(path, &gather->rules, &listing, gather->err);
    dataset_cover(gather->dataset, "image", gather->request->current, path,
                  !listing_has_itself(&listing));
    for (size_t i = 0; is_valid && i < listing.count; i++)
        is_valid = add_lone_file(gather, listing_path(path, listing.names[i]),
                                 *listing.names[i] ? start : 0);
    listing_free(&listing);
    return is_valid;
}

static bool add_operand(struct dataset_gather *gather, const char *path) {
    struct stat status;
    bool exists = stat(path, &status) == 0, is_folder = exists && S_ISDIR(status.st_mode);
    int problem = errno;
    if (!exists && !manifest_is_file(path) && !series_is_path(path))
        return refuse(gather->err, "cannot read %s: %s", text_excerpt(path).text,
                      strerror(problem));
    if (!is_folder && (path_kind(path) == FILE_MANIFEST || path_descriptor(path) >= 0))
        return add_manifest(gather, path);
    if (is_folder)
        return add_folder(gather, path);
    dataset_cover(gather->dataset, "image", gather->request->current, path, false);
    return add_lone_file(gather, text_copy(path), 0);
}

/* A line that names no file as it stands may be a comment, or have blanks around its path. */
static char *tidy_line(char *line) {
    if (access(line, F_OK) == 0)
        return line;
    line += strspn(line, " \t");
    size_t length = *line == '#' ? 0 : strlen(line);
    while (length > 0 && strchr(" \t", line[length - 1]))
        length--;
    line[length] = '\0';
    turn_backslashes(line, 0);
    return line;
}

/* Each line is an operand. With zero bytes between them instead, names may hold anything. */
static bool add_listed(struct dataset_gather *gather, const char *list) {
    size_t bytes, line = 1, count = 0;
    char *text = read_file(list, &bytes, gather->err);
    if (!text)
        return false;
    char *decoded = manifest_is_utf16(text, bytes) ? manifest_decode(text, bytes) : NULL;
    char *next = decoded ? decoded : text, *end = decoded ? strchr(decoded, '\0') : text + bytes;
    const char *separators = next + strlen(next) < end ? "" : "\r\n";
    next += strncmp(next, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    bool is_valid = true;
    for (; is_valid && next < end && !is_interrupted(); line++) {
        char *path = next;
        size_t length = strcspn(path, separators);
        next += length + (strncmp(path + length, "\r\n", 2) == 0 ? 2 : 1);
        path[length] = '\0';
        if (!*(path = tidy_line(path)))
            continue;
        count++;
        if (!(is_valid = add_operand(gather, path))) {
            corelane_error cause = *gather->err;
            error_format(gather->err, "%s:%zu: %s", list, line, cause.message);
        }
    }
    free(decoded);
    free(text);
    return is_valid && (count > 0 || refuse(gather->err, "%s lists no inputs", list));
}

/* Some files, such as a DICOM SEG, say that they are labels. */
static bool says_label(corelane_pool *pool, const char *path) {
    corelane_tensor *file = NULL;
    corelane_job *job = NULL;
    corelane_view view;
    corelane_error ignored;
    bool is_label = corelane_tensor_file(&path, 1, NULL, 0, &file, &ignored) == CORELANE_OK &&
                    pool_describe(pool, file, &view, &job, &ignored) && view.is_label;
    corelane_job_release(job);
    corelane_tensor_release(file);
    return is_label;
}

/* Labels that come in as images would be blended and windowed without a word. Once many files have
 * said that they are labels, the rest of their format are believed to be so too. */
static void warn_of_unmarked_labels(const struct dataset *dataset, corelane_pool *pool) {
    const struct suffix *trusted = NULL;
    for (size_t i = 0, looks = 0; i < dataset->input_count && !is_interrupted(); i++) {
        const char *path = dataset->inputs[i].path, *tail = path + strlen(path);
        for (int slashes = 0; tail > path && (slashes += tail[-1] == '/') < 2;)
            tail--;
        if (!dataset_sounds_like_label(tail) || suffix_find(path) == trusted)
            continue;
        if (!says_label(pool, path)) {
            print_warning("%s is treated as an image; if it holds categories, add --label, or pair "
                          "it with --input image=DIR --input label=DIR",
                          path);
            return;
        }
        trusted = ++looks >= MAX_LABEL_LOOKS ? suffix_find(path) : NULL;
    }
}

/* ---- The whole ---- */

static bool add_samples(struct dataset_gather *gather) {
    const struct arguments *arguments = gather->request->arguments;
    bool is_valid = !arguments_has(arguments, "input") ||
                    pairs_add(arguments, &gather->rules, gather->request->sections,
                              gather->request->current, gather->dataset, gather->err);
    for (size_t i = 0; is_valid && i < gather->request->operand_count; i++)
        is_valid = add_operand(gather, gather->request->operands[i]);
    for (size_t i = 0; is_valid && i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].flag->name, "files-from") == 0)
            is_valid = add_listed(gather, arguments->given[i].value);
    if (!is_valid)
        return false;
    filter_warn_of_unused(gather->rules.filter);
    return gather->dataset->sample_count > 0 ||
           refuse(gather->err, "--include and --exclude leave no input");
}

static bool add_inputs(struct dataset_gather *gather) {
    const struct arguments *arguments = gather->request->arguments;
    const char *root = arguments_value(arguments, "root");
    bool has_keyed = arguments_has(arguments, "input");
    if (!add_samples(gather) ||
        (root && !dataset_set_root(gather->dataset, gather->request->current, root, gather->err)))
        return false;
    if (arguments_has(arguments, "section") && !gather->has_manifest)
        return refuse(gather->err, "--section needs a JSON manifest");
    if (gather->has_manifest)
        respell_keys(gather->dataset, gather->request->pipeline_text);
    if (!has_keyed && !arguments->label && gather->dataset->key_count == 1 &&
        dataset_find_key(gather->dataset, "image") == 0)
        warn_of_unmarked_labels(gather->dataset, gather->request->pool);
    if (arguments->label && (has_keyed || gather->dataset->key_count > 1))
        return refuse(gather->err, "--label is for inputs without keys; leave it out, and name "
                                   "the keys under `labels:` in the pipeline");
    gather->dataset->keys[0].is_label = arguments->label;
    return true;
}

bool gather_samples(const struct gather_request *request, struct dataset *dataset,
                    corelane_error *err) {
    struct filter filter = filter_make(request->arguments);
    char *series = series_choice(request->sections, "image");
    struct dataset_gather gather = {
        request, {request->skip, &filter, request->pool, series}, dataset, .err = err};
    gather.has_several =
        request->operand_count > 1 || arguments_has(request->arguments, "files-from");
    bool is_valid = add_inputs(&gather);
    free(series);
    filter_free(&filter);
    return is_valid;
}
