#include "tests/spatial/drive.h"

#include <math.h>

#include "kernels/threads.h"

/* The linker puts this in the place of threads_for_cost, so that small work uses the threads too.
 */
corelane_threads *threads_at_any_cost(corelane_threads *threads,
                                      double cost_ns) __asm__("__wrap_threads_for_cost");
corelane_threads *threads_at_any_cost(corelane_threads *threads, double cost_ns) {
    (void)cost_ns;
    return threads;
}

static void run_task(const struct work *work, struct spatial_task task) {
    task.epilogue = &(struct pass){.bypasses_cache = work->bypasses_cache};
    task.threads = work->threads;
    require(work->warp ? warper_takes(&work->warper, &task)
                       : resampler_takes(&work->resampler, &task));
    task.scratch = allocate_nans(work->warp ? warper_scratch_bytes(&work->warper, &task)
                                            : resampler_scratch_bytes(&work->resampler, &task));
    if (work->warp)
        warper_run(&work->warper, &task);
    else
        resampler_run(&work->resampler, &task);
    free(task.scratch);
}

void run_work(struct work *work) {
    corelane_error err;
    assert_ok(work->warp ? warper_plan(&work->warper, work->warp, &work->in, &work->out, &err)
                         : resampler_plan(&work->resampler, work->resampling, &work->in, &work->out,
                                          &err));
    if (work->wants_c_order)
        view_set_contiguous(&work->out);
    work->out.data = allocate_nans((size_t)view_bytes(&work->out));
    corelane_box in_box = box_whole(&work->in), box = box_whole(&work->out);
    run_task(work, (struct spatial_task){&work->in, &work->out, &in_box, &box});
}

/* Describes new memory for a box of `model`, and returns that. */
static void *allocate_box(corelane_view *view, const corelane_view *model,
                          const corelane_box *box) {
    void *memory =
        allocate_nans((size_t)box_count(box, model->ndim) * corelane_dtype_size(model->dtype));
    view_of_box(view, model, box, memory);
    return memory;
}

/* Computes a box of the output from nothing but its reach: in a copy, or else where that lies.
 * `layout` is the output as it was planned. */
static void run_box(const struct work *work, const corelane_view *layout, const corelane_box *box,
                    bool copies_input) {
    corelane_box in_box, whole_in = box_whole(&work->in), whole_out = box_whole(layout);
    if (work->warp)
        warper_reach(&work->warper, box, &in_box);
    else
        resampler_reach(&work->resampler, box, &in_box);
    require(box_contains(&whole_in, &in_box, work->in.ndim));
    corelane_view from = work->in, to = work->out, in, out;
    view_narrow(&from, &whole_in, &in_box);
    view_narrow(&to, &whole_out, box);
    void *in_memory = allocate_box(&in, &work->in, &in_box),
         *out_memory = allocate_box(&out, layout, box);
    pass_copy(&from, &in, NULL);
    run_task(work, (struct spatial_task){copies_input ? &in : &from, &out, &in_box, box});
    pass_copy(&out, &to, NULL);
    free(out_memory);
    free(in_memory);
}

/* Writes the output of work that has run once more, in up to three pieces along each axis. */
static void run_in_boxes(struct work *work, uint64_t *seed) {
    corelane_view layout;
    require((work->warp ? warper_plan(&work->warper, work->warp, &work->in, &layout, NULL)
                        : resampler_plan(&work->resampler, work->resampling, &work->in, &layout,
                                         NULL)) == CORELANE_OK);
    int64_t lengths[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < layout.ndim; axis++)
        lengths[axis] = (layout.shape[axis] + 2) / 3 + random_below(seed, layout.shape[axis]);
    memset(work->out.data, 0xff, (size_t)view_bytes(&work->out));
    corelane_box whole = box_whole(&layout);
    struct box_grid grid;
    for (box_grid_start(&grid, &whole, layout.ndim, (const int[]){0, 1, 2, 3}, lengths);
         box_grid_next(&grid);) {
        work->bypasses_cache = random_below(seed, 2);
        run_box(work, &layout, &grid.cell, random_below(seed, 2));
    }
}

void make_input(struct work *work, corelane_dtype dtype, int ndim, const int64_t *shape,
                uint64_t *seed) {
    corelane_error err;
    assert_ok(corelane_view_init(&work->in, NULL, dtype, ndim, shape, &err));
    int64_t stride = (int64_t)corelane_dtype_size(dtype), turn = random_below(seed, ndim);
    bool is_forward = random_below(seed, 3) == 0;
    for (int i = 0; i < ndim; i++) {
        int axis = (int)(((is_forward ? i : ndim - 1 - i) + turn) % ndim);
        stride *= 1 + (random_below(seed, 6) == 0);
        work->in.strides[axis] = random_below(seed, 4) ? stride : -stride;
        stride *= shape[axis];
    }
    int64_t low, high;
    view_span(&work->in, &low, &high);
    work->memory = calloc(1, (size_t)(high - low));
    require(work->memory);
    work->in.data = (char *)work->memory - low;
    for (int64_t i = 0; i < corelane_view_count(&work->in); i++)
        set_value_at(&work->in, i, (double)random_below(seed, dtype == CORELANE_BOOL ? 2 : 100));
}

void make_random_input(struct work *work, uint64_t *seed) {
    static const int64_t longest[] = {300, 70, 26};
    int axes = 1 + (int)random_below(seed, 3);
    int64_t shape[4] = {1 + random_below(seed, 3)};
    for (int axis = 1; axis <= axes; axis++)
        shape[axis] = 1 + random_below(seed, random_below(seed, 5) ? longest[axes - 1] : 2);
    make_input(work, (corelane_dtype)(1 + random_below(seed, CORELANE_FLOAT64)), axes + 1, shape,
               seed);
}

/* Which of two NaNs a sum keeps is up to the compiler, so all count as one. */
static void assert_same_bytes(const corelane_view *a, const corelane_view *b) {
    const corelane_view *views[] = {a, b};
    for (int side = 0; side < 2 && a->dtype == CORELANE_FLOAT32; side++) {
        float *values = views[side]->data;
        for (int64_t i = 0, count = corelane_view_count(a); i < count; i++)
            values[i] = isnan(values[i]) ? NAN : values[i];
    }
    assert_int_equal(memcmp(a->data, b->data, (size_t)view_bytes(a)), 0);
}

void check_division_and_free(struct work *work, corelane_threads *threads) {
    uint64_t seed = (uint64_t)view_bytes(&work->out);
    struct work divided = *work;
    divided.threads = threads;
    run_work(&divided);
    assert_same_bytes(&divided.out, &work->out);
    run_in_boxes(&divided, &seed);
    assert_same_bytes(&divided.out, &work->out);
    free(divided.out.data);
    free(work->out.data);
    free(work->memory);
}

int start_threads(void **state) {
    corelane_threads *threads = NULL;
    bool is_ready = isa_select(getenv("CORELANE_ISA"), NULL) == CORELANE_OK &&
                    threads_create(2, NULL, &threads, NULL) == CORELANE_OK;
    *state = threads;
    return !is_ready;
}

int stop_threads(void **state) {
    threads_destroy(*state);
    return 0;
}
