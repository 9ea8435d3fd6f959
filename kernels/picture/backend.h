/* torchvision has three implementations of most transforms, which round in different places. */
#pragma once

#include "kernels/params.h"

enum backend { BACKEND_V2, BACKEND_V1, BACKEND_PILLOW };

// clang-format off
#define BACKEND_PARAM(fallback, help)                                                              \
    {"backend", CORELANE_ARG_CHOICE, "\"" fallback "\"",                                           \
     "Whose arithmetic to follow: that of `transforms.v2` or of `transforms` on a tensor, or "     \
     "Pillow's on uint8." help, "v2|v1|pillow"}
// clang-format on

/* Fails for a picture with alpha. */
static inline corelane_status backend_check_pillows_blend(const corelane_view *in,
                                                          corelane_error *err) {
    if (in->dtype == CORELANE_UINT8 && (in->shape[0] == 2 || in->shape[0] == 4))
        return fail(err, CORELANE_INVALID,
                    "Pillow weighs colours by alpha, and backend: pillow does not; put the step "
                    "rgb first, or use another backend");
    return CORELANE_OK;
}
