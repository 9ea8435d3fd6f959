/* GDCM takes a JPEG for sound if its libjpeg warned only once, though the pixels are then wrong
 * from the fault on. So we hear those warnings ourselves. */
#pragma once

#include "kernels/io/dicom/codec.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Call these before and after decoding a stream, on the thread that decodes it. */
void jpeg_faults_begin(const struct codestream *stream);
bool jpeg_faults_found(void);

#ifdef __cplusplus
}
#endif
