#include "tests/worker/chains.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/pointwise/stage.h"

/* In a step, <a|b> is one of those words, <#1 3> a whole number in that range, and <~1 3> any
 * number in it. <*#1 3> and <*~1 3> list one for each spatial axis. <*> lists lengths like the
 * sample's, and <@> is a spatial axis. */
#define BOOL "<true|false>"
#define PAD_MODE "<constant|edge|reflect|symmetric|wrap>"
#define WARP_MODES "mode: <nearest|linear|linear>, padding_mode: <zeros|border|reflection>"
#define WIDE_WARP_MODES                                                                            \
    "keys: [image, label], mode: [<linear|linear|spline2|spline3|spline5>, <nearest|vote>], "      \
    "padding_mode: <zeros|border|reflection|symmetric|reflect|cut>"
#define ZOOM_MODES                                                                                 \
    "mode: <nearest|nearest-exact|linear|area>, keep_size: " BOOL ", padding_mode: " PAD_MODE
#define BACKEND "backend: <v2|v1|pillow>"
#define THEN "\n  - "
#define AS_BYTES "cast: uint8" THEN "rgb" THEN
#define DTYPE "<uint8|int16|int32|float16|float32|float64>"

static const char *const STEPS[] = {
    "flip: <@>",
    "rand_flip: {prob: 0.7, spatial_axis: <@>}",
    "random_horizontal_flip: 0.7",
    "rotate90: {k: <#1 3>, spatial_axes: <[0, 1]|[-1, 0]|[-2, -1]>}",
    "rand_rotate90: {prob: 0.8, spatial_axes: <[0, 1]|[-1, 0]>}",
    "orientation: {as_closest_canonical: true}",
    "center_spatial_crop: <*>",
    "rand_spatial_crop: {roi_size: <*>}",
    "spatial_crop: {roi_start: <*#0 2>, roi_end: <*>}",
    "spatial_pad: {spatial_size: <*>, method: <symmetric|end>, mode: " PAD_MODE "}",
    "resize_with_pad_or_crop: {spatial_size: <*>, mode: " PAD_MODE "}",
    "crop_foreground: {source_key: label, margin: <#0 3>, k_divisible: <#1 4>, mode: " PAD_MODE "}",
    "rand_crop_by_pos_neg_label: {spatial_size: <*>, num_samples: <#1 3>, allow_smaller: true}",
    "rand_crop_by_label_classes: {spatial_size: <*>, num_classes: 4, num_samples: <#1 3>, "
    "allow_smaller: true}",
    "rand_foreground_crop: {spatial_size: <*>, overhang: <#0 5>, foreground_prob: 0.7}",
    "rand_spatial_crop_samples: {roi_size: <*>, num_samples: 2}",
    "grid_split: <[1, 2]|[2, 1]>",
    "rand_axis_flip: 1",
    "border_pad: {spatial_border: <*#0 4>, mode: <mean|median|minimum|maximum>}",
    "divisible_pad: {k: <*#1 8>, mode: " PAD_MODE "}",

    "spacing: {pixdim: <*~0.8 2>, diagonal: " BOOL ", " WARP_MODES "}",
    "affine: {rotate_params: <~-1 1>, scale_params: <*~0.7 1.4>, " WARP_MODES "}",
    "affine: {translate_params: <*~-9 9>, scale_params: <*~0.5 2>, " WARP_MODES "}",
    "rand_affine: {prob: 1, rotate_range: <0.4|[0.4]>, translate_range: <*~0 5>, "
    "spatial_size: <*>, " WARP_MODES "}",
    "zoom: {zoom: <*~0.5 1.5>, " ZOOM_MODES "}",
    "rand_zoom: {prob: 1, min_zoom: 0.6, max_zoom: 1.4, " ZOOM_MODES "}",
    "resize: {spatial_size: <*>, mode: <nearest|linear|area>, anti_aliasing: " BOOL "}",
    "resize: {spatial_size: <*>, mode: linear, align_corners: " BOOL ", dtype: " DTYPE "}",
    "gaussian_smooth: {sigma: <*~0.3 2>}",
    "rand_gaussian_smooth: {prob: 1}",
    "rand_rotate: {prob: 1, range_x: 0.5, keep_size: " BOOL ", align_corners: " BOOL
    ", " WIDE_WARP_MODES "}",
    "spacing: {pixdim: <*~0.8 2>, align_corners: " BOOL ", " WIDE_WARP_MODES "}",
    "rand_grid_distortion: {prob: 1, num_cells: <#1 3>, distort_limit: 0.3, " WIDE_WARP_MODES "}",
    "rand_gaussian_blur: {prob: 1, channel_prob: 0.7}",
    "rand_low_resolution: {prob: 1, channel_prob: 0.7}",
    "rand_gaussian_sharpen: {prob: 1}",
    "rand_spatial_crop: {roi_size: <*>}" THEN "spacing: {pixdim: <*~0.8 2>}" THEN
    "invert: {orig_key: label, mode: <nearest|linear>}",

    "cast: " DTYPE,
    "to_dtype: {dtype: <uint8|float32>, scale: true}",
    "clamp: {min: <#0 20>, max: <~50 90>}",
    "sigmoid",
    "scale_intensity_range: {a_min: 10, a_max: 90, b_min: 0, b_max: 100, clip: " BOOL "}",
    "rand_scale_intensity: {factors: 0.3, prob: 1, channel_wise: " BOOL "}",
    "rand_shift_intensity: {offsets: 5, prob: 1, channel_wise: " BOOL "}",
    "rand_gaussian_noise: {prob: 1, std: 3}",
    "<add|subtract|multiply>: {inputs: [image, <image|label>], output: image}",
    "as_discrete: {keys: image, <argmax: true|threshold: 40>}",
    "as_discrete: {keys: label, to_onehot: 4}",
    "map_label_value: {orig_labels: [1, 2], target_labels: [2, 1]}",
    "label_regions: [[1], [1, 2], [3]]",
    "label_to_mask: {select_labels: [1, 2], merge_channels: " BOOL "}" THEN
    "cast: {keys: label, dtype: uint8}",
    "shift_intensity: <~-9 9>",
    "threshold_intensity: {threshold: 40, above: " BOOL "}",
    "softmax: {dim: <0|0|1|-1>}",
    "mean_ensemble: {inputs: [image, image], output: image, weights: [1, 2]}",
    "vote_ensemble: {inputs: [label, label, label], output: label, num_classes: <4|null>}",
    "keep_largest_connected_component: {connectivity: <#1 2>}",
    "fill_holes: {connectivity: <#1 2>}",
    "remove_small_objects: {min_size: 4, each_class: " BOOL "}",

    "normalize_intensity: {nonzero: " BOOL ", channel_wise: " BOOL "}",
    "scale_intensity_range_percentiles: {lower: 5, upper: 90, b_min: 0, b_max: 100, "
    "channel_wise: " BOOL "}",
    "scale_intensity: {maxv: 100, channel_wise: " BOOL "}",
    "normalize_intensity: {subtrahend_array: label}",
    "mask_intensity: label",
    "gaussian_sharpen: {sigma1: <*~0.3 1>, sigma2: 0.5, alpha: 2}",
    "rand_histogram_shift: {prob: 1}",
    "rand_bias_field: {prob: 1, degree: <#1 4>}",
    "rand_coarse_dropout: {prob: 1, holes: 3, spatial_size: <*#1 9>, dropout_holes: " BOOL "}",
    "rand_coarse_shuffle: {prob: 1, holes: 3, spatial_size: <*#1 9>}",
    "concat_items: {inputs: [image, <image|label>], output: image}",
    "random_order: [flip: <@>, gaussian_smooth, rand_gaussian_noise: {prob: 1}]",
    "rand_adjust_contrast: {prob: 1, invert_image: " BOOL ", retain_stats: " BOOL "}",
    "adjust_contrast: <~0.5 2>",
    "rand_scale_intensity_fixed_mean: {prob: 1, factors: 0.3, preserve_range: " BOOL
    ", channel_wise: " BOOL "}",
    "some_of: {steps: [flip: <@>, gaussian_smooth, border_pad: 2], replace: true}",
};

