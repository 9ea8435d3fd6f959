"""The transforms that crop and pad."""

import math

from .._conversion import Params, Step, Unmatched, listed, plain_setting, unmatched
from .sample import Indices, Sample
from .selecting import threshold_of
from .settings import Settings, collapsed

PAD_MODES = (
    *("constant", "edge", "replicate", "reflect", "symmetric", "wrap", "circular"),
    *("mean", "median", "minimum", "maximum"),
)
AVERAGES = frozenset({"mean", "median"})
_MAX_CLASSES = 4096
_MAX_PATCHES = 512


def _padding(t: Settings, sample: Sample) -> Params:
    t.require(to_pad=None)
    params = t.choice("mode", PAD_MODES)
    for name, given in t.extras("value", "constant_values").items():
        value = plain_setting(name, given)
        if not isinstance(value, int | float | None) or "value" in params:
            raise unmatched(name, value)
        if value:
            params |= {"value": float(value), "widen": True}
    if set(t.each("mode")) & AVERAGES:  # which MONAI rounds only if it has kept the integers too
        params["widen"] = collapsed([sample.keys[name].is_float32 for name in t.keys])
    return params


def _sized_padding(t: Settings, sample: Sample) -> Params:
    return (
        t.lengths("spatial_size") | t.choice("method", ("symmetric", "end")) | _padding(t, sample)
    )


def _spatial_pad(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("spatial_pad", _sized_padding(t, sample))]


def _border_pad(t: Settings, sample: Sample) -> list[Step]:
    border = [max(width, 0) for width in listed(t.lengths("spatial_border")["spatial_border"])]
    return [t.step("border_pad", {"spatial_border": border} | _padding(t, sample))]


def _divisible_pad(t: Settings, sample: Sample) -> list[Step]:
    params = t.lengths("k") | t.choice("method", ("symmetric", "end"))
    return [t.step("divisible_pad", params | _padding(t, sample))]


