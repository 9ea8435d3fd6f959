/* Products of any size and layout on one thread, by our own kernels or by the BLAS. */
#pragma once

#include "kernels/linalg/matrices.h"

/* No method needs more. */
#define PRODUCT_MAX_SCRATCH_BYTES (4 << 20)

enum product_engine {
    ENGINE_TILES,  /* ours, reading b where it lies */
    ENGINE_DOTS,   /* ours, for one column of long sums */
    ENGINE_BLOCKS, /* ours, on packed blocks of b */
    ENGINE_BLAS
};

/* Chosen for a whole product and used for each of its parts, so that the bytes which our own
 * kernels give do not depend on where it was cut. */
struct product_method {
    enum product_engine engine;
    bool packs_a, packs_b;
    size_t scratch_bytes; /* a multiple of 64 */
};

/* Whether most large products go to ENGINE_BLOCKS on this processor. */
bool product_has_large_kernel(void);

/* These two look at no data. */
struct product_method product_choose(const struct product *product);
double product_cost_ns(const struct product *product);

void product_run(const struct product *product, const struct product_method *method, void *scratch);
