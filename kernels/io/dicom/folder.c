#include "kernels/io/dicom/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom.h"

/* False for a folder, a device, and a file in another format. */
static bool read_header(const char *path, const char *choice, struct found_file *found) {
    struct input input;
    corelane_status status = input_open(&input, path, &found->fault);
    bool is_other = input.identity.st_mode && !S_ISREG(input.identity.st_mode);
    bool is_dicom = status == CORELANE_OK && dicom_has_signature(input.head);
    static const uint8_t preamble[128];
    found->is_empty = status == CORELANE_OK && !is_other && input.size_bytes < 132 &&
                      memcmp(input.head, preamble, sizeof preamble) == 0;
    if (is_dicom)
        status = dicom_file_read(found->file, &input, choice, &found->fault);
    else if (status == CORELANE_OK && dicom_has_suffix(path))
        status = fail(&found->fault, CORELANE_FORMAT, "the file is %s",
                      found->is_empty ? "empty" : "not DICOM, or is cut short");
    input_close(&input);
    found->fault.status = status;
    return !is_other && (is_dicom || found->is_empty || status != CORELANE_OK);
}

corelane_status folder_visit(const char *folder, const char *name, const char *choice,
                             found_fn *visit, void *context, corelane_error *err) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    struct found_file found;
    found.name = name;
    if (!(found.file = calloc(1, sizeof *found.file)))
        return fail_memory(err);
    found.file->series_number = NAN;
    corelane_status status =
        read_header(path, choice, &found) ? visit(context, &found, err) : CORELANE_OK;
    dicom_file_free(found.file);
    return status;
}

corelane_status folder_walk(const char *folder, const char *choice, found_fn *visit, void *context,
                            corelane_error *err) {
    DIR *listing = opendir(folder);
    if (!listing)
        return fail_errno(err, CORELANE_IO, "cannot read the folder");
    corelane_status status = CORELANE_OK;
    for (const struct dirent *entry;
         status == CORELANE_OK && (errno = 0, entry = readdir(listing));)
        if (entry->d_name[0] != '.' && entry->d_type != DT_DIR)
            status = folder_visit(folder, entry->d_name, choice, visit, context, err);
    if (status == CORELANE_OK && errno)
        status = fail_errno(err, CORELANE_IO, "cannot read the folder");
    closedir(listing);
    return status;
}
