#include "kernels/io/monai_readers.h"

#include <string.h>

#include "kernels/io/input.h"

static const struct {
    const char *word, *name;
} known[MONAI_READER_COUNT] = {
    {"nibabel", "NibabelReader"}, {"pil", "PILReader"}, {"numpy", "NumpyReader"},
    {"nrrd", "NrrdReader"},       {"itk", "ITKReader"}, {"pydicom", "PydicomReader"},
};

static bool is_word(const char *text, size_t length, const char *word) {
    return length == strlen(word) && memcmp(text, word, length) == 0;
}

static bool add_word(const char *text, size_t length, struct monai_readers *readers) {
    if (is_word(text, length, "auto"))
        return readers->is_by_name = true;
    size_t name_length = strcspn(text, ": ");
    int i = 0;
    while (i < MONAI_READER_COUNT && !is_word(text, name_length, known[i].word))
        i++;
    if (i == MONAI_READER_COUNT || readers->count == MONAI_READER_COUNT)
        return false;
    readers->order[readers->count++] = 1 << i;
    if (is_word(text + name_length, length - name_length, ":unmatched"))
        readers->unmatched |= 1 << i;
    else if (is_word(text + name_length, length - name_length, ":float32"))
        readers->as_float32 |= 1 << i;
    else
        return name_length == length;
    return true;
}

corelane_status monai_readers_parse(const char *text, struct monai_readers *readers,
                                    corelane_error *err) {
    *readers = (struct monai_readers){0};
    for (const char *at = text; at && *(at += strspn(at, " ")); at += strcspn(at, " "))
        if (!add_word(at, strcspn(at, " "), readers))
            return fail(err, CORELANE_INVALID,
                        "monai_readers lists nibabel, pil, numpy, nrrd, itk and pydicom, each at "
                        "most once, not '%s'",
                        excerpt(text).text);
    return CORELANE_OK;
}

/* Only these two can read a format whose suffix they do not claim. */
static bool claims_name(enum monai_reader reader, const char *path) {
    if (reader == MONAI_PIL)
        return path_has_suffix(path, ".png") || path_has_suffix(path, ".jpg") ||
               path_has_suffix(path, ".jpeg");
    return reader != MONAI_NRRD || path_has_suffix(path, ".nrrd");
}

corelane_status monai_readers_choose(const struct monai_readers *readers, unsigned able,
                                     const char *path, enum monai_reader *chosen,
                                     corelane_error *err) {
    *chosen = readers->count > 0 ? able & -able : MONAI_NONE;
    for (int i = readers->count - 1; i >= 0; i--)
        if ((readers->order[i] & able) &&
            (!readers->is_by_name || claims_name(readers->order[i], path)))
            *chosen = readers->order[i];
    if (*chosen & readers->unmatched)
        return fail(err, CORELANE_INVALID,
                    "MONAI would read this with its %s, whose settings corelane does not match",
                    known[__builtin_ctz(*chosen)].name);
    return CORELANE_OK;
}

corelane_status monai_refuse(enum monai_reader reader, const char *what, corelane_error *err) {
    return fail(err, CORELANE_FORMAT,
                "corelane does not match what MONAI's %s makes of %s; keep LoadImage in Python, or "
                "load the file without it",
                known[__builtin_ctz(reader)].name, what);
}
