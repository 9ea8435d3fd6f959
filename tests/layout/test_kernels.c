/* Padding, bounds and class searches on random layouts, against their definitions. */
#include <stdlib.h>
#include <string.h>

#include "kernels/layout/mask.h"
#include "kernels/layout/region.h"
#include "kernels/pointwise/stage.h"
#include "kernels/threads.h"
#include "tests/support/check.h"

#define TRIALS 300

static corelane_error err;

struct volume {
    corelane_view view;
    void *memory;
};

/* The element at `place` in C order. */
static char *element(const corelane_view *view, int64_t place, int64_t position[]) {
    char *at = view->data;
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        position[axis] = place % view->shape[axis];
        place /= view->shape[axis];
        at += position[axis] * view->strides[axis];
    }
    return at;
}

static double value_at(const corelane_view *view, int64_t place) {
    int64_t position[CORELANE_MAX_DIMS];
    double value;
    cast_row(view->dtype, element(view, place, position), CORELANE_FLOAT64, &value, 1);
    return value;
}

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
    for (int64_t place = 0, position[CORELANE_MAX_DIMS]; place < corelane_view_count(view);
         place++) {
        double value =
            random_between(seed, 0, 1) < density ? 1 + (double)random_below(seed, 100) : 0;
        cast_row(CORELANE_FLOAT64, &value, view->dtype, element(view, place, position), 1);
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
        if (strcmp(mode, "edge") == 0 || length == 1)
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

static void expect_padded(const corelane_view *in, const struct box *box, const char *mode,
                          const corelane_view *out) {
    for (int64_t place = 0, position[CORELANE_MAX_DIMS]; place < corelane_view_count(out);
         place++) {
        element(out, place, position);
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

static void padding_is_numpys_in_every_mode_and_split(void **state) {
    (void)state;
    static const char *const modes[] = {"constant", "edge", "edge", "reflect", "symmetric", "wrap"};
    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t shape[CORELANE_MAX_DIMS];
        int ndim = random_shape(&seed, 12, shape);
        struct volume in = random_volume(&seed, ndim, shape, 0.9);
        struct box box = region_whole(&in.view);
        for (int axis = 1; axis < ndim; axis++) {
            box.begin[axis] = random_below(&seed, shape[axis] + 7) - 7;
            box.end[axis] = max_i64(box.begin[axis], 0) + 1 + random_below(&seed, 14);
        }
        box.end[1] = shape[1] + 1 + random_below(&seed, 7);

        corelane_view out;
        uint64_t memory[CORELANE_STATE_BYTES / 8];
        struct call call = {.base = {.inputs = (const corelane_view *[]){&in.view, NULL},
                                     .outputs = (corelane_view *[]){&out},
                                     .state = memory}};
        corelane_arg mode = {.integer = trial % 6}, value = {.number = 1}, absent = {0};
        call_reset(&call);
        assert_ok(
            region_plan(&call.base, &box, (const corelane_arg *[]){&mode, &value, &absent}, &err));
        require((out.data = malloc((size_t)view_bytes(&out))));
        for (int part = 0; part < 3; part++) {
            call.base.begin = piece_start(call.base.extent, 3, part);
            call.base.end = piece_start(call.base.extent, 3, part + 1);
            assert_ok(region_run(&call.base, &err));
        }
        expect_padded(&in.view, &box, modes[trial % 6], &out);
        free(out.data);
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

static void bounds_are_the_extremes_of_the_values_above_the_threshold(void **state) {
    uint64_t seed = 2;
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t shape[CORELANE_MAX_DIMS], position[CORELANE_MAX_DIMS];
        int ndim = trial_shape(&seed, trial, shape);
        struct volume in = random_volume(&seed, ndim, shape, trial ? 0.02 / (1 + trial % 9) : 2e-5);
        struct mask mask = {&in.view, {.threshold = trial % 2 ? 0 : 30.5}};
        struct box expected = {0}, found, scratch[3];
        for (int64_t place = 0; place < corelane_view_count(&in.view) / shape[0]; place++) {
            element(&in.view, place, position);
            for (int axis = 1; axis < ndim && passes(&in.view, 0, place, mask.test.threshold);
                 axis++) {
                if (expected.end[axis] == 0 || position[axis] < expected.begin[axis])
                    expected.begin[axis] = position[axis];
                expected.end[axis] = max_i64(expected.end[axis], position[axis] + 1);
            }
        }
        assert_int_equal(mask_bounds(&mask, *state, scratch, &found), expected.end[1] > 0);
        assert_memory_equal(&found, &expected, sizeof found);
        free(in.memory);
    }
}

static void expect_members(const struct classes *classes, const int64_t *index, void *scratch) {
    const corelane_view *label = classes->label.view, *image = classes->image.view;
    int64_t ranks[CLASS_COUNT] = {0}, found[CORELANE_MAX_DIMS], position[CORELANE_MAX_DIMS];
    int64_t count = corelane_view_count(label) / label->shape[0];
    for (int64_t place = 0; place < count; place++) {
        bool is_foreground = passes(label, label->shape[0] > 1, place, 0);
        if (!is_foreground && image && !passes(image, 0, place, 0.5))
            continue;
        enum class_kind kind = is_foreground ? CLASS_FOREGROUND : CLASS_BACKGROUND;
        if (ranks[kind]++ % (count / 20 + 1))
            continue;
        element(label, place, position);
        require(classes_find(classes, index, kind, ranks[kind] - 1, scratch, found));
        assert_memory_equal(found + 1, position + 1, (size_t)(label->ndim - 1) * sizeof *found);
    }
    for (enum class_kind kind = 0; kind < CLASS_COUNT; kind++) {
        assert_false(classes_find(classes, index, kind, ranks[kind], scratch, found));
        require(!ranks[kind] ||
                classes_find(classes, index, kind, ranks[kind] - 1, scratch, found));
    }
}

static void members_are_found_in_c_order_whatever_the_layout(void **state) {
    uint64_t seed = 3;
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t shape[CORELANE_MAX_DIMS];
        int ndim = trial_shape(&seed, trial, shape);
        struct volume label = random_volume(&seed, ndim, shape, trial % 7 == 1 ? 0 : 0.2);
        shape[0] = 1 + trial % 2;
        struct volume image = random_volume(&seed, ndim, shape, 0.5);
        struct classes classes;
        assert_ok(classes_init(&classes, &label.view, trial % 3 ? &image.view : NULL, 0.5, &err));
        int64_t *index = malloc((size_t)classes_index_length(&classes) * sizeof *index);
        void *scratch = malloc(classes_scratch_bytes(&classes, *state));
        require(index && scratch);
        classes_index(&classes, *state, scratch, index);
        expect_members(&classes, index, scratch);
        free(scratch);
        free(index);
        free(image.memory);
        free(label.memory);
    }
}

static int start_threads(void **state) {
    return isa_select(NULL, &err) || threads_create(3, NULL, (corelane_threads **)state, &err);
}

static int stop_threads(void **state) {
    threads_destroy(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_is_numpys_in_every_mode_and_split),
        cmocka_unit_test(bounds_are_the_extremes_of_the_values_above_the_threshold),
        cmocka_unit_test(members_are_found_in_c_order_whatever_the_layout),
    };
    return cmocka_run_group_tests(tests, start_threads, stop_threads);
}
