/* MetaImage's names for the element types. */
#pragma once

#include "proto/error.h"

/* The type of that name, or 0. */
corelane_dtype metaimage_find_type(const char *name);

/* The name that we write for a type, or NULL if MetaImage lacks it. */
const char *metaimage_type_name(corelane_dtype dtype);
