"""The transforms that flip, turn and resample."""

import enum
import math
from typing import Any

from .._conversion import Params, Step, Unmatched, dtype_name, listed, unmatched
from .crops import AVERAGES, PAD_MODES
from .sample import Sample
from .settings import MAX_SIGMA, Settings, collapsed, is_number, key_name, without_bools

_LINEAR_MODES = ("linear", "bilinear", "trilinear")
_AXIS_LETTERS = "LRPAIS"
_MAX_BENT_LENGTH = 65536

# What a step calls each of MONAI's modes. Some transforms give a spline order to SciPy, and the
# others take it for one of PyTorch's modes.
Names = dict[Any, str]
_NAMED_MODES: Names = {mode: mode for mode in ("nearest", *_LINEAR_MODES, "bicubic")}
_ROTATE_MODES = _NAMED_MODES | {1: "linear", 3: "bicubic"}
_STRETCH_MODES = _ROTATE_MODES | {
    0: "nearest-exact",
    "nearest-exact": "nearest-exact",
    "area": "area",
}
_GRID_MODES = _NAMED_MODES | {0: "nearest", 1: "linear"} | {n: f"spline{n}" for n in range(2, 6)}

# MONAI takes both libraries' names for padding, whichever of them samples.
_TORCH_PADDINGS: Names = {
    **dict.fromkeys(("zeros", "constant", "grid-constant"), "zeros"),
    **dict.fromkeys(("border", "nearest"), "border"),
    **dict.fromkeys(("reflection", "reflect", "grid-mirror", "wrap", "grid-wrap"), "reflection"),
}
_SCIPY_PADDINGS: Names = {
    **dict.fromkeys(("zeros", "constant"), "cut"),
    **dict.fromkeys(("border", "nearest"), "border"),
    **dict.fromkeys(("reflection", "reflect", "grid-mirror"), "symmetric"),
    "grid-constant": "zeros",
    "mirror": "reflect",
}

# How many values of each part of an affine map three axes take.
_PART_COUNTS = {"rotate": 3, "shear": 6, "translate": 3, "scale": 3}


# ---- Flips and turns ----


def _flip(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("flip", t.integers("spatial_axis"))]


def _rand_flip(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("rand_flip", t.scalars("prob") | t.integers("spatial_axis"))]


