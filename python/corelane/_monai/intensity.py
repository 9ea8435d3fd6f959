"""The transforms that change values: those of images, and those of labels."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from .._conversion import Params, Step, Unmatched, dtype_name, unmatched
from .sample import Sample
from .settings import MAX_SIGMA, Settings, collapsed

_APPROXIMATIONS = ("erf", "sampled", "scalespace")
_MAX_DEGREE = 16
_MAX_POINTS = 256
_MAX_HOLES = 16384
_MAX_ARRAY_AXES, _MAX_ARRAY_LENGTH = 4, 65536


def _output_type(t: Settings, sample: Sample) -> Params:
    """A dtype of None is the input's type, as MONAI has it."""
    dtype = dtype_name(t["dtype"])
    are_float32 = {sample.keys[name].is_float32 for name in t.keys}
    if dtype is None and len(are_float32) > 1:
        raise Unmatched("dtype=None for keys of different types")
    sample.set_dtype(t.keys, dtype)
    if dtype is None and are_float32 == {False}:
        return {"dtype": "input"}
    return {} if dtype in ("float32", None) else {"dtype": dtype}


def _kept_type(t: Settings, sample: Sample) -> Params:
    """Each key keeps the type that it has in MONAI, for a step that pairs `dtype` with its keys."""
    dtypes = ["float32" if sample.keys[name].is_float32 else "input" for name in t.keys]
    return {"dtype": collapsed(dtypes)}


def _named_or_kept_type(t: Settings, sample: Sample) -> Params:
    return _output_type(t, sample) if t["dtype"] is not None else _kept_type(t, sample)


def _array(name: str, value: Any) -> npt.NDArray[np.float64]:
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        array = array.astype(np.float64)
    except (TypeError, ValueError):
        raise unmatched(name, value) from None
    fits = 1 <= array.ndim <= _MAX_ARRAY_AXES and max(array.shape) <= _MAX_ARRAY_LENGTH
    if not fits or array.size == 0 or not np.isfinite(array).all():
        raise unmatched(name, value)
    return array


# ---- Images ----


def _normalize_intensity(t: Settings, sample: Sample) -> list[Step]:
    params = t.flags("nonzero channel_wise")
    for name in "subtrahend", "divisor":
        if t[name] is None or np.isscalar(t[name]) or getattr(t[name], "ndim", 1) == 0:
            params |= t.numbers(name)
            continue
        array = _array(name, t[name])
        if array.shape == (1,) or (params["channel_wise"] and array.size == len(array)):
            params[name] = array.ravel().tolist()
        else:
            params[f"{name}_array"] = sample.written(name, array)
    return [t.step("normalize_intensity", params | _output_type(t, sample))]


def _scale_intensity(t: Settings, sample: Sample) -> list[Step]:
    """The factor counts only without either end, and one end only for a flat image."""
    params, factor = t.scalars("minv maxv"), t.scalars("factor")["factor"]
    low, high = params.values()
    if low is None and high is None:
        params = {"factor": factor or 0}
    elif low is None or high is None:
        params = {"flat_factor": 1 if low is None else low}
    params |= t.flags("channel_wise") | _named_or_kept_type(t, sample)
    return [t.step("scale_intensity", params)]


def _shift_intensity(t: Settings, sample: Sample) -> list[Step]:
    """PyTorch adds an int in the image's own type, which wraps before `safe` has a say."""
    t.require(factor_key=None)
    t.ignore("meta_keys meta_key_postfix")  # they say where factor_key is
    params = t.scalars("offset")
    params["safe"] = bool(t["safe"]) and isinstance(params["offset"], float)
    return [t.step("shift_intensity", params | _kept_type(t, sample))]


def _threshold_intensity(t: Settings, sample: Sample) -> list[Step]:
    params = {name: t.plain(name) for name in ("threshold", "cval")}
    for name, value in params.items():
        if not isinstance(value, int | float):
            raise unmatched(name, value)
    params = {name: float(value) for name, value in params.items()} | t.flags("above")
    return [t.step("threshold_intensity", params | _kept_type(t, sample))]


def _selected(select: Any, mask: Any) -> Any:
    """A mask that never changes can go through its select_fn now."""
    import torch

    try:
        selected = select(torch.tensor(mask).float())
    except Exception as error:
        raise Unmatched(f"its select_fn raised {type(error).__name__}") from None
    if getattr(selected, "dtype", None) != torch.bool or selected.shape != np.shape(mask):
        raise Unmatched("a select_fn that gives no bool for each element")
    return selected.int().numpy()


