/* Operations that misbehave on request. */
#include <corelane_plugin.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BYTES, SCRATCH, SLEEP_MS, GATE, SIGNAL, ONCE, FAILS, SAYS };

static corelane_status plan(corelane_call *call, corelane_error *err) {
    call->scratch_bytes = (size_t)call->args[SCRATCH]->integer;
    return corelane_call_output(call, 0, CORELANE_UINT8, 1, &call->args[BYTES]->integer, err);
}

static void sleep_ms(int64_t ms) {
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

static bool is_first_time(const corelane_arg *marker) {
    int file = marker->is_set ? open(marker->text, O_CREAT | O_EXCL | O_WRONLY, 0600) : -1;
    return !marker->is_set || (file >= 0 && close(file) == 0);
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    const corelane_arg *const *args = call->args;
    bool misbehaves = is_first_time(args[ONCE]);
    if (args[SAYS]->is_set)
        puts(args[SAYS]->text);
    if (misbehaves && args[SIGNAL]->integer)
        raise((int)args[SIGNAL]->integer);
    if (misbehaves)
        sleep_ms(args[SLEEP_MS]->integer);
    while (args[GATE]->is_set && access(args[GATE]->text, F_OK) != 0)
        sleep_ms(1);
    if (args[FAILS]->is_set)
        return corelane_fail(err, CORELANE_DATA, args[FAILS]->text);
    memset(call->scratch, 0, call->scratch_bytes);
    memset(call->outputs[0]->data, *(const uint8_t *)call->inputs[0]->data + 1,
           (size_t)args[BYTES]->integer);
    return CORELANE_OK;
}

static const corelane_op next = {
    .name = "test.next",
    .help = "Fills its output with the input's first byte plus one.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = (const corelane_port[]){{"input"}, {NULL}},
    .outputs = (const corelane_port[]){{"output"}, {NULL}},
    .params =
        (const corelane_arg_info[]){
            [BYTES] = {"bytes", CORELANE_ARG_INTEGER, "1"},
            [SCRATCH] = {"scratch", CORELANE_ARG_INTEGER, "0"},
            [SLEEP_MS] = {"sleep_ms", CORELANE_ARG_INTEGER, "0"},
            [GATE] = {"gate", CORELANE_ARG_TEXT, "null", "Waits until this file exists."},
            [SIGNAL] = {"signal", CORELANE_ARG_INTEGER, "0"},
            [ONCE] = {"once", CORELANE_ARG_TEXT, "null",
                      "Makes this file; if it exists, there is no signal and no sleep."},
            [FAILS] = {"fails", CORELANE_ARG_TEXT, "null"},
            [SAYS] = {"says", CORELANE_ARG_TEXT, "null"},
            {NULL},
        },
    .plan = plan,
    .run = run,
};

CORELANE_PLUGIN(&next);
