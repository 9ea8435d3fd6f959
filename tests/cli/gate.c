/* A plug-in with which a test holds a sample in a worker for as long as it likes. */
#include <corelane_plugin.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { FOLDER, LENGTH };

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return corelane_call_output(call, 0, CORELANE_INT64, 1, (int64_t[]){1}, err);
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    const corelane_view *input = call->inputs[0];
    char reached[4096], opened[4096];
    snprintf(reached, sizeof reached, "%s/reached", call->args[FOLDER]->text);
    snprintf(opened, sizeof opened, "%s/open", call->args[FOLDER]->text);
    if (input->ndim > 1 && input->shape[1] == call->args[LENGTH]->integer) {
        int mark = creat(reached, 0666);
        if (mark < 0)
            return corelane_fail(err, CORELANE_IO, "cannot write in the gate's folder");
        close(mark);
        while (access(opened, F_OK) != 0)
            usleep(2000);
    }
    *(int64_t *)call->outputs[0]->data = corelane_view_count(input);
    return CORELANE_OK;
}

static const corelane_op gate = {
    .name = "test.gate",
    .help = "Counts the elements. One length of input waits for the file FOLDER/open first.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = (const corelane_port[]){{"input", "Any tensor."}, {NULL}},
    .outputs = (const corelane_port[]){{"count", "Its number of elements."}, {NULL}},
    .params =
        (const corelane_arg_info[]){
            [FOLDER] = {"folder", CORELANE_ARG_TEXT, NULL, "Where the file `reached` is made."},
            [LENGTH] = {"length", CORELANE_ARG_INTEGER, "7", "Axis 1 of an input that waits."},
            {NULL},
        },
    .plan = plan,
    .run = run,
};

CORELANE_PLUGIN(&gate);
