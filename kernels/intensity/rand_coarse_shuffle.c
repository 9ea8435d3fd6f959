#include <Random123/philox.h>
#include <string.h>

#include "kernels/intensity/holes.h"

static const corelane_arg_info params[] = {HOLES_PARAMS, {NULL}};

#define SWAP_COST_NS 4

/* Fisher and Yates's shuffle. Each swap depends on those before it, so it has no vector form.
 * The counter's first word is free for numbering the draws. */
static inline __attribute__((always_inline)) void shuffle(char *values, int64_t size, int64_t count,
                                                          philox4x64_ctr_t counter) {
    philox4x64_ctr_t bits = {{0}};
    for (int64_t done = 0, last = count - 1; last > 0; done++, last--) {
        counter.v[0] = (uint64_t)done;
        if (done % 4 == 0)
            bits = philox4x64(counter, (philox4x64_key_t){{0}});
        unsigned __int128 scaled = (unsigned __int128)bits.v[done % 4] * (uint64_t)(last + 1);
        char *other = values + (int64_t)(scaled >> 64) * size, held[8];
        memcpy(held, other, (size_t)size);
        memmove(other, values + last * size, (size_t)size);
        memcpy(values + last * size, held, (size_t)size);
    }
}

static void shuffle_box(const corelane_work *work, const corelane_box *box,
                        philox4x64_ctr_t counter) {
    corelane_view part = *work->outputs[0];
    view_narrow(&part, work->box, box);
    corelane_view packed = part;
    packed.data = work->scratch;
    view_set_contiguous(&packed);
    pass_copy(&part, &packed, NULL);
    int64_t size = (int64_t)corelane_dtype_size(part.dtype), count = corelane_view_count(&part);
    if (size == sizeof(float))
        shuffle(packed.data, sizeof(float), count, counter);
    else
        shuffle(packed.data, size, count, counter);
    pass_copy(&packed, &part, NULL);
}

/* Boxes that overlap mix their elements, so each is shuffled after the one before. */
static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct holes *holes = work->context;
    pass_copy(work->inputs[0], work->outputs[0], work->threads);
    for (int64_t i = 0; i < holes->count; i++) {
        corelane_box box = holes->boxes[i];
        for (int64_t channel = 0; channel < holes->boxes[i].end[0]; channel++) {
            box.end[0] = (box.begin[0] = channel) + 1;
            shuffle_box(work, &box,
                        (philox4x64_ctr_t){{0, holes->key, (uint64_t)i, (uint64_t)channel}});
        }
    }
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    corelane_dtype dtype = (corelane_dtype)step->args[HOLES_DTYPE]->integer;
    if (draw_skip(step, step->args[HOLES_PROB]) || corelane_view_count(in) == 0)
        return stage_plan_cast(step, dtype, err);
    struct holes *holes = corelane_step_memory(step, sizeof *holes);
    if (!holes)
        return fail_memory(err);
    TRY(holes_draw(step, holes, err));
    corelane_whole whole = {sizeof whole, run, holes,
                            .cost_ns = move_cost_ns(dtype) * (double)corelane_view_count(in)};
    for (int64_t i = 0; i < holes->count; i++) {
        int64_t count = box_count(&holes->boxes[i], in->ndim);
        size_t bytes = (size_t)(count / in->shape[0]) * corelane_dtype_size(dtype);
        whole.scratch_bytes = max_u64(whole.scratch_bytes, bytes);
        whole.cost_ns += SWAP_COST_NS * (double)count;
    }
    corelane_view *out;
    TRY(corelane_step_output(step, 0, dtype, in->ndim, in->shape, &out, err));
    view_set_strides_like(out, in);
    return corelane_step_whole(step, &whole, err);
}

const corelane_operation op_rand_coarse_shuffle = {
    .size = sizeof(corelane_operation),
    .name = "rand_coarse_shuffle",
    .help = "Shuffles the values inside random boxes, in each channel by itself. All keys "
            "get the same boxes. The image must fit in memory.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = holes_check,
    .plan = plan,
};
