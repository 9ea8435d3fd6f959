/* Padding, bounds and class searches on random layouts, against their definitions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/layout/mask.h"
#include "kernels/layout/region.h"
#include "tests/support/elements.h"
#include "tests/support/local_job.h"

#define TRIALS 300

static corelane_error err;

struct volume {
    corelane_view view;
    void *memory;
};

/* Any type and axis order, with some axes reversed and sometimes gaps. About `density` of the
 * values are from 1 to 100, and the others 0. */
static struct volume random_volume(uint64_t *seed, int ndim, const int64_t *shape, double density) {
    struct volume made;
    corelane_view *view = &made.view;
    assert_ok(corelane_view_init(view, NULL, 1 + random_below(seed, 12), ndim, shape, &err));
    int64_t stride = (int64_t)corelane_dtype_size(view->dtype) << (random_below(seed, 5) == 0);
    int64_t first = random_below(seed, ndim), offset = 0;
    for (int i = 0; i < ndim; i++) {
        int axis = (int)((first + ndim - i) % ndim);
        bool is_reversed = random_below(seed, 3) == 0;
        view->strides[axis] = is_reversed ? -stride : stride;
        offset += is_reversed ? stride * (shape[axis] - 1) : 0;
        stride *= shape[axis];
    }
    require((made.memory = malloc((size_t)stride)));
    view->data = (char *)made.memory + offset;
    for (int64_t place = 0; place < corelane_view_count(view); place++) {
        bool is_set = random_between(seed, 0, 1) < density;
        set_value_at(view, place, is_set ? 1 + (double)random_below(seed, 100) : 0);
    }
    return made;
}

/* One to three channels, one to three spatial axes, and one of those of up to `longest`. */
static int random_shape(uint64_t *seed, int64_t longest, int64_t *shape) {
    int ndim = 2 + (int)random_below(seed, 3);
    for (int axis = 0; axis < ndim; axis++)
        shape[axis] = 1 + random_below(seed, axis == 0 ? 3 : 5);
    shape[1 + random_below(seed, ndim - 1)] = 1 + random_below(seed, longest);
    return ndim;
}

static bool passes(const corelane_view *view, int64_t first_channel, int64_t place, double above) {
    int64_t channel_size = corelane_view_count(view) / view->shape[0];
    for (int64_t channel = first_channel; channel < view->shape[0]; channel++)
        if (value_at(view, channel * channel_size + place) > above)
            return true;
    return false;
}

/* Where NumPy's pad takes index `at` of `length` from, by folding it back; -1 for the constant. */
static int64_t padded_from(const char *mode, int64_t at, int64_t length) {
    while (at < 0 || at >= length) {
        if (strcmp(mode, "constant") == 0)
            return -1;
        if (strcmp(mode, "edge") == 0 || strcmp(mode, "replicate") == 0 || length == 1)
            at = at < 0 ? 0 : length - 1;
        else if (strcmp(mode, "wrap") == 0)
            at += at < 0 ? length : -length;
        else if (strcmp(mode, "reflect") == 0)
            at = at < 0 ? -at : 2 * length - 2 - at;
        else
            at = at < 0 ? -at - 1 : 2 * length - 1 - at;
    }
    return at;
}

static void expect_padded(const corelane_view *in, const corelane_box *box, const char *mode,
                          const corelane_view *out) {
    for (int64_t place = 0, position[CORELANE_MAX_DIMS] = {0}; place < corelane_view_count(out);
         place++) {
        position_of(out, place, position);
        int64_t source = 0;
        for (int axis = 0; axis < in->ndim && source >= 0; axis++) {
            int64_t begin = max_i64(box->begin[axis], 0);
            int64_t kept = min_i64(box->end[axis], in->shape[axis]) - begin;
            int64_t from = padded_from(mode, box->begin[axis] + position[axis] - begin, kept);
            source = from < 0 ? -1 : source * in->shape[axis] + begin + from;
        }
        assert_near(value_at(out, place), source < 0 ? 1 : value_at(in, source), 0);
    }
}

