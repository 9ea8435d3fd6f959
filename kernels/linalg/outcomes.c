#include "kernels/linalg/outcomes.h"

#include <stdio.h>

void outcomes_report(struct first_failure *failure, const struct matrix_batch *batch, int operand,
                     int64_t item, int64_t count, struct matrices to, const int32_t *statuses) {
    int32_t any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= statuses[i];
    for (int64_t i = 0; to.data && i < count; i++)
        *(int32_t *)matrices_from(to, i, 0, 0).data = statuses[i];
    if (any == SOLVE_DONE)
        return;
    int64_t first = 0;
    while (statuses[first] == SOLVE_DONE)
        first++;
    long long before_end = INT64_MAX - batch_offset(batch, operand, item + first) - statuses[first];
    long long known = failure->before_end;
    while (before_end > known &&
           !atomic_compare_exchange_weak(&failure->before_end, &known, before_end))
        continue;
}

enum solve_status failure_status(const struct first_failure *failure) {
    return failure->before_end ? (INT64_MAX - failure->before_end) % 4 : SOLVE_DONE;
}

struct place_text failure_place(const struct first_failure *failure, int ndim,
                                const int64_t *shape) {
    int64_t index[CORELANE_MAX_DIMS], place = (INT64_MAX - failure->before_end) / 4;
    for (int axis = ndim - 1; axis >= 0; place /= shape[axis--])
        index[axis] = place % shape[axis];
    struct place_text where = {""};
    if (ndim == 1)
        snprintf(where.text, sizeof where.text, " at batch index %" PRId64, index[0]);
    else if (ndim > 1)
        snprintf(where.text, sizeof where.text, " at batch index %s", shape_text(ndim, index).text);
    return where;
}
