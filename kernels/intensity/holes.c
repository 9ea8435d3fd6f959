#include "kernels/intensity/holes.h"

#define FNV_PRIME 0x100000001b3

corelane_status holes_check(corelane_step *step, corelane_error *err) {
    const corelane_arg *least = step->args[HOLES], *most = step->args[MAX_HOLES];
    if (most->is_set && most->integer < least->integer)
        return fail(err, CORELANE_INVALID, "max_holes is %" PRId64 ", but holes is %" PRId64,
                    most->integer, least->integer);
    return CORELANE_OK;
}

static corelane_status read_sizes(const corelane_step *step, int64_t *least, int64_t *most,
                                  corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_arg *size = step->args[HOLE_SIZE], *max_size = step->args[MAX_HOLE_SIZE];
    TRY(axes_require(in, 1, err));
    TRY(axes_lengths(in, size, "spatial_size", least, err));
    TRY(axes_lengths(in, max_size->is_set ? max_size : size, "max_spatial_size", most, err));
    for (int axis = 1; axis < in->ndim; axis++)
        if (most[axis] < least[axis])
            return fail(err, CORELANE_INVALID, "max_spatial_size is %s, but spatial_size is %s",
                        shape_text(in->ndim - 1, most + 1).text,
                        shape_text(in->ndim - 1, least + 1).text);
    return CORELANE_OK;
}

corelane_status holes_draw(corelane_step *step, struct holes *holes, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t sizes[CORELANE_MAX_DIMS], most[CORELANE_MAX_DIMS], fewest = step->args[HOLES]->integer;
    TRY(read_sizes(step, sizes, most, err));
    holes->key = corelane_step_bits(step);
    for (const char *letter = step->keys[0]; *letter; letter++)
        holes->key = (holes->key ^ (unsigned char)*letter) * FNV_PRIME;
    holes->count = draw_integer(
        step, fewest, step->args[MAX_HOLES]->is_set ? step->args[MAX_HOLES]->integer : fewest);
    if (!(holes->boxes = corelane_step_memory(step, (size_t)holes->count * sizeof *holes->boxes)))
        return fail_memory(err);
    for (corelane_box *box = holes->boxes; box < holes->boxes + holes->count; box++) {
        box->end[0] = in->shape[0];
        for (int axis = 1; axis < in->ndim; axis++) {
            sizes[axis] = draw_integer(step, sizes[axis], most[axis]);
            int64_t length = min_i64(sizes[axis], in->shape[axis]);
            box->begin[axis] = draw_integer(step, 0, in->shape[axis] - length);
            box->end[axis] = box->begin[axis] + length;
        }
    }
    return CORELANE_OK;
}
