/* What MetaImage's reader and writer share. */
#pragma once

#include "kernels/io/volume.h"

/* The name that we write for a type, or NULL if MetaImage lacks it. */
const char *metaimage_type_name(corelane_dtype dtype);