/* The operation takes this box. */
static corelane_box padded_box;

static corelane_status plan_padding(corelane_step *step, corelane_error *failure) {
    return region_plan(step, &padded_box, step->args, failure);
}

static const corelane_operation op_pad = {
    .size = sizeof(corelane_operation),
    .name = "test.pad",
    .kind = CORELANE_OP_SPATIAL,
    .params = (const corelane_arg_info[]){PAD_PARAMS, {NULL}},
    .plan = plan_padding,
};

static void padding_is_numpys_in_every_mode_and_split(void **state) {
    (void)state;
    static const char *const modes[] = {"constant", "edge",      "replicate",
                                        "reflect",  "symmetric", "wrap"};
    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t shape[CORELANE_MAX_DIMS];
        int ndim = random_shape(&seed, 12, shape);
        struct volume in = random_volume(&seed, ndim, shape, 0.9);
        corelane_box box = box_whole(&in.view);
        for (int axis = 1; axis < ndim; axis++) {
            box.begin[axis] = random_below(&seed, shape[axis] + 7) - 7;
            box.end[axis] = max_i64(box.begin[axis], 0) + 1 + random_below(&seed, 14);
        }
        box.end[1] = shape[1] + 1 + random_below(&seed, 7);

        char pipeline[64];
        snprintf(pipeline, sizeof pipeline, "steps: [test.pad: {mode: %s, value: 1}]",
                 modes[trial % 6]);
        struct local_job job = {pipeline, {{.view = in.view}}, .parts = trial % 5 ? 3 : 1};
        padded_box = box;
        assert_ok(local_job_run(&job, &err));
        const corelane_view *out = local_job_output(&job, NULL, -1);
        for (int axis = 0; axis < ndim; axis++)
            assert_int_equal(out->shape[axis], box_length(&box, axis));
        expect_padded(&in.view, &box, modes[trial % 6], out);
        local_job_free(&job);
        free(in.memory);
    }
}

/* Mostly short rows, but also some longer than a run, and a volume that is worth threads. */
static int trial_shape(uint64_t *seed, int trial, int64_t *shape) {
    if (trial > 0)
        return random_shape(seed, trial % 20 ? 300 : 2500, shape);
    memcpy(shape, (int64_t[]){1, 70, 100, 150}, 4 * sizeof *shape);
    return 4;
}

static void expect_bounds(const corelane_view *view, double threshold,
                          const corelane_box *expected) {
    char pipeline[128];
    snprintf(
        pipeline, sizeof pipeline,
        "steps: [crop_foreground: {threshold: %g, start_coord_key: begin, end_coord_key: end}]",
        threshold);
    struct local_job job = {pipeline, {{"image", *view}}, .threads = 3};
    if (expected->end[1] == 0) {
        assert_fails(local_job_run(&job, &err), CORELANE_DATA, "there is no foreground");
    } else {
        size_t bytes = (size_t)(view->ndim - 1) * sizeof(int64_t);
        assert_ok(local_job_run(&job, &err));
        assert_memory_equal(local_job_output(&job, "begin", -1)->data, expected->begin + 1, bytes);
        assert_memory_equal(local_job_output(&job, "end", -1)->data, expected->end + 1, bytes);
    }
    local_job_free(&job);
}

static void bounds_are_the_extremes_of_the_values_above_the_threshold(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t shape[CORELANE_MAX_DIMS], position[CORELANE_MAX_DIMS] = {0};
        int ndim = trial_shape(&seed, trial, shape);
        struct volume in = random_volume(&seed, ndim, shape, trial ? 0.02 / (1 + trial % 9) : 2e-5);
        double threshold = trial % 2 ? 0 : 30.5;
        corelane_box expected = {0};
        for (int64_t place = 0; place < corelane_view_count(&in.view) / shape[0]; place++) {
            position_of(&in.view, place, position);
            for (int axis = 1; axis < ndim && passes(&in.view, 0, place, threshold); axis++) {
                if (expected.end[axis] == 0 || position[axis] < expected.begin[axis])
                    expected.begin[axis] = position[axis];
                expected.end[axis] = max_i64(expected.end[axis], position[axis] + 1);
            }
        }
        expect_bounds(&in.view, threshold, &expected);
        free(in.memory);
    }
}