def _rand_axis_flip(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("spatial_axis")
    return [t.step("rand_axis_flip", t.scalars("prob"))]


def _rotate90(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("rotate90", t.lengths("k spatial_axes"))]


def _rand_rotate90(t: Settings, sample: Sample) -> list[Step]:
    params = t.scalars("prob") | t.integers("max_k", low=1) | t.lengths("spatial_axes")
    return [t.step("rand_rotate90", params)]


def _require_affine(names: list[str], sample: Sample) -> None:
    for name in names:
        if sample.keys[name].has_lost_meta:
            raise Unmatched(f"an earlier transform has dropped the affine of {name}")
        sample.keys[name].needs_affine = True


def _orientation(t: Settings, sample: Sample) -> list[Step]:
    """Unless `labels` names the world's directions, MONAI takes them from a tensor's space."""
    _require_affine(t.keys, sample)
    codes, labels = t.plain("axcodes"), t.plain("labels")
    if t["as_closest_canonical"]:
        return [t.step("orientation", {"as_closest_canonical": True, "ignore_space": True})]
    names = [name for pair in labels for name in pair] if labels else _AXIS_LETTERS
    letters = dict(zip(names, _AXIS_LETTERS, strict=False))
    axcodes = "".join(letters.get(code, "?") for code in codes[:3])
    if "?" in axcodes or len({_AXIS_LETTERS.index(code) // 2 for code in axcodes}) < len(axcodes):
        raise unmatched("axcodes", codes)
    return [t.step("orientation", {"axcodes": axcodes, "ignore_space": bool(labels) or None})]


# ---- What resamplings share ----


def _renamed(setting: str, value: Any, names: Names) -> str:
    if type(value) not in (int, str) or value not in names:
        raise unmatched(setting, value)
    return names[value]


def _sampling(t: Settings, sample: Sample, names: Names) -> Params:
    """The mode, and whether it may blend a label. MONAI's dtype here is the working precision."""
    modes = [_renamed("mode", mode, names) for mode in t.each("mode")]
    params = {"mode": collapsed(modes)}
    blends = [not mode.startswith("nearest") for mode in modes]
    # Affine's grid has a type too, which hides its resampler's.
    dtypes = [t.innermost("dtype")] * len(modes) if t.name == "Affine" else t.each("dtype")
    for dtype, is_blended in zip(map(dtype_name, dtypes), blends, strict=True):
        if dtype == "float16" or (is_blended and dtype not in ("float32", "float64", None)):
            raise unmatched("dtype", dtype)
    are_labels = [sample.keys[name].is_label for name in t.keys]
    is_named_for_labels = isinstance(params["mode"], list) or all(are_labels)
    if any(map(all, zip(blends, are_labels, strict=True))) and (
        is_named_for_labels or not sample.has_named_labels
    ):
        params["blend_labels"] = True
    sample.set_dtype(t.keys, "float32")
    return params


def _stretching(t: Settings, sample: Sample) -> Params:
    params = _sampling(t, sample, _STRETCH_MODES)
    # One mode for all keys would leave a label with nearest-exact.
    if params["mode"] == "nearest" and t.is_dictionary:
        params["mode"] = t.each("mode")
    aligns = [bool(align) for align in t.each("align_corners")]
    for name, mode, align in zip(t.keys, t.each("mode"), aligns, strict=True):
        if (
            align
            and mode not in (*_LINEAR_MODES, "bicubic", 1, 3)
            and not sample.keys[name].is_label
        ):
            raise Unmatched(f"align_corners=True with mode={mode!r}")
    if any(aligns):
        params["align_corners"] = collapsed(aligns)
        is_affine_read = any(map(sample.is_followed_by, ("ResampleToMatch", "Spacing")))
        if is_affine_read or not all(aligns) or sample.all_keys != set(t.keys):
            params["nominal_affine"] = True
    return params


def _regridding(t: Settings, sample: Sample, names: Names = _GRID_MODES) -> Params:
    params, paddings = _sampling(t, sample, names), []
    for mode, padding in zip(t.each("mode"), t.each("padding_mode"), strict=True):
        is_scipys = names is _GRID_MODES and isinstance(mode, int)
        paddings.append(
            _renamed("padding_mode", padding, _SCIPY_PADDINGS if is_scipys else _TORCH_PADDINGS)
        )
    aligns = [bool(align) for align in t.each("align_corners")]
    return params | {
        "padding_mode": collapsed(paddings),
        "align_corners": collapsed(aligns) or None,
    }


# ---- Resamplings ----


def _resize(t: Settings, sample: Sample) -> list[Step]:
    params = t.lengths("spatial_size") | t.choice("size_mode", ("all", "longest"))
    if len(listed(params["spatial_size"])) > (1 if params["size_mode"] == "longest" else 3):
        raise unmatched("spatial_size", params["spatial_size"])
    blurs = [bool(blur) for blur in t.each("anti_aliasing")]
    sigmas = [s for s, blur in zip(t.each("anti_aliasing_sigma"), blurs, strict=True) if blur]
    if any(sigma != sigmas[0] for sigma in sigmas):
        raise Unmatched("an anti_aliasing_sigma for each key")
    if sigmas:
        params |= {"anti_aliasing": collapsed(blurs), "anti_aliasing_sigma": sigmas[0]}
    return [t.step("resize", params | _stretching(t, sample))]


def _zooming(t: Settings, sample: Sample, factors: str) -> Params:
    t.extras()
    params = t.numbers(factors, low=math.ulp(0)) | t.flags("keep_size")
    params |= t.choice("padding_mode", PAD_MODES)
    if set(t.each("padding_mode")) & AVERAGES:
        params["dtype"] = ["float32"] * len(t.keys) if t.is_dictionary else "float32"
    return params | _stretching(t, sample)


def _zoom(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("zoom", _zooming(t, sample, "zoom"))]


def _rand_zoom(t: Settings, sample: Sample) -> list[Step]:
    if t.is_dictionary and 0 in t.each("mode"):
        raise Unmatched("mode=0, which RandZoomd takes for area")
    return [t.step("rand_zoom", t.scalars("prob") | _zooming(t, sample, "min_zoom max_zoom"))]


def _spacing(t: Settings, sample: Sample) -> list[Step]:
    t.require(scale_extent=False, recompute_affine=False)
    t.ignore("ensure_same_shape")  # keys on one grid always end on one
    _require_affine(t.keys, sample)
    # MONAI keeps None as NaN. It leaves an axis as it is, or a bound at the target.
    pixdim = [size if is_number(size) else 0 for size in t.plain("pixdim")[:3]]
    params = {"pixdim": pixdim} | t.flags("diagonal")
    for name in "min_pixdim", "max_pixdim":
        bounds = t.plain(name)[:3]
        if any(map(math.isinf, bounds)) or any(bound < 0 for bound in bounds):
            raise unmatched(name, bounds)
        if any(map(is_number, bounds)):
            pairs = zip(bounds, pixdim + pixdim[-1:] * 2, strict=False)
            params[name] = [bound if is_number(bound) else max(size, 0) for bound, size in pairs]
    return [t.step("spacing", params | _regridding(t, sample))]


def _resample_to_match(t: Settings, sample: Sample) -> list[Step]:
    if not t.is_dictionary:
        raise Unmatched("the array form, as it needs a key to match")
    params = t.key_names("key_dst") | _regridding(t, sample)
    _require_affine([*t.keys, params["key_dst"]], sample)
    # MONAI's default is an enum, where people write text. The step warns if nobody chose.
    if params["padding_mode"] == "border" and isinstance(t["padding_mode"][0], enum.Enum):
        del params["padding_mode"]
    return [t.step("resample_to_match", params)]


def _warping(t: Settings, sample: Sample) -> Params:
    t.require(norm_coord=True, norm_coords=True)
    t.ignore("device normalized")
    size = {} if t["spatial_size"] is None else t.lengths("spatial_size")
    return size | _regridding(t, sample) | {"ignore_extra": True}


def _affine(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("image_only")  # the matrix that the array form also returns is metadata
    params: Params = {"affine": t.plain("affine")}
    if rows := params["affine"]:
        is_square = all(isinstance(row, list) and len(row) == len(rows) for row in rows)
        if not is_square or not 2 <= len(rows) <= 4:
            raise unmatched("affine", rows)
    for name in (f"{part}_params" for part in _PART_COUNTS):
        if t.plain(name) and not rows:
            params |= t.numbers(name)
    return [t.step("affine", params | _warping(t, sample))]


def _random_warping(t: Settings, sample: Sample) -> Params:
    t.ignore("cache_grid affine rotate_params shear_params translate_params scale_params")
    params = t.scalars("prob")
    for part, count in _PART_COUNTS.items():
        given = without_bools(t.plain(name := f"{part}_range"))
        # MONAI closes the gap that a None leaves. An empty range at the end still takes its draw.
        ranges = [each for each in given if each is not None] + [0] * given.count(None)
        for each in ranges:
            if not (is_number(each) or (len(listed(each)) == 2 and all(map(is_number, each)))):
                raise unmatched(name, given)
        if given not in ([None], []):
            params[name] = ranges[:count]
    return params | _warping(t, sample)


def _rand_affine(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("rand_affine", _random_warping(t, sample))]


def _rotate(t: Settings, sample: Sample) -> list[Step]:
    params = t.numbers("angle") | t.flags("keep_size")
    return [t.step("rotate", params | _regridding(t, sample, _ROTATE_MODES))]


def _rand_rotate(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("x y z")
    params = t.intervals("range_x range_y range_z") | t.scalars("prob") | t.flags("keep_size")
    return [t.step("rand_rotate", params | _regridding(t, sample, _ROTATE_MODES))]


# ---- Warps that bend ----


def _rand_2d_elastic(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("magnitude_range rand_mag random_offset")
    spacing = [size if size and size > 0 else 1 for size in listed(t.plain("spacing"))]
    if len(spacing) > 2 or not all(0.5 <= size <= _MAX_BENT_LENGTH for size in spacing):
        raise unmatched("spacing", spacing)
    params = {"spacing": spacing, "magnitude_range": t.intervals("magnitude")["magnitude"]}
    return [t.step("rand_2d_elastic", params | _random_warping(t, sample))]


def _rand_3d_elastic(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("magnitude sigma rand_offset")
    params = t.intervals("sigma_range", 0, MAX_SIGMA) | t.intervals("magnitude_range")
    return [t.step("rand_3d_elastic", params | _random_warping(t, sample))]


def _distorting(t: Settings, sample: Sample) -> Params:
    t.require(norm_coords=True)
    t.ignore("device")
    return t.integers("num_cells", 1, _MAX_BENT_LENGTH) | _regridding(t, sample)


def _grid_distortion(t: Settings, sample: Sample) -> list[Step]:
    params = {"distort_steps": t.plain("distort_steps")}
    return [t.step("grid_distortion", params | _distorting(t, sample))]


def _rand_grid_distortion(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("distort_steps")
    params = t.scalars("prob") | t.intervals("distort_limit")
    return [t.step("rand_grid_distortion", params | _distorting(t, sample))]


# ---- Points ----


def _apply_transform_to_points(t: Settings, sample: Sample) -> list[Step]:
    params = t.flags("invert_affine affine_lps_to_ras") | {"affine": t.plain("affine")}
    dtype, steps = dtype_name(t["dtype"]), []
    for one in t.for_each_key():
        (refer,) = one.each("refer_keys")
        refer = None if refer is None else key_name("refer_keys", refer)
        if refer is None and params["affine"] is None and params["invert_affine"]:
            raise Unmatched("invert_affine=True with no affine to invert")
        _require_affine([*one.keys, *filter(None, [refer])], sample)
        own = {"keys": one.keys, "refer_key": refer, "dtype": dtype or "input"}
        steps.append(one.step("apply_transform_to_points", params | own))
    sample.set_dtype(t.keys, dtype)
    return steps


CONVERTERS = {
    "Affine": _affine,
    "ApplyTransformToPoints": _apply_transform_to_points,
    "Flip": _flip,
    "GridDistortion": _grid_distortion,
    "Orientation": _orientation,
    "Rand2DElastic": _rand_2d_elastic,
    "Rand3DElastic": _rand_3d_elastic,
    "RandAffine": _rand_affine,
    "RandAxisFlip": _rand_axis_flip,
    "RandFlip": _rand_flip,
    "RandGridDistortion": _rand_grid_distortion,
    "RandRotate": _rand_rotate,
    "RandRotate90": _rand_rotate90,
    "RandZoom": _rand_zoom,
    "ResampleToMatch": _resample_to_match,
    "Resize": _resize,
    "Rotate": _rotate,
    "Rotate90": _rotate90,
    "Spacing": _spacing,
    "Zoom": _zoom,
}