static const char *const VOLUME_STEPS[] = {
    "transpose: <[0, 2, 1, 3]|[0, 3, 1, 2]>",
    "rand_3d_elastic: {prob: 1, sigma_range: [0.5, 4], magnitude_range: [2, 20], "
    "rotate_range: <0|0.3>, spatial_size: <*>, " WIDE_WARP_MODES "}",
};

static const char *const PICTURE_STEPS[] = {
    "center_crop: <*>",
    "resize: {size: <*>, interpolation: <bilinear|bicubic>, antialias: <true|false>}",
    "random_resized_crop: {size: <*>, interpolation: <nearest|bilinear|bicubic>}",
    "rgb",
    "normalize: {mean: <~0 50>, std: <~1 9>}",
    "rand_2d_elastic: {prob: 1, spacing: <*~3 20>, magnitude_range: [0, 2], "
    "rotate_range: <0|0.3>, spatial_size: <*>, " WIDE_WARP_MODES "}",
    "random_crop: {size: <*>, padding: <#0 4>, pad_if_needed: true, fill: <0|7>}",
    "gaussian_blur: {kernel_size: <3|5>}",
    "random_erasing: {p: 1, noise: " BOOL "}",
    "cast: uint8" THEN "resize: {size: <*>, interpolation: <bilinear|bicubic>, " BACKEND "}",
    "cast: uint8" THEN "random_affine: {degrees: 30, shear: 10, interpolation: <nearest|bilinear>, "
    "fill: <0|7>, " BACKEND "}",
    AS_BYTES "color_jitter: {brightness: 0.3, contrast: 0.3, saturation: 0.3, hue: 0.2, " BACKEND
             "}",
    AS_BYTES "rand_augment: {num_ops: 3, interpolation: <nearest|bilinear>, " BACKEND "}",
};

