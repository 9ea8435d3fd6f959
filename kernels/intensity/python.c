#include "kernels/params.h"
#include "proto/program.h"

static const corelane_arg_info params[] = {
    {"name", CORELANE_ARG_TEXT, NULL, "What messages and statistics call it."},
    {"cacheable", CORELANE_ARG_BOOL, "false", "It draws nothing, so a cache may keep its result."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return fail(err, CORELANE_INVALID, "only a Python worker can run %s",
                step->args[PYTHON_NAME]->text);
}

const corelane_operation op_python = {
    .size = sizeof(corelane_operation),
    .name = "python",
    .help = "Marks the place of a callable in a pipeline that was made in Python. The text of a "
            "pipeline does not hold the callable, so it cannot run this step.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