def _mask_intensity(t: Settings, sample: Sample) -> list[Step]:
    select, mask = t["select_fn"], t.key_names("mask_key").get("mask_key")
    origin = getattr(select, "__module__", None), getattr(select, "__name__", None)
    is_positive = origin == ("monai.transforms.utils", "is_positive")
    if t["mask_data"] is not None:
        array = _array("mask_data", t["mask_data"])
        # Whether a fraction selects depends on the image's type. Any other number is written short.
        if not is_positive or not ((array > 0) & (array < 1)).any():
            array = _selected(select, array)
        mask = sample.written("mask_data", array)
    elif mask is None:
        raise Unmatched("neither mask_data nor mask_key")
    elif not is_positive:
        raise Unmatched("a select_fn for a mask_key")
    else:
        sample.use(mask)
    return [t.step("mask_intensity", {"mask_key": mask} | _kept_type(t, sample))]


def _target_range(t: Settings, sample: Sample) -> Params:
    params = t.scalars("b_min b_max") | t.flags("clip")
    if params["clip"] and params["b_min"] is None and params["b_max"] is None:
        raise Unmatched("clip=True with neither b_min nor b_max")
    return params | _output_type(t, sample)


def _scale_intensity_range(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("scale_intensity_range", t.scalars("a_min a_max") | _target_range(t, sample))]


def _scale_intensity_range_percentiles(t: Settings, sample: Sample) -> list[Step]:
    params = t.scalars("lower upper") | t.flags("relative channel_wise") | _target_range(t, sample)
    if params["relative"] and None in (params["b_min"], params["b_max"]):
        raise Unmatched("relative=True without both b_min and b_max")
    return [t.step("scale_intensity_range_percentiles", params)]


def _adjust_contrast(t: Settings, sample: Sample) -> list[Step]:
    params = t.scalars("gamma", low=math.ulp(0)) | t.flags("invert_image retain_stats")
    return [t.step("adjust_contrast", params | _kept_type(t, sample))]


