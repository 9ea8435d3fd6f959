#include "tests/worker/jobs.h"

#include <jansson.h>
#include <stdio.h>

#include "worker/pull/files.h"
#include "worker/pull/spill.h"
#include "worker/pull/survey.h"

#define MAX_JOBS 256

static struct local_job *jobs[MAX_JOBS];
static size_t job_count;
struct seen seen;
struct sight sight;

/* ---- Watching ---- */

#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name);                                         \
    __typeof__(name) watch_##name __asm__("__wrap_" #name)

WRAP(source_read_box);
WRAP(file_read);
WRAP(spill_open);
WRAP(spill_read);
WRAP(survey_add_tile);

static struct {
    const struct source *source;
    int64_t offset;
} last_read;

corelane_status watch_source_read_box(struct source *source, const corelane_box *box, void *memory,
                                      void *scratch, corelane_threads *threads,
                                      corelane_error *err) {
    const struct source_info *info = source_info(source);
    int64_t first = 0, last = 0;
    for (int axis = 0; axis < info->view.ndim; axis++) {
        first += box->begin[axis] * info->view.strides[axis];
        last += (box->end[axis] - 1) * info->view.strides[axis];
    }
    seen.file_elements += box_count(box, info->view.ndim);
    seen.backward_reads +=
        info->is_sequential && source == last_read.source && first <= last_read.offset;
    last_read.source = source;
    last_read.offset = last;
    return real_source_read_box(source, box, memory, scratch, threads, err);
}

corelane_status watch_file_read(struct puller *puller, struct node *node, const corelane_box *box,
                                corelane_view *view, corelane_error *err) {
    seen.window_reads += !puller->is_dry && node->store.kind == STORE_WINDOW;
    return real_file_read(puller, node, box, view, err);
}

corelane_status watch_spill_open(struct node *node, const char *beside, corelane_error *err) {
    seen.spills++;
    return real_spill_open(node, beside, err);
}

corelane_status watch_spill_read(struct puller *puller, const struct node *node,
                                 const corelane_box *box, corelane_view *view,
                                 corelane_error *err) {
    seen.spill_reads += !puller->is_dry;
    return real_spill_read(puller, node, box, view, err);
}

corelane_status watch_survey_add_tile(struct survey_run *run, const corelane_box *tile,
                                      const int *order, const corelane_view *views,
                                      const corelane_box *boxes, corelane_threads *threads,
                                      corelane_error *err) {
    seen.surveyed_tiles++;
    return real_survey_add_tile(run, tile, order, views, boxes, threads, err);
}

/* Small work uses the threads too. */
corelane_threads *threads_at_any_cost(corelane_threads *threads,
                                      double cost_ns) __asm__("__wrap_threads_for_cost");
corelane_threads *threads_at_any_cost(corelane_threads *threads, double cost_ns) {
    (void)cost_ns;
    return threads;
}

static corelane_status look(corelane_step *step, corelane_error *err) {
    (void)err;
    const corelane_value *facts = corelane_step_value(step, step->inputs[0]);
    sight = (struct sight){*step->inputs[0], *facts->original, *facts};
    snprintf(sight.lost_at, sizeof sight.lost_at, "%s", facts->lost_at ? facts->lost_at : "");
    return CORELANE_OK;
}

static const corelane_operation op_look = {sizeof op_look, "test.look", NULL, CORELANE_OP_INTENSITY,
                                           .plan = look};

/* ---- Tensors ---- */

corelane_view zeros(corelane_dtype dtype, int ndim, const int64_t *shape) {
    corelane_error err;
    corelane_view view;
    assert_ok(corelane_view_init(&view, NULL, dtype, ndim, shape, &err));
    view.data = test_memory((size_t)view_bytes(&view));
    return view;
}

corelane_view ramp(int ndim, const int64_t *shape) {
    corelane_view view = zeros(CORELANE_FLOAT32, ndim, shape);
    for (int64_t i = corelane_view_count(&view); i-- > 0;)
        ((float *)view.data)[i] = (float)i;
    return view;
}

corelane_view floats(int ndim, const int64_t *shape, const float *values) {
    corelane_view view = zeros(CORELANE_FLOAT32, ndim, shape);
    memcpy(view.data, values, (size_t)view_bytes(&view));
    return view;
}

corelane_view with_spacing(corelane_view view, double size) {
    view.has_affine = true;
    for (int i = 0; i < 4; i++)
        view.affine[i][i] = i < 3 ? size : 1;
    return view;
}

/* ---- Jobs ---- */

int jobs_teardown(void **state) {
    while (job_count > 0)
        local_job_free(jobs[--job_count]);
    return files_teardown(state);
}

corelane_status try_job(struct local_job job, struct local_job **done, corelane_error *err) {
    static bool can_look;
    if (!can_look)
        local_job_add_operation(&op_look);
    can_look = true;
    require(job_count < MAX_JOBS);
    struct local_job *copy = jobs[job_count++] = test_memory(sizeof *copy);
    *copy = local_job_fresh(&job);
    if (done)
        *done = copy;
    seen = (struct seen){0};
    sight = (struct sight){0};
    last_read.source = NULL;
    return local_job_run(copy, err);
}

struct local_job *run_job(struct local_job job) {
    corelane_error err;
    struct local_job *done;
    assert_ok(try_job(job, &done, &err));
    return done;
}

const char *passes_of(struct local_job job) {
    enum { TEXT_BYTES = 4096 };
    job.mode = TASK_PLAN;
    json_t *plan = json_loads(run_job(job)->manifest.plan_json, 0, NULL);
    char *text = test_memory(TEXT_BYTES);
    FILE *stream = fmemopen(text, TEXT_BYTES - 1, "w");
    require(plan && stream);
    const json_t *passes = json_object_get(plan, "passes");
    for (size_t i = 0; i < json_array_size(passes); i++) {
        const json_t *pass = json_array_get(passes, i), *steps = json_object_get(pass, "steps");
        fprintf(stream, "%s%s", i ? ", " : "", json_string_value(json_object_get(pass, "purpose")));
        for (size_t j = 0; j < json_array_size(steps); j++)
            fprintf(stream, " %d",
                    (int)json_integer_value(json_object_get(json_array_get(steps, j), "step")));
    }
    fclose(stream);
    json_decref(plan);
    return text;
}
