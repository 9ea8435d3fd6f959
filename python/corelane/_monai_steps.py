"""The step that matches each of MONAI's transforms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._monai_settings import Step, Transform, Unmatched
from ._values import plain

# ---- Parameters that MONAI does not keep as they were given ----

Reading = Callable[[Transform], dict[str, Any]]


def _sampling(t: Transform) -> dict[str, Any]:
    """MONAI's dtype here is the working precision; the output is float32, as ours is."""
    t.extras()
    if any(isinstance(mode, int) for mode in np.atleast_1d(np.array(t["mode"], object))):
        raise Unmatched("a spline order as the mode")
    return t.take("mode padding_mode")


def _zoom(t: Transform) -> dict[str, Any]:
    return _sampling(t) | t.take("align_corners keep_size")


def _resize(t: Transform) -> dict[str, Any]:
    if isinstance(t["anti_aliasing_sigma"], list) and hasattr(t.outer, "keys"):
        raise Unmatched("an anti_aliasing_sigma for each key")
    return _sampling(t) | t.take("align_corners anti_aliasing anti_aliasing_sigma")


def _regrid(t: Transform) -> dict[str, Any]:
    t.require(align_corners=False, scale_extent=False, recompute_affine=False)
    return _sampling(t)


def _spacing(t: Transform) -> dict[str, Any]:
    bounds = {name: t[name] for name in ("min_pixdim", "max_pixdim") if not np.isnan(t[name]).all()}
    return _regrid(t) | bounds


def _affine(t: Transform) -> dict[str, Any]:
    grid = t["affine_grid"]
    t.require(norm_coord=True)
    return _regrid(t) | {"affine": grid.affine}


def _rand_affine(t: Transform) -> dict[str, Any]:
    names = ["rotate_range", "shear_range", "translate_range", "scale_range"]
    ranges = {name: [0 if item is None else item for item in t[name]] for name in names}
    return _regrid(t) | {name: ranges[name] for name in names if t[name] != (None,)}


def _orientation(t: Transform) -> dict[str, Any]:
    t.require(labels=(("L", "R"), ("P", "A"), ("I", "S")))
    if t["as_closest_canonical"]:
        return {"as_closest_canonical": True}
    return {"axcodes": "".join(t["axcodes"])}


def _padding(t: Transform) -> dict[str, Any]:
    return t.take("mode") | t.extras("value", "constant_values")


def _spatial_crop(t: Transform) -> dict[str, Any]:
    starts, ends = [part.start or 0 for part in t["slices"]], [part.stop for part in t["slices"]]
    if None in ends or min(starts + ends) < 0:
        raise Unmatched("roi_slices that count from the end")
    return {"roi_start": starts, "roi_end": ends}


def _crop_foreground(t: Transform) -> dict[str, Any]:
    select = t["select_fn"]
    if (
        getattr(select, "__module__", "") != "monai.transforms.utils"
        or select.__name__ != "is_positive"
    ):
        raise Unmatched("a select_fn; the step crop_foreground takes a threshold")
    return _padding(t)


def _pos_neg(t: Transform) -> dict[str, Any]:
    t.require(label=None, image=None, fg_indices=None, bg_indices=None)
    if t.keys is None:
        raise Unmatched("the array form, as it needs a label key")
    return {"pos": t["pos_ratio"], "neg": 1 - t["pos_ratio"]}


def _output_type(t: Transform) -> dict[str, Any]:
    return {} if plain("dtype", t["dtype"]) in ("float32", None) else t.take("dtype")


def _shift(t: Transform) -> dict[str, Any]:
    t.require(safe=False, factor_key=None)
    return {}


