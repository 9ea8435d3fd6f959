/* torchvision has three implementations of most transforms, which round in different places. */
#pragma once

enum backend { BACKEND_V2, BACKEND_V1, BACKEND_PILLOW };

// clang-format off
#define BACKEND_PARAM(fallback, help)                                                              \
    {"backend", CORELANE_ARG_CHOICE, "\"" fallback "\"",                                           \
     "Whose arithmetic to follow: that of `transforms.v2` or of `transforms` on a tensor, or "     \
     "Pillow's on uint8." help, "v2|v1|pillow"}
// clang-format on
