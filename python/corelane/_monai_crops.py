"""The transforms that crop and pad."""

from ._monai_sample import Indices, Sample
from ._monai_settings import Params, Settings, Step, Unmatched, plain_setting, unmatched

_PAD_MODES = ("constant", "edge", "replicate", "reflect", "symmetric", "wrap", "circular")
_MAX_PATCHES = 512


def _padding(t: Settings) -> Params:
    t.require(to_pad=None)
    params = t.choice("mode", _PAD_MODES)
    for name, given in t.extras("value", "constant_values").items():
        value = plain_setting(name, given)
        if not isinstance(value, int | float | None) or "value" in params:
            raise unmatched(name, value)
        if value:
            params |= {"value": float(value), "widen": True}
    return params


def _sized_padding(t: Settings) -> Params:
    return t.lengths("spatial_size") | t.choice("method", ("symmetric", "end")) | _padding(t)


def _spatial_pad(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("spatial_pad", _sized_padding(t))]


def _resize_with_pad_or_crop(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("roi_size")  # the same as spatial_size
    return [t.step("resize_with_pad_or_crop", _sized_padding(t))]


def _center_spatial_crop(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("center_spatial_crop", t.lengths("roi_size"))]


def _spatial_crop(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("roi_center roi_size roi_start roi_end roi_slices")  # all kept as `slices`
    bounds = [(part.start or 0, part.stop) for part in t["slices"]]
    starts, ends = plain_setting("roi_slices", list(zip(*bounds, strict=True)))
    if None in ends or min(starts + ends) < 0:
        raise Unmatched("roi_slices that count from the end")
    if any(start >= end for start, end in bounds):
        raise Unmatched("an empty box")
    return [t.step("spatial_crop", {"roi_start": starts, "roi_end": ends, "ignore_extra": True})]


def _rand_spatial_crop(t: Settings, sample: Sample) -> list[Step]:
    params = t.lengths("roi_size") | t.flags("random_center random_size")
    if t["max_roi_size"] is not None and params["random_size"]:
        params |= t.lengths("max_roi_size")
    return [t.step("rand_spatial_crop", params)]


def _crop_foreground(t: Settings, sample: Sample) -> list[Step]:
    select = t["select_fn"]
    origin = getattr(select, "__module__", None), getattr(select, "__name__", None)
    if origin != ("monai.transforms.utils", "is_positive"):
        raise Unmatched("a select_fn; the step crop_foreground takes a threshold")
    t.require(return_coords=False)
    params = t.key_names("source_key start_coord_key end_coord_key") | t.flags("allow_smaller")
    params |= t.integers("channel_indices") | t.integers("margin", low=0) | t.lengths("k_divisible")
    return [t.step("crop_foreground", params | _padding(t))]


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


def _centres(t: Settings, sample: Sample) -> Params:
    """The parameters that say where a patch's centre may be."""
    own = t.key_names("label_key image_key") | t.scalars("image_threshold")
    lists = t.key_names("fg_indices_key bg_indices_key")
    if len(lists) < 2:
        return own
    fg, bg = (sample.keys[name].indices for name in lists.values())
    if fg is None and bg is None:
        return own | lists
    if not (fg and bg and fg.is_foreground and not bg.is_foreground) or (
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
    "CenterSpatialCrop": _center_spatial_crop,
    "CropForeground": _crop_foreground,
    "FgBgToIndices": _fg_bg_to_indices,
    "RandCropByPosNegLabel": _rand_crop_by_pos_neg_label,
    "RandSpatialCrop": _rand_spatial_crop,
    "ResizeWithPadOrCrop": _resize_with_pad_or_crop,
    "SpatialCrop": _spatial_crop,
    "SpatialPad": _spatial_pad,
}
