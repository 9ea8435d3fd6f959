#include "kernels/io/tiff/tifffile.h"

#include <jansson.h>
#include <string.h>

/* tifffile cuts an array into pages by its shape alone. So the last axis of "XYZ" becomes the
 * columns, and the 3 slices of "ZYX" become the colours of one page. Axes from `first_in_page` on
 * are a page's. */
static bool pages_follow_letters(const json_t *shape, const char *letters, size_t first_in_page,
                                 const struct page_facts *pages) {
    int others = 0;
    for (size_t i = 0; letters[i]; i++) {
        json_int_t length = json_integer_value(json_array_get(shape, i));
        bool is_row = letters[i] == 'Y', is_column = letters[i] == 'X';
        if (length <= 1)
            continue;
        if (i < first_in_page ? is_row || is_column
            : is_row          ? length != pages->height
            : is_column ? length != pages->width || (pages->height > 1 && strchr(letters + i, 'Y'))
                        : letters[i] == 'Z' || length != pages->samples || others++ > 0)
            return false;
    }
    return true;
}

static corelane_status read_shape(const json_t *root, const struct page_facts *pages,
                                  struct tiff_description *description, corelane_error *err) {
    const json_t *shape = json_object_get(root, "shape");
    const char *letters = json_string_value(json_object_get(root, "axes"));
    size_t count = json_array_size(shape);
    letters = letters && strlen(letters) == count ? letters : NULL;
    double in_page = 1, planes = 1, page = (double)pages->width * (double)pages->height;
    while (count > 0 && in_page < page * (double)pages->samples)
        in_page *= json_number_value(json_array_get(shape, --count));
    struct tiff_description found = {DESCRIBED_BY_SHAPE, {1, 1, 1}};
    bool follows_letters = !letters || pages_follow_letters(shape, letters, count, pages);
    int placed = 0;
    bool is_ambiguous = false;
    while (count-- > 0) {
        int64_t length = json_integer_value(json_array_get(shape, count));
        int letter = letters ? letters[count] : 'Z';
        enum stack_axis axis = letter == 'C' || letter == 'S' ? STACK_C
                               : letter == 'T'                ? STACK_T
                                                              : STACK_Z;
        planes *= (double)max_i64(length, 0);
        is_ambiguous |= length > 1 && found.lengths[axis] > 1;
        if (length > 1 && found.lengths[axis] == 1)
            found.lengths[found.order[placed++] = axis] = length;
    }
    if (in_page != page * (double)pages->samples)
        return CORELANE_OK; /* it is stale */
    bool has_all =
        planes == (double)pages->count || json_is_true(json_object_get(root, "truncated"));
    if (!has_all && planes > (double)pages->count)
        return CORELANE_OK;
    if (!follows_letters)
        return fail(err, CORELANE_FORMAT,
                    "its description has the axes %s, but its pages are not Y by X; give tifffile "
                    "an array that ends in YX, and photometric='minisblack'",
                    excerpt(letters).text);
    /* It describes only the first of several arrays. If that is all slices, so are the rest. */
    if (!has_all && (is_ambiguous || found.lengths[STACK_C] > 1 || found.lengths[STACK_T] > 1))
        return fail(err, CORELANE_FORMAT,
                    "it holds several arrays with channels or frames, which is not supported; "
                    "save them as one, or each in a file");
    if (!has_all)
        return CORELANE_OK;
    if (is_ambiguous)
        return fail(err, CORELANE_FORMAT,
                    "its pages make several axes, and its description does not say which are "
                    "slices; give tifffile the axes, as in metadata={'axes': 'ZCYX'}");
    for (enum stack_axis axis = 0; axis < STACK_AXES; axis++)
        if (found.lengths[axis] == 1)
            found.order[placed++] = axis;
    *description = found;
    return CORELANE_OK;
}

corelane_status tifffile_read(const char *text, const struct page_facts *pages,
                              struct tiff_description *description, corelane_error *err) {
    json_t *root = json_loads(text, 0, NULL);
    corelane_status status = root ? read_shape(root, pages, description, err) : CORELANE_OK;
    json_decref(root);
    return status;
}
