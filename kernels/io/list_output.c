#include "kernels/io/list_output.h"

#include <string.h>

#include "proto/error.h"

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    memcpy(work->outputs[0]->data, work->context, (size_t)work->outputs[0]->shape[0]);
    return CORELANE_OK;
}

corelane_status list_output_plan(corelane_step *step, const void *data, size_t bytes,
                                 corelane_error *err) {
    void *kept = corelane_step_memory(step, bytes + 1);
    if (!kept)
        return fail_memory(err);
    if (bytes > 0)
        memcpy(kept, data, bytes);
    TRY(corelane_step_output(step, 0, CORELANE_UINT8, 1, &(int64_t){(int64_t)bytes}, NULL, err));
    return corelane_step_whole(step, &(corelane_whole){sizeof(corelane_whole), run, kept}, err);
}