/* Walks the index to the member's slice, or else to the last, and searches that. */
static int64_t find_member(const corelane_view *label, const corelane_view *image,
                           const int64_t *index, enum class_kind kind, int64_t rank) {
    const int64_t *own = index + kind * label->shape[1];
    int64_t slice = 0, longest = 0;
    for (; slice < label->shape[1] - 1 && rank >= own[slice]; slice++)
        rank -= own[slice];
    for (int axis = 2; axis < label->ndim; axis++)
        longest = max_i64(longest, label->shape[axis]);
    corelane_box whole = box_whole(label), box = whole;
    box.begin[1] = slice;
    box.end[1] = slice + 1;
    corelane_view slices[] = {*label, image ? *image : *label};
    view_narrow(&slices[0], &whole, &box);
    view_narrow(&slices[1], &whole, &box);
    slices[1].shape[0] = image ? image->shape[0] : 0;
    corelane_work block = {.inputs =
                               (const corelane_view *[]){&slices[0], image ? &slices[1] : NULL},
                           .input_boxes = (const corelane_box *[]){&box}};
    int64_t *counts = malloc((size_t)max_i64(CLASS_COUNT * longest, 1) * sizeof *counts);
    require(counts);
    int64_t place = classes_find(classes_of_block(&block, 0.5), label->shape, kind, rank, counts);
    free(counts);
    return place;
}

static void expect_members(const corelane_view *label, const corelane_view *image,
                           const int64_t *index) {
    int64_t ranks[CLASS_COUNT] = {0};
    int64_t count = corelane_view_count(label) / label->shape[0];
    for (int64_t place = 0; place < count; place++) {
        bool is_foreground = passes(label, label->shape[0] > 1, place, 0);
        if (!is_foreground && image && !passes(image, 0, place, 0.5))
            continue;
        enum class_kind kind = is_foreground ? CLASS_FOREGROUND : CLASS_BACKGROUND;
        if (ranks[kind]++ % (count / 20 + 1))
            continue;
        assert_int_equal(find_member(label, image, index, kind, ranks[kind] - 1), place);
    }
    for (enum class_kind kind = 0; kind < CLASS_COUNT; kind++) {
        assert_int_equal(find_member(label, image, index, kind, ranks[kind]), -1);
        require(!ranks[kind] || find_member(label, image, index, kind, ranks[kind] - 1) >= 0);
    }
}

static void members_are_found_in_c_order_whatever_the_layout(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t shape[CORELANE_MAX_DIMS];
        int ndim = trial_shape(&seed, trial, shape);
        struct volume label = random_volume(&seed, ndim, shape, trial % 7 == 1 ? 0 : 0.2);
        shape[0] = 1 + trial % 2;
        struct volume image = random_volume(&seed, ndim, shape, 0.5);
        struct local_job job = {
            "steps: [pos_neg_index: {image_threshold: 0.5}]", {{.view = label.view}}, .threads = 3};
        if (trial % 3)
            job.inputs[1].view = image.view;
        assert_ok(local_job_run(&job, &err));
        const corelane_view *index = local_job_output(&job, NULL, -1);
        assert_int_equal(corelane_view_count(index), CLASS_COUNT * shape[1]);
        expect_members(&label.view, trial % 3 ? &image.view : NULL, index->data);
        local_job_free(&job);
        free(image.memory);
        free(label.memory);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_is_numpys_in_every_mode_and_split),
        cmocka_unit_test(bounds_are_the_extremes_of_the_values_above_the_threshold),
        cmocka_unit_test(members_are_found_in_c_order_whatever_the_layout),
    };
    local_job_add_operation(&op_pad);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
