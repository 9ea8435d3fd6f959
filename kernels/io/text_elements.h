/* Elements that are written out as text, which ends with a zero. Both functions move `*text` past
 * the elements, and past the separators after them. */
#pragma once

#include "proto/view.h"

/* Numbers with spaces, line ends or commas between them. Each must fit the type. */
corelane_status text_elements_decimal(const char **text, corelane_dtype dtype, void *to,
                                      int64_t count, corelane_error *err);

/* Two digits for each byte, with spaces or line ends anywhere. */
corelane_status text_elements_hex(const char **text, uint8_t *to, size_t bytes,
                                  corelane_error *err);
