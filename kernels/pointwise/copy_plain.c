#include <string.h>

#include "kernels/pointwise/rows.h"

static void copy(struct plane from, struct plane to, struct tile tile, int size) {
    for (int64_t row = 0; row < tile.rows; row++)
        for (int64_t column = 0; column < tile.columns; column++)
            memcpy(to.data + row * to.row_step + column * to.column_step,
                   from.data + row * from.row_step + column * from.column_step, (size_t)size);
}

static void fence(void) {
    /* The stores above are ordinary ones. */
}

const struct copy_kernels copy_kernels_plain = {.copy = copy, .stream = copy, .fence = fence};