def _resize_with_pad_or_crop(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("roi_size")  # the same as spatial_size
    return [t.step("resize_with_pad_or_crop", _sized_padding(t, sample))]


def _center_spatial_crop(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("center_spatial_crop", t.lengths("roi_size"))]


def _spatial_crop(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("roi_center roi_size roi_start roi_end roi_slices")  # all kept as `slices`
    bounds = [(part.start or 0, part.stop) for part in t["slices"]]
    starts, ends = plain_setting("roi_slices", list(zip(*bounds, strict=True)))
    if None in ends or min(starts + ends) < 0:
        slices = [[a] if b is None else [a, b] for a, b in zip(starts, ends, strict=True)]
        return [t.step("spatial_crop", {"roi_slices": slices, "ignore_extra": True})]
    if any(start >= end for start, end in bounds):
        raise Unmatched("an empty box")
    return [t.step("spatial_crop", {"roi_start": starts, "roi_end": ends, "ignore_extra": True})]


def _random_box(t: Settings) -> Params:
    params = t.lengths("roi_size") | t.flags("random_center random_size")
    if t["max_roi_size"] is not None and params["random_size"]:
        params |= t.lengths("max_roi_size")
    return params


def _rand_spatial_crop(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("rand_spatial_crop", _random_box(t))]


def _rand_spatial_crop_samples(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("sub_seed")
    params = _random_box(t) | t.integers("num_samples", 1, _MAX_PATCHES)
    return [t.step("rand_spatial_crop_samples", params)]


def _grid_split(t: Settings, sample: Sample) -> list[Step]:
    params, given = t.integers("grid", low=1), t["size"]
    if len(listed(params["grid"])) != 2 or math.prod(params["grid"]) > _MAX_PATCHES:
        raise unmatched("grid", params["grid"])
    by_key = (
        {str(key): size for key, size in given.items()} if t.is_dictionary else {"image": given}
    )
    if not by_key.keys() >= set(t.keys):
        raise unmatched("size", given)
    sizes = [listed(plain_setting("size", by_key[key]) or -1) for key in t.keys]
    return [t.step("grid_split", params | {"size": collapsed(sizes), "nominal_affine": True})]


def _crop_foreground(t: Settings, sample: Sample) -> list[Step]:
    if (threshold := threshold_of(t["select_fn"])) is None:
        raise Unmatched("a select_fn that is more than `x > number`")
    t.require(return_coords=False)
    params = t.key_names("source_key start_coord_key end_coord_key") | t.flags("allow_smaller")
    params |= t.integers("channel_indices") | t.integers("margin", low=0) | t.lengths("k_divisible")
    return [
        t.step("crop_foreground", params | {"threshold": threshold or None} | _padding(t, sample))
    ]


def _fg_bg_to_indices(t: Settings, sample: Sample) -> list[Step]:
    """It gives no step. The crop that reads its keys takes over its settings."""
    if not t.is_dictionary:
        raise Unmatched("the array form, as its result is no image")
    image = t.key_names("image_key") | t.scalars("image_threshold")
    if "image_key" in image and not sample.is_followed_by("RandCropByPosNegLabel"):
        raise Unmatched("an image_key, unless the crop is in the same Compose")
    fault = None if t["output_shape"] is None else "FgBgToIndicesd has an output_shape"
    for name in t.keys:
        sample.keys[name + t["fg_postfix"]].indices = Indices(name, image, True, fault)
        sample.keys[name + t["bg_postfix"]].indices = Indices(name, image, False, fault)
    return []


def _classes(t: Settings) -> Params:
    """The parameters that say which positions each class has."""
    (most,) = t.integers("max_samples_per_class", low=0).values()
    params = t.key_names("image_key") | t.scalars("image_threshold")
    return (
        params
        | t.integers("num_classes", 1, _MAX_CLASSES)
        | {"max_samples_per_class": most or None}
    )


def _classes_to_indices(t: Settings, sample: Sample) -> list[Step]:
    """It gives no step. The crop that reads its key takes over its settings."""
    if not t.is_dictionary:
        raise Unmatched("the array form, as its result is no image")
    if not sample.is_followed_by("RandCropByLabelClasses"):
        raise Unmatched("the crop that reads its key is not in the same Compose")
    t.require(output_shape=None)
    for name in t.keys:
        sample.keys[name + t["indices_postfix"]].indices = Indices(name, _classes(t), None)
    return []


def _rand_crop_by_label_classes(t: Settings, sample: Sample) -> list[Step]:
    if not t.is_dictionary:
        raise Unmatched("the array form, as it needs a label key")
    t.require(label=None, image=None, indices=None)
    t.ignore("centers")
    params = t.key_names("label_key") | _classes(t)
    for name in t.key_names("indices_key").values():
        indices, sample.keys[name].indices = sample.keys[name].indices, None  # MONAI removes it
        if indices is None or indices.is_foreground is not None:
            raise Unmatched("an indices_key that no ClassesToIndicesd in the same Compose made")
        if indices.fault:
            raise Unmatched(indices.fault)
        params = {"label_key": indices.label_key} | indices.image
    params |= t.lengths("spatial_size") | t.integers("num_samples", 1, _MAX_PATCHES)
    params |= t.numbers("ratios", low=0) | t.flags("allow_smaller warn")
    return [t.step("rand_crop_by_label_classes", params)]


def _centres(t: Settings, sample: Sample) -> Params:
    """The parameters that say where a patch's centre may be."""
    own = t.key_names("label_key image_key") | t.scalars("image_threshold")
    lists = t.key_names("fg_indices_key bg_indices_key")
    if len(lists) < 2:
        return own
    fg, bg = (sample.keys[name].indices for name in lists.values())
    if fg is None and bg is None:
        return own | lists
    if not (fg and bg and fg.is_foreground and bg.is_foreground is False) or (
        fg.label_key != bg.label_key
    ):
        raise Unmatched("indices that are not the foreground and background of one label")
    if fault := fg.fault or bg.fault:
        raise Unmatched(fault)
    for name in lists.values():
        sample.keys[name].indices = None  # MONAI's crop removes them
    return {"label_key": bg.label_key} | bg.image


def _rand_crop_by_pos_neg_label(t: Settings, sample: Sample) -> list[Step]:
    if not t.is_dictionary:
        raise Unmatched("the array form, as it needs a label key")
    t.require(label=None, image=None, fg_indices=None, bg_indices=None)
    t.ignore("pos neg centers")
    params = t.lengths("spatial_size") | t.integers("num_samples", 1, _MAX_PATCHES)
    (ratio,) = t.scalars("pos_ratio").values()
    params |= {"pos": ratio, "neg": 1 - ratio}
    params |= t.flags("allow_smaller") | _centres(t, sample)
    return [t.step("rand_crop_by_pos_neg_label", params)]


CONVERTERS = {
    "BorderPad": _border_pad,
    "CenterSpatialCrop": _center_spatial_crop,
    "ClassesToIndices": _classes_to_indices,
    "CropForeground": _crop_foreground,
    "DivisiblePad": _divisible_pad,
    "FgBgToIndices": _fg_bg_to_indices,
    "GridSplit": _grid_split,
    "RandCropByLabelClasses": _rand_crop_by_label_classes,
    "RandCropByPosNegLabel": _rand_crop_by_pos_neg_label,
    "RandSpatialCrop": _rand_spatial_crop,
    "RandSpatialCropSamples": _rand_spatial_crop_samples,
    "ResizeWithPadOrCrop": _resize_with_pad_or_crop,
    "SpatialCrop": _spatial_crop,
    "SpatialPad": _spatial_pad,
}
