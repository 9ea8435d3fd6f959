/* glibc's header, which macOS lacks. */
#pragma once

#include <libkern/OSByteOrder.h>

#define htole32 OSSwapHostToLittleInt32
#define le32toh OSSwapLittleToHostInt32
#define be64toh OSSwapBigToHostInt64
