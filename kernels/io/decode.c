/* Decoding is loading, from bytes in memory. The worker opens them where it opens a job's files
 * (worker/bind/decode.c), so later steps treat them as a file, and this step has nothing left to
 * do. */
#include "kernels/io/load.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    (void)step, (void)err;
    return CORELANE_OK;
}

const corelane_operation op_decode = {
    .size = sizeof(corelane_operation),
    .name = "decode",
    .help = "Reads a file from a uint8 vector of its bytes, and never opens another. It comes "
            "first in a pipeline, or right after a Python step. It acts on every such vector that "
            "is not plain, labels too, unless `keys` names others. Its parameters add to those of "
            "`load`.",
    .kind = CORELANE_OP_INTENSITY,
    .params = load_params,
    .check = load_check,
    .plan = plan,
};
