#include "kernels/io/format.h"

const struct format *const format_table[] = {&format_nifti, &format_npy, &format_jpeg, &format_png,
                                             NULL};