#define PICK(seed, array) ((array)[random_below(seed, COUNT_OF(array))])

void chain_add(struct chain *chain, const char *format, ...) {
    size_t used = strlen(chain->text);
    va_list args;
    va_start(args, format);
    int added = vsnprintf(chain->text + used, sizeof chain->text - used, format, args);
    va_end(args);
    require(added >= 0 && (size_t)added < sizeof chain->text - used);
}

static int64_t random_length(uint64_t *seed, int length) {
    return random_below(seed, 24) == 0 ? 1 : length / 2 + random_below(seed, length);
}

static void add_number(struct chain *chain, uint64_t *seed, const char *range, int length) {
    if (*range == '>') {
        chain_add(chain, "%" PRId64, random_length(seed, length));
        return;
    }
    char *rest;
    double low = strtod(range + 1, &rest), high = strtod(rest, NULL);
    chain_add(chain, "%.3g",
              *range == '#' ? floor(random_between(seed, low, high + 1))
                            : random_between(seed, low, high));
}

static void add_word(struct chain *chain, uint64_t *seed, const char *words) {
    int count = 1;
    for (const char *at = words; *at != '>'; at++)
        count += *at == '|';
    for (int64_t skipped = random_below(seed, count); skipped > 0; skipped--)
        words += strcspn(words, "|") + 1;
    chain_add(chain, "%.*s", (int)strcspn(words, "|>"), words);
}

static void add_field(struct chain *chain, uint64_t *seed, const char *field, int length) {
    if (*field == '@') {
        chain_add(chain, "%" PRId64, random_below(seed, chain->axes));
    } else if (*field == '#' || *field == '~') {
        add_number(chain, seed, field, length);
    } else if (*field == '*') {
        for (int axis = 0; axis < chain->axes; axis++) {
            chain_add(chain, axis ? ", " : "[");
            add_number(chain, seed, field + 1, length);
        }
        chain_add(chain, "]");
    } else {
        add_word(chain, seed, field);
    }
}

