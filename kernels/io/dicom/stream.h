/* Reads the markers of a compressed frame, so that its size is checked before a codec sees it. */
#pragma once

#include "kernels/io/dicom/codec.h"

/* `stream` has its codec, data and bytes. This sets the rest, and narrows the data to the stream
 * itself. It is false if the markers are damaged, or the stream lacks a tile or its end. */
bool stream_describe(struct codestream *stream);
