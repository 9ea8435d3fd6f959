/* Reads the Huffman codes of a baseline JPEG in libjpeg's place, which is most of the work of a
 * crop. It gives the same coefficients, and passes over the blocks that are not wanted several
 * codes at a time. Damage goes to libjpeg's error manager, as libjpeg's own warnings do. */
#pragma once

#include "kernels/io/jpeg_trap.h"

size_t jpeg_huffman_bytes(void);

/* Call it after jpeg_start_decompress and any jpeg_crop_scanline, which gave `left`, and before any
 * row is read. `memory` is aligned to 8, lasts as long as the decoding, and takes the codec's
 * `client_data`. Any other kind of file stays with libjpeg. */
void jpeg_huffman_take_over(j_decompress_ptr codec, JDIMENSION left, void *memory);
