/* What recognises TIFF. tiff/ is its module. */
#include <string.h>

#include "kernels/io/module.h"

static bool probe(const struct file_head *head) {
    static const char signatures[][5] = {"II*\0", "MM\0*", "II+\0", "MM\0+"};
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (memcmp(head->data, signatures[i], 4) == 0)
            return true;
    return false;
}

const struct format format_tiff = {
    .name = "TIFF",
    .suffixes =
        (const struct format_suffix[]){{".tif"}, {".tiff"}, {".ome.tif"}, {".ome.tiff"}, {0}},
    .is_self_contained = true,
    .monai_readers = MONAI_PIL | MONAI_ITK,
    .probe = probe,
    .module = &(struct format_module){"tiff", "libtiff 4.5 or later and expat", .has_writer = true},
};
