#include "kernels/sample/naming.h"

enum { NAMES };

static const corelane_arg_info params[] = {
    [NAMES] = {"names", CORELANE_ARG_TEXT, "null", "The new key. Default: KEY_0.", NULL,
               CORELANE_ARG_BARE | CORELANE_ARG_PER_KEY},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return step->args[NAMES]->is_set ? corelane_step_put(step, step->args[NAMES]->text, err)
                                     : put_with_postfix(step, "0", err);
}

const corelane_operation op_copy_items = {
    .size = sizeof(corelane_operation),
    .name = "copy_items",
    .help =
        "Gives each of its keys a copy under a new key, which later steps can change separately. "
        "Nothing is copied until it is delivered.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