static void add_step(struct chain *chain, uint64_t *seed, const char *step, int length) {
    chain_add(chain, "  - ");
    for (; *step; step++) {
        if (*step == '<') {
            add_field(chain, seed, step + 1, length);
            step += strcspn(step, ">");
        } else {
            chain_add(chain, "%c", *step);
        }
    }
    chain_add(chain, "\n");
}

struct chain chain_random(uint64_t *seed, int axes, int length, int most_steps) {
    struct chain chain = {.axes = axes};
    chain_add(&chain, "labels: [label]\nlazy: %s\nsteps:\n",
              random_below(seed, 4) ? "false" : "true");
    for (int64_t left = 1 + random_below(seed, most_steps); left > 0; left--) {
        bool is_for_axes = random_below(seed, axes == 2 ? 4 : 20) == 0;
        add_step(&chain, seed,
                 !is_for_axes ? PICK(seed, STEPS)
                 : axes == 2  ? PICK(seed, PICTURE_STEPS)
                              : PICK(seed, VOLUME_STEPS),
                 length);
    }
    return chain;
}

corelane_box chain_add_crop(struct chain *chain, uint64_t *seed, const corelane_view *whole) {
    corelane_box box = random_below(seed, 4) ? random_window(seed, whole) : box_whole(whole);
    chain_add(chain, "  - spatial_crop: {roi_start: [");
    for (int axis = 1; axis < whole->ndim; axis++)
        chain_add(chain, "%" PRId64 ", ", box.begin[axis]);
    chain_add(chain, "], roi_end: [");
    for (int axis = 1; axis < whole->ndim; axis++)
        chain_add(chain, "%" PRId64 ", ", box.end[axis]);
    chain_add(chain, "]}\n");
    return box;
}

/* The axes in any order and direction, and at times a little turned. */
static void choose_affine(uint64_t *seed, corelane_view *view) {
    int axes = view->ndim - 1, first = (int)random_below(seed, axes);
    double turn = random_below(seed, 3) ? 0 : 0.1;
    view->has_affine = true;
    for (int j = 0; j < 4; j++) {
        double size = j < axes ? random_between(seed, 0.8, 1.6) : 1;
        view->affine[j < axes ? (first + j) % axes : j][j] =
            j < axes && random_below(seed, 2) ? -size : size;
    }
    for (int j = 0; j < axes; j++) {
        double x = view->affine[0][j], y = view->affine[1][j];
        view->affine[0][j] = x * cos(turn) - y * sin(turn);
        view->affine[1][j] = x * sin(turn) + y * cos(turn);
    }
}

void chain_sample(uint64_t *seed, int axes, int length, corelane_view *image,
                  corelane_view *label) {
    static const corelane_dtype dtypes[] = {CORELANE_UINT8, CORELANE_INT16, CORELANE_FLOAT32,
                                            CORELANE_FLOAT32, CORELANE_FLOAT64};
    int64_t shape[CORELANE_MAX_DIMS] = {random_below(seed, 2) ? 1 : 2 + random_below(seed, 2)};
    for (int axis = 1; axis <= axes; axis++)
        shape[axis] = random_length(seed, length);
    *image = random_view(seed, PICK(seed, dtypes), axes + 1, shape);
    /* Sums of whole numbers would be the same in any order. */
    for (int64_t i = corelane_view_count(image); dtype_is_float(image->dtype) && i-- > 0;) {
        double value = random_between(seed, 0, 100);
        cast_row(CORELANE_FLOAT64, &value, image->dtype,
                 (char *)image->data + i * (int64_t)corelane_dtype_size(image->dtype), 1);
    }
    choose_affine(seed, image);

    shape[0] = 1;
    *label = zeros(CORELANE_UINT8, axes + 1, shape);
    corelane_box box = random_window(seed, label);
    corelane_view foreground = cropped(*label, &box);
    for (int64_t i = corelane_view_count(&foreground); i-- > 0;)
        *(uint8_t *)element_at(&foreground, i) = (uint8_t)(i ? random_below(seed, 4) : 1);
    view_copy_marks(label, image);
}
