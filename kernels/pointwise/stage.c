#include "kernels/pointwise/stage.h"

#include "kernels/pointwise/rows.h"

corelane_status stage_add_cast(corelane_call *call, corelane_dtype dtype, corelane_error *err) {
    if (call->inputs[0]->dtype != dtype)
        return stage_add(call, STAGE_CAST, dtype, NULL, 0, err);
    corelane_call_alias(call, 0);
    return CORELANE_OK;
}

corelane_status stage_add(corelane_call *call, enum stage_code code, corelane_dtype dtype,
                          const double *constants, int count, corelane_error *err) {
    CHECK(count <= STAGE_MAX_CONSTANTS);
    struct stage *stage;
    TRY(call_add_stage(call, code, dtype, false, &stage, err));
    stage->constant_count = count;
    for (int i = 0; i < count; i++)
        stage->constants[i] = constants[i];
    return CORELANE_OK;
}

void cast_row(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count) {
    cast_kernels_for(isa_current())->cast(from, in, to, out, count);
}

bool dtype_holds(corelane_dtype dtype, double value) {
    _Alignas(8) char element[8];
    double back;
    cast_row(CORELANE_FLOAT64, &value, dtype, element, 1);
    cast_row(dtype, element, CORELANE_FLOAT64, &back, 1);
    return back == value;
}

corelane_dtype dtype_widened(corelane_dtype dtype, double value) {
    if (dtype_is_float(dtype))
        return dtype;
    for (corelane_dtype wide = dtype; !dtype_is_float(wide); wide++)
        if (dtype_common(dtype, wide) == wide && dtype_holds(wide, value))
            return wide;
    return dtype_common(dtype, CORELANE_FLOAT32);
}
