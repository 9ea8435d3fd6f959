#include "worker/meter.h"

#include <stdio.h>

#include "proto/clock.h"

struct maker_text maker_text(const struct maker *maker) {
    struct maker_text out;
    snprintf(out.text, sizeof out.text, "%s%s%s", maker->title ? maker->title : maker->operation,
             maker->key ? " on " : "", maker->key ? excerpt(maker->key).text : "");
    return out;
}

corelane_status maker_blame(const struct maker *maker, corelane_error *err) {
    if (maker->title)
        error_prefix(err, "%s", maker_text(maker).text);
    if (maker->title && maker->path)
        error_prefix(err, "%s", maker->path);
    return err->status;
}

static void copy_text(char *to, size_t bytes, const char *text) {
    size_t length = strnlen(text, bytes - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

void meter_announce(const struct meter *meter, const struct maker *maker,
                    const corelane_view *input) {
    struct progress *progress = meter->progress;
    copy_text(progress->step, sizeof progress->step, maker->operation);
    copy_text(progress->path, sizeof progress->path, maker->path ? maker->path : "");
    progress->dtype = input ? input->dtype : 0;
    if (input) {
        progress->ndim = input->ndim;
        memcpy(progress->shape, input->shape, sizeof progress->shape);
    }
}

uint64_t meter_start(const struct meter *meter, const struct maker *maker,
                     const corelane_view *input) {
    meter_announce(meter, maker, input);
    return clock_now_ns();
}

void meter_stop(const struct meter *meter, const struct maker *maker, uint64_t start_ns,
                int64_t bytes) {
    meter->accounts[maker->account].ns += clock_now_ns() - start_ns;
    meter->accounts[maker->account].bytes += (uint64_t)bytes;
}
