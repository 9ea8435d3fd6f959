/* What recognises DICOM. Its module is in dicom/. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `head` is a file's first 132 bytes, padded with zeros. */
bool dicom_has_signature(const uint8_t *head);
bool dicom_has_suffix(const char *path);