# For each transform: its step, the parameters that carry over by name, and how to read the rest.
STEPS: dict[str, tuple[str, str, Reading | None]] = {
    "Affine": (
        "affine",
        "rotate_params shear_params translate_params scale_params spatial_size",
        _affine,
    ),
    "CenterSpatialCrop": ("center_spatial_crop", "roi_size", None),
    "CropForeground": (
        "crop_foreground",
        "source_key channel_indices margin allow_smaller k_divisible",
        _crop_foreground,
    ),
    "Flip": ("flip", "spatial_axis", None),
    "GaussianSmooth": ("gaussian_smooth", "sigma approx", None),
    "MapLabelValue": ("map_label_value", "orig_labels target_labels", _output_type),
    "NormalizeIntensity": (
        "normalize_intensity",
        "subtrahend divisor nonzero channel_wise",
        _output_type,
    ),
    "Orientation": ("orientation", "", _orientation),
    "RandAdjustContrast": ("rand_adjust_contrast", "prob gamma invert_image retain_stats", None),
    "RandAffine": ("rand_affine", "prob spatial_size", _rand_affine),
    "RandCropByPosNegLabel": (
        "rand_crop_by_pos_neg_label",
        "spatial_size label_key num_samples image_key image_threshold allow_smaller",
        _pos_neg,
    ),
    "RandFlip": ("rand_flip", "prob spatial_axis", None),
    "RandGaussianNoise": ("rand_gaussian_noise", "prob mean std sample_std", _output_type),
    "RandGaussianSmooth": ("rand_gaussian_smooth", "prob sigma_x sigma_y sigma_z approx", None),
    "RandRotate90": ("rand_rotate90", "prob max_k spatial_axes", None),
    "RandScaleIntensity": ("rand_scale_intensity", "prob factors channel_wise", _output_type),
    "RandShiftIntensity": ("rand_shift_intensity", "prob offsets channel_wise", _shift),
    "RandSpatialCrop": (
        "rand_spatial_crop",
        "roi_size max_roi_size random_center random_size",
        None,
    ),
    "RandZoom": ("rand_zoom", "prob min_zoom max_zoom", _zoom),
    "ResampleToMatch": ("resample_to_match", "key_dst", _regrid),
    "Resize": ("resize", "spatial_size size_mode", _resize),
    "ResizeWithPadOrCrop": ("resize_with_pad_or_crop", "spatial_size method", _padding),
    "Rotate90": ("rotate90", "k spatial_axes", None),
    "ScaleIntensityRange": ("scale_intensity_range", "a_min a_max b_min b_max clip", _output_type),
    "ScaleIntensityRangePercentiles": (
        "scale_intensity_range_percentiles",
        "lower upper b_min b_max clip relative channel_wise",
        _output_type,
    ),
    "Spacing": ("spacing", "pixdim diagonal", _spacing),
    "SpatialCrop": ("spatial_crop", "", _spatial_crop),
    "SpatialPad": ("spatial_pad", "spatial_size method", _padding),
    "Zoom": ("zoom", "zoom", _zoom),
}


# ---- Transforms that become a step for each key, or none ----


def _cast(t: Transform) -> list[Step]:
    if t["device"] is not None and str(t["device"]) != "cpu":
        raise Unmatched(f"device={t['device']!r}; move each batch instead")
    return [] if t["dtype"] is None else [t.step("cast", t.take("dtype"))]


def _activations(t: Transform) -> list[Step]:
    t.require(softmax=False, other=None)
    return [t.step("sigmoid", {})] if t["sigmoid"] else []


def _as_discrete(t: Transform) -> list[Step]:
    t.extras()
    return [t.step("as_discrete", t.take("argmax to_onehot threshold rounding"))]


def _brats_regions(t: Transform) -> list[Step]:
    return [t.step("label_regions", {"regions": [[1, 4], [1, 2, 4], [4]]})]


STEPS_BY_KEY: dict[str, Callable[[Transform], list[Step]]] = {
    "Activations": _activations,
    "AsDiscrete": _as_discrete,
    "CastToType": _cast,
    "ConvertToMultiChannelBasedOnBratsClasses": _brats_regions,
    "EnsureType": _cast,
    "ToNumpy": _cast,
    "ToTensor": _cast,
    # The patch sampler keeps an index of its own.
    "FgBgToIndices": lambda t: [],
    "Identity": lambda t: [],
}
