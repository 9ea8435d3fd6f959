#include "kernels/io/dicom.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "kernels/io/module.h"

#define SIGNATURE "DICM"
#define SIGNATURE_AT 128
/* A data set starts with its character set, image type, date of creation or class. */
#define LAST_FIRST_ELEMENT 0x18

/* Old files have no preamble, and begin with an element of the meta group or of group 8. */
bool dicom_has_signature(const uint8_t *head) {
    if (memcmp(head + SIGNATURE_AT, SIGNATURE, 4) == 0)
        return true;
    bool is_big_endian = head[0] == 0, is_explicit = isupper(head[4]) && isupper(head[5]);
    int group = head[is_big_endian], element = head[2 + is_big_endian];
    if (head[!is_big_endian] || head[2 + !is_big_endian] || element > LAST_FIRST_ELEMENT)
        return false;
    if (is_explicit)
        return group == 8 || (group == 2 && !is_big_endian);
    /* It is a group's length, or else a text. */
    return group == 8 && !is_big_endian && !memcmp(head + 5, "\0\0", 3) &&
           (element == 0 ? head[4] == 4 && head[12] == 8
                         : head[4] % 2 == 0 && (isalnum(head[8]) || head[8] == '\\'));
}

bool dicom_has_suffix(const char *path) {
    for (const struct format_suffix *suffix = format_dicom.suffixes; suffix->text; suffix++)
        if (path_has_suffix(path, suffix->text))
            return true;
    return false;
}

static bool probe(const struct file_head *head) {
    return dicom_has_signature(head->data);
}

static bool claims_folder(const char *folder) {
    DIR *listing = opendir(folder);
    bool has_dicom = false;
    for (const struct dirent *entry; listing && !has_dicom && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.')
            continue;
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        struct input input;
        has_dicom = input_open(&input, path, NULL) == CORELANE_OK && input.kind == INPUT_FILE &&
                    (dicom_has_signature(input.head) || dicom_has_suffix(path));
        input_close(&input);
    }
    if (listing)
        closedir(listing);
    return has_dicom;
}

const struct format format_dicom = {
    .name = "DICOM",
    .suffixes = (const struct format_suffix[]){{".dcm"}, {".dicom"}, {".ima"}, {0}},
    .is_self_contained = true,
    .slice_signature = SIGNATURE,
    .slice_signature_at = SIGNATURE_AT,
    .monai_readers = MONAI_ITK | MONAI_PYDICOM,
    .probe = probe,
    .claims_folder = claims_folder,
    .module = &(struct format_module){"dicom", "GDCM and a C++ compiler"},
};
