#include "kernels/picture/bands.h"

#include "kernels/simd/isa.h"
#include "kernels/threads.h"

#define BAND_ROWS 16

struct band_job {
    const corelane_work *work;
    int halo;
    band_fn *function;
    const struct pass *last;
};

static size_t room_bytes(const corelane_work *work) {
    const int64_t *shape = work->inputs[0]->shape;
    int64_t count = shape[0] * min_i64(shape[1], BAND_ROWS + 2) * shape[2];
    return round_up((size_t)count * sizeof(float), LINE_BYTES);
}

size_t bands_scratch_bytes(const corelane_work *work) {
    return 2 * room_bytes(work) * (size_t)corelane_threads_count(work->threads);
}

static corelane_view view_of_floats(const corelane_view *part, float *values) {
    corelane_view view = *part;
    view.dtype = CORELANE_FLOAT32;
    view.data = values;
    view_set_contiguous(&view);
    return view;
}

static void run_band(void *context, int64_t index, int thread) {
    const struct band_job *job = context;
    const corelane_work *work = job->work;
    char *room = (char *)work->scratch + 2 * room_bytes(work) * (size_t)thread;
    struct band band = {*work->box, *work->input_boxes[0], (float *)room,
                        (float *)(room + (job->halo ? room_bytes(work) : 0))};
    band.box.begin[1] += index * BAND_ROWS;
    band.box.end[1] = min_i64(band.box.begin[1] + BAND_ROWS, band.box.end[1]);
    band.in_box.begin[1] = max_i64(band.box.begin[1] - job->halo, band.in_box.begin[1]);
    band.in_box.end[1] = min_i64(band.box.end[1] + job->halo, band.in_box.end[1]);
    corelane_view in = *work->inputs[0], out = *work->outputs[0];
    view_narrow(&in, work->input_boxes[0], &band.in_box);
    view_narrow(&out, work->box, &band.box);
    corelane_view loaded = view_of_floats(&in, band.in), made = view_of_floats(&out, band.out);
    pass_copy(&in, &loaded, NULL);
    job->function(work, &band);
    if (job->last->count)
        pass_run(job->last, &made, &out, NULL);
    else
        pass_copy(&made, &out, NULL);
}

void bands_run(const corelane_work *work, int halo, band_fn *function, const struct pass *last) {
    double cost_ns = BAND_COST_NS * (double)corelane_view_count(work->outputs[0]);
    corelane_parallel(threads_for_cost(work->threads, cost_ns),
                      (box_length(work->box, 1) + BAND_ROWS - 1) / BAND_ROWS, run_band,
                      &(struct band_job){work, halo, function, last});
}
