#include "kernels/pointwise/convert.h"

#include "kernels/pointwise/rows.h"

void cast_row(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count) {
    cast_kernels_for(isa_current())->cast(from, in, to, out, count);
}

double dtype_rounded(corelane_dtype dtype, double value) {
    _Alignas(8) char element[8];
    double back;
    cast_row(CORELANE_FLOAT64, &value, dtype, element, 1);
    cast_row(dtype, element, CORELANE_FLOAT64, &back, 1);
    return back;
}

bool dtype_holds(corelane_dtype dtype, double value) {
    return dtype_rounded(dtype, value) == value;
}

corelane_dtype dtype_widened(corelane_dtype dtype, double value) {
    if (dtype_is_float(dtype))
        return dtype;
    for (corelane_dtype wide = dtype; !dtype_is_float(wide); wide++)
        if (dtype_common(dtype, wide) == wide && dtype_holds(wide, value))
            return wide;
    return dtype_common(dtype, CORELANE_FLOAT32);
}