def _rand_histogram_shift(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("reference_control_points floating_control_points")
    params = t.scalars("prob") | t.integers("num_control_points", 3, _MAX_POINTS)
    return [t.step("rand_histogram_shift", params | _kept_type(t, sample))]


def _rand_bias_field(t: Settings, sample: Sample) -> list[Step]:
    params = t.scalars("prob") | t.integers("degree", 1, _MAX_DEGREE) | t.intervals("coeff_range")
    return [t.step("rand_bias_field", params | _named_or_kept_type(t, sample))]


def _holes(t: Settings, sample: Sample) -> Params:
    t.ignore("hole_coords")
    params = t.scalars("prob") | t.integers("holes", 1, _MAX_HOLES) | t.lengths("spatial_size")
    params |= t.integers("max_holes", params["holes"], _MAX_HOLES)
    params |= t.lengths("max_spatial_size") if t["max_spatial_size"] is not None else {}
    return params | _kept_type(t, sample)


def _rand_coarse_dropout(t: Settings, sample: Sample) -> list[Step]:
    params = _holes(t, sample) | t.flags("dropout_holes") | t.numbers("fill_value")
    if isinstance(params["fill_value"], list) and not isinstance(t["fill_value"], list | tuple):
        raise unmatched("fill_value", t["fill_value"])
    return [t.step("rand_coarse_dropout", params)]


def _rand_coarse_shuffle(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("rand_coarse_shuffle", _holes(t, sample))]


def _rand_adjust_contrast(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("gamma_value")
    params = t.scalars("prob") | t.intervals("gamma", low=math.ulp(0))
    params |= t.flags("invert_image retain_stats")
    return [t.step("rand_adjust_contrast", params)]


def _rand_gaussian_noise(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("noise")
    params = t.scalars("prob mean") | t.scalars("std", low=0) | t.flags("sample_std")
    return [t.step("rand_gaussian_noise", params | _output_type(t, sample))]


def _rand_scale_intensity(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("factor")
    params = t.numbers("prob factors") | t.flags("channel_wise")
    return [t.step("rand_scale_intensity", params | _output_type(t, sample))]


def _rand_scale_intensity_fixed_mean(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("factor")
    t.require(channel_wise=False)
    params = t.numbers("prob factors") | t.flags("fixed_mean preserve_range")
    return [t.step("rand_scale_intensity_fixed_mean", params | _output_type(t, sample))]


def _rand_shift_intensity(t: Settings, sample: Sample) -> list[Step]:
    t.require(safe=False, factor_key=None)
    t.ignore("offset meta_keys meta_key_postfix")  # the last two say where factor_key is
    return [t.step("rand_shift_intensity", t.numbers("prob offsets") | t.flags("channel_wise"))]


def _blurring(t: Settings, sample: Sample) -> Params:
    sample.set_dtype(t.keys, "float32")
    return t.choice("approx", _APPROXIMATIONS) | {"blend_labels": True}


def _gaussian_smooth(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("gaussian_smooth", t.numbers("sigma", 0, MAX_SIGMA) | _blurring(t, sample))]


def _rand_gaussian_smooth(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("x y z")
    params = t.scalars("prob") | t.intervals("sigma_x sigma_y sigma_z", 0, MAX_SIGMA)
    return [t.step("rand_gaussian_smooth", params | _blurring(t, sample))]


def _gaussian_sharpen(t: Settings, sample: Sample) -> list[Step]:
    params = t.numbers("sigma1 sigma2", 0, MAX_SIGMA) | t.scalars("alpha")
    return [t.step("gaussian_sharpen", params | _blurring(t, sample))]


def _rand_gaussian_sharpen(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("x1 y1 z1 x2 y2 z2 a")
    params = t.scalars("prob") | t.intervals("sigma1_x sigma1_y sigma1_z", 0, MAX_SIGMA)
    for name in "sigma2_x", "sigma2_y", "sigma2_z":
        read = t.intervals if isinstance(t.plain(name), list) else t.scalars
        params |= read(name, 0, MAX_SIGMA)
    return [t.step("rand_gaussian_sharpen", params | t.intervals("alpha") | _blurring(t, sample))]


# ---- Labels ----


def _brats_regions_of_key(t: Settings, sample: Sample) -> Step:
    """It is the usual way to give a label that was just loaded its channel axis."""
    key, channel_axis = sample.keys[t.keys[0]], "volumes"
    if key.reader and key.reader.first_axis is None:
        key.reader.first_axis, channel_axis = "usual", "optional"
    key.is_label = True
    sample.set_dtype(t.keys, "bool")
    params = {"regions": [[1, 4], [1, 2, 4], [4]], "channel_axis": channel_axis}
    return t.step("label_regions", params | {"dtype": "bool" if sample.is_exact else None})


def _brats_regions(t: Settings, sample: Sample) -> list[Step]:
    return [_brats_regions_of_key(one, sample) for one in t.for_each_key()]


def _map_label_value(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("pair use_numpy")
    dtype = dtype_name(t["dtype"])
    sample.set_dtype(t.keys, dtype)
    params = t.numbers("orig_labels target_labels", 1 - 2**53, 2**53 - 1)
    if dtype is None or dtype == "float32":  # the input's type serves, if it holds the targets
        return [t.step("map_label_value", params | {"widen": True})]
    targets = np.array(params["target_labels"])
    if "float" not in dtype and (targets.astype(dtype) != targets).any():
        raise Unmatched(f"target_labels that {dtype} cannot hold")
    return [t.step("map_label_value", params | {"dtype": dtype})]


CONVERTERS = {
    "AdjustContrast": _adjust_contrast,
    "ConvertToMultiChannelBasedOnBratsClasses": _brats_regions,
    "GaussianSharpen": _gaussian_sharpen,
    "GaussianSmooth": _gaussian_smooth,
    "MapLabelValue": _map_label_value,
    "MaskIntensity": _mask_intensity,
    "NormalizeIntensity": _normalize_intensity,
    "RandAdjustContrast": _rand_adjust_contrast,
    "RandBiasField": _rand_bias_field,
    "RandCoarseDropout": _rand_coarse_dropout,
    "RandCoarseShuffle": _rand_coarse_shuffle,
    "RandGaussianNoise": _rand_gaussian_noise,
    "RandGaussianSharpen": _rand_gaussian_sharpen,
    "RandGaussianSmooth": _rand_gaussian_smooth,
    "RandHistogramShift": _rand_histogram_shift,
    "RandScaleIntensity": _rand_scale_intensity,
    "RandScaleIntensityFixedMean": _rand_scale_intensity_fixed_mean,
    "RandShiftIntensity": _rand_shift_intensity,
    "ScaleIntensity": _scale_intensity,
    "ScaleIntensityRange": _scale_intensity_range,
    "ScaleIntensityRangePercentiles": _scale_intensity_range_percentiles,
    "ShiftIntensity": _shift_intensity,
    "ThresholdIntensity": _threshold_intensity,
}
