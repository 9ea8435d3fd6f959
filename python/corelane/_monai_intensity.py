"""The transforms that change values: those of images, and those of labels."""

import math

import numpy as np

from ._monai_sample import Sample
from ._monai_settings import (
    Params,
    Settings,
    Step,
    Unmatched,
    dtype_name,
)

_APPROXIMATIONS = ("erf", "sampled", "scalespace")
_MAX_SIGMA = 1000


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


# ---- Images ----


def _normalize_intensity(t: Settings, sample: Sample) -> list[Step]:
    params = t.flags("nonzero channel_wise")
    for name, value in t.numbers("subtrahend divisor").items():
        if isinstance(value, list) and len(value) > 1 and not params["channel_wise"]:
            raise Unmatched(f"an array as {name}, unless channel_wise is set")
        params[name] = value
    return [t.step("normalize_intensity", params | _output_type(t, sample))]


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
    t.ignore("factor channel_wise")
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
    return [t.step("gaussian_smooth", t.numbers("sigma", 0, _MAX_SIGMA) | _blurring(t, sample))]


def _rand_gaussian_smooth(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("x y z")
    params = t.scalars("prob") | t.intervals("sigma_x sigma_y sigma_z", 0, _MAX_SIGMA)
    return [t.step("rand_gaussian_smooth", params | _blurring(t, sample))]


# ---- Labels ----


def _brats_regions_of_key(t: Settings, sample: Sample) -> Step:
    """It is the usual way to give a label that was just loaded its channel axis."""
    key, channel_axis = sample.keys[t.keys[0]], "volumes"
    if key.reader and key.reader.first_axis is None:
        key.reader.first_axis, channel_axis = "usual", "optional"
    key.is_label = True
    sample.set_dtype(t.keys, "bool")
    params = {"regions": [[1, 4], [1, 2, 4], [4]], "channel_axis": channel_axis}
    return t.step("label_regions", params)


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
    "ConvertToMultiChannelBasedOnBratsClasses": _brats_regions,
    "GaussianSmooth": _gaussian_smooth,
    "MapLabelValue": _map_label_value,
    "NormalizeIntensity": _normalize_intensity,
    "RandAdjustContrast": _rand_adjust_contrast,
    "RandGaussianNoise": _rand_gaussian_noise,
    "RandGaussianSmooth": _rand_gaussian_smooth,
    "RandScaleIntensity": _rand_scale_intensity,
    "RandScaleIntensityFixedMean": _rand_scale_intensity_fixed_mean,
    "RandShiftIntensity": _rand_shift_intensity,
    "ScaleIntensityRange": _scale_intensity_range,
    "ScaleIntensityRangePercentiles": _scale_intensity_range_percentiles,
}
