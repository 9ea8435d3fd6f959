#include "kernels/io/reader_open.h"

#include <string.h>

#include "kernels/io/gzip_read.h"
#include "kernels/io/module.h"
#include "proto/os.h"

static corelane_status open_format(struct reader *reader, const struct format *format,
                                   const struct file_head *head, corelane_error *err) {
    TRY(monai_readers_choose(&reader->options.monai_readers, format->monai_readers, reader->path,
                             &reader->monai_reader, err));
    reader->format = format;
    return format->open(reader, head, err);
}

/* A store has a marker, so it is tried first. Slices are known only by looking into files. */
static corelane_status open_folder(struct reader *reader, corelane_error *err) {
    for (int has_slices = 0; has_slices <= 1; has_slices++) {
        for (const struct format *const *each = format_table; *each; each++) {
            const struct format *format = *each;
            if (format->claims_folder && (format->slice_signature != NULL) == has_slices &&
                format->claims_folder(reader->input.path)) {
                TRY(module_load(&format, err));
                return open_format(reader, format, &(struct file_head){0}, err);
            }
        }
    }
    return reader_refuse_folder(err);
}

static corelane_status open_contents(struct reader *reader, corelane_error *err) {
    reader->is_gzip = gzip_has_magic(&reader->input);
    struct file_head head;
    TRY(reader_peek(reader, head.data, sizeof head.data, &head.bytes, err));
    const struct format *format;
    TRY(format_for_input(&head, reader->is_gzip, &format, err));
    return open_format(reader, format, &head, err);
}

static bool find_header(const char *path, char header[PATH_MAX]) {
    const struct format *format;
    return format_find_suffix(path, &format) &&
           suffix_find_partner(format->suffixes, path, SUFFIX_DATA, header);
}

corelane_status reader_open(struct reader *reader, const char *path,
                            const struct read_options *options, corelane_error *err) {
    *reader = (struct reader){.path = path, .options = *options, .input.fd = -1};
    char partner[PATH_MAX];
    const char *series = os_path_choice(path, partner);
    if ((series || find_header(path, partner)) && !(reader->partner_path = strdup(partner)))
        return fail_memory(err);
    reader->options.series = series ?: options->series;
    TRY(input_open(&reader->input, reader->partner_path ? reader->partner_path : path, err));
    return reader->input.kind == INPUT_FOLDER ? open_folder(reader, err)
                                              : open_contents(reader, err);
}

corelane_status reader_open_bytes(struct reader *reader, const char *name, const void *data,
                                  size_t bytes, const struct read_options *options,
                                  corelane_error *err) {
    *reader = (struct reader){.path = name, .options = *options};
    input_open_memory(&reader->input, name, data, bytes);
    return open_contents(reader, err);
}
