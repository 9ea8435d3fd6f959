/* Tensors to and from DLPack. */
#include <dlpack/dlpack.h>
#include <stdlib.h>

#include "client/options.h"
#include "client/tensor.h"
#include "proto/view.h"

enum { CODE_BOOL = 6 }; /* kDLBool, which headers before 0.8 lack */

static const uint8_t type_codes[] = {
    [CORELANE_BOOL] = CODE_BOOL,   [CORELANE_INT8] = kDLInt,      [CORELANE_UINT8] = kDLUInt,
    [CORELANE_INT16] = kDLInt,     [CORELANE_UINT16] = kDLUInt,   [CORELANE_INT32] = kDLInt,
    [CORELANE_UINT32] = kDLUInt,   [CORELANE_INT64] = kDLInt,     [CORELANE_UINT64] = kDLUInt,
    [CORELANE_FLOAT16] = kDLFloat, [CORELANE_FLOAT32] = kDLFloat, [CORELANE_FLOAT64] = kDLFloat,
};

struct exported {
    DLManagedTensor managed;
    int64_t shape[CORELANE_MAX_DIMS], strides[CORELANE_MAX_DIMS];
};

static void delete_export(DLManagedTensor *managed) {
    corelane_tensor_release(managed->manager_ctx);
    free(managed);
}

corelane_status corelane_tensor_to_dlpack(corelane_tensor *tensor, void **managed,
                                          corelane_error *err) {
    REQUIRE(managed);
    *managed = NULL;
    const corelane_view *view = corelane_tensor_view(tensor);
    if (!view || (!view->data && view_bytes(view) > 0))
        return fail(err, CORELANE_INVALID, "only a tensor that is in memory can be exported");
    struct exported *exported = malloc(sizeof *exported);
    if (!exported)
        return fail_memory(err);
    int64_t size = (int64_t)corelane_dtype_size(view->dtype);
    for (int axis = 0; axis < view->ndim; axis++) {
        exported->shape[axis] = view->shape[axis];
        exported->strides[axis] = view->strides[axis] / size;
    }
    exported->managed = (DLManagedTensor){
        .dl_tensor = {.data = view->data,
                      .device = {kDLCPU, 0},
                      .ndim = view->ndim,
                      .dtype = {type_codes[view->dtype], (uint8_t)(8 * size), 1},
                      .shape = exported->shape,
                      .strides = exported->strides},
        .manager_ctx = corelane_tensor_retain(tensor),
        .deleter = delete_export,
    };
    *managed = exported;
    return CORELANE_OK;
}

static corelane_status describe(const DLTensor *from, corelane_view *view, corelane_error *err) {
    if (from->device.device_type != kDLCPU && from->device.device_type != kDLCUDAHost)
        return fail(err, CORELANE_INVALID, "the tensor is on device type %d; move it to the CPU",
                    (int)from->device.device_type);
    corelane_dtype dtype = CORELANE_BOOL;
    while (dtype <= CORELANE_FLOAT64 && (type_codes[dtype] != from->dtype.code ||
                                         8 * corelane_dtype_size(dtype) != from->dtype.bits))
        dtype++;
    if (dtype > CORELANE_FLOAT64 || from->dtype.lanes != 1)
        return fail(err, CORELANE_INVALID, "DLPack type %d of %d bits is not supported",
                    from->dtype.code, from->dtype.bits * from->dtype.lanes);
    char *data = from->data ? (char *)from->data + from->byte_offset : NULL;
    TRY(corelane_view_init(view, data, dtype, from->ndim, from->shape, err));
    for (int axis = 0; from->strides && axis < from->ndim; axis++)
        if (__builtin_mul_overflow(from->strides[axis], from->dtype.bits / 8, &view->strides[axis]))
            return fail(err, CORELANE_INVALID, "the stride of axis %d is too large", axis);
    return CORELANE_OK;
}

static void delete_import(void *owned) {
    DLManagedTensor *managed = owned;
    if (managed->deleter)
        managed->deleter(managed);
}

corelane_status corelane_tensor_from_dlpack(void *foreign, corelane_tensor **tensor,
                                            corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    DLManagedTensor *managed = foreign;
    REQUIRE(managed);
    if (managed->deleter == delete_export) {
        *tensor = managed->manager_ctx;
        free(managed);
        return CORELANE_OK;
    }
    corelane_view view;
    TRY(describe(&managed->dl_tensor, &view, err));
    TRY(corelane_tensor_wrap(&view, tensor, err));
    (*tensor)->owned = managed;
    (*tensor)->dispose = delete_import;
    return CORELANE_OK;
}
