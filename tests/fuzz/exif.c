#include "kernels/io/reader.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int orientation = exif_orientation(data, size);
    CHECK(orientation >= 1 && orientation <= 8);
    return 0;
}
