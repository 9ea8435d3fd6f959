#include "kernels/io/exif.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct picture_facts facts = {0};
    exif_read(data, size, &facts);
    CHECK(facts.orientation >= 0 && facts.orientation <= 8);
    CHECK(facts.resolution.across >= 0 && facts.resolution.down >= 0);
    return 0;
}
