#pragma once

#include "kernels/io/format.h"

extern const struct format_writer tiff_writer;
