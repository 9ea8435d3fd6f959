/* Writing Zarr 3: small compressed chunks, so that a crop is cheap, in a few large shards. */
#pragma once

#include "kernels/io/format.h"

extern const struct format_writer zarr_writer;
