#include "kernels/io/volume_write.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void volume_add_lengths(struct file_writer *writer, const struct placement *placement) {
    for (int axis = 1; axis <= placement->axis_count; axis++)
        text_add(&writer->preamble, " %" PRId64,
                 axis < writer->view.ndim ? writer->view.shape[axis] : 1);
}

corelane_status volume_detach(struct file_writer *writer, const char *data_suffix,
                              corelane_error *err) {
    const char *slash = strrchr(writer->path, '/'), *name = slash ? slash + 1 : writer->path;
    int stem_length = (int)(strrchr(name, '.') - name);
    if (stem_length + strlen(data_suffix) > NAME_MAX)
        return fail(err, CORELANE_INVALID, "the name of its data file would be too long");
    /* Readers would take a % for a pattern of numbered files. */
    if (strpbrk(name, "%\r\n"))
        return fail(err, CORELANE_INVALID,
                    "a header cannot name a data file that has a %% or a line end in its name");
    bool needs_folder = strchr(" \t", *name) || strncmp(name, "LIST", 4) == 0;
    text_add(&writer->preamble, "%s%.*s%s\n", needs_folder ? "./" : "", stem_length, name,
             data_suffix);
    writer->data_suffix = data_suffix;
    return CORELANE_OK;
}

static bool exists_beside(const char *header, const char *suffix) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", (int)(strrchr(header, '.') - header), header, suffix);
    return access(path, F_OK) == 0;
}

corelane_status volume_begin(struct file_writer *writer, corelane_error *err) {
    const char *other = path_has_suffix(writer->path, ".mhd") ? ".nhdr" : ".mhd";
    if (writer->data_suffix && strcmp(writer->data_suffix, ".raw") == 0 &&
        exists_beside(writer->path, ".raw") && exists_beside(writer->path, other))
        return fail(err, CORELANE_IO,
                    "its data would replace the .raw file of the %s header beside it; choose "
                    "another name",
                    other);
    return raw_begin(writer, err);
}
