/* What recognises WebP. webp_read.c is its module. */
#include <string.h>

#include "kernels/io/module.h"

static bool probe(const struct file_head *head) {
    return memcmp(head->data, "RIFF", 4) == 0 && memcmp(head->data + 8, "WEBP", 4) == 0;
}

const struct format format_webp = {
    .name = "WebP",
    .suffixes = (const struct format_suffix[]){{".webp"}, {0}},
    .is_picture = true,
    .is_self_contained = true,
    .monai_readers = MONAI_PIL,
    .probe = probe,
    .module = &(struct format_module){"webp", "libwebp"},
};
