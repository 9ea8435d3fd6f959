/* The two things that we take from a picture's EXIF data, and the one that we write. */
#pragma once

#include "kernels/io/picture.h"

/* Sets the orientation and resolution that EXIF data has. It starts at its TIFF header. */
void exif_read(const uint8_t *tiff, size_t bytes, struct picture_facts *facts);

/* Makes EXIF data that holds only an orientation. */
#define EXIF_MADE_BYTES 26
void exif_make(int orientation, uint8_t tiff[EXIF_MADE_BYTES]);
