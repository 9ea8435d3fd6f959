"""The transforms that flip, turn and resample."""

import enum
import math

from ._monai_sample import Sample
from ._monai_settings import (
    Params,
    Settings,
    Step,
    Unmatched,
    collapsed,
    dtype_name,
    is_number,
    listed,
    unmatched,
    without_bools,
)

_LINEAR_MODES = ("linear", "bilinear", "trilinear")
_GRID_MODES = ("nearest", *_LINEAR_MODES)
_GRID_PADDINGS = ("zeros", "border", "reflection")
_STRETCH_MODES = (*_GRID_MODES, "nearest-exact", "bicubic", "area")
_ZOOM_PADDINGS = ("edge", "replicate", "constant", "reflect", "symmetric", "wrap", "circular")
_AXIS_LETTERS = "LRPAIS"

# How many values of each part of an affine map three axes take.
_PART_COUNTS = {"rotate": 3, "shear": 6, "translate": 3, "scale": 3}


# ---- Flips and turns ----


def _flip(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("flip", t.integers("spatial_axis"))]


def _rand_flip(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("rand_flip", t.scalars("prob") | t.integers("spatial_axis"))]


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


def _sampling(t: Settings, sample: Sample, choices: tuple[str, ...]) -> Params:
    """The mode, and whether it may blend a label. MONAI's dtype here is the working precision."""
    modes = t.each("mode")
    if any(isinstance(mode, int) for mode in modes):
        raise Unmatched("a spline order as the mode")
    params = t.choice("mode", choices)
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
        if align and mode not in (*_LINEAR_MODES, "bicubic") and not sample.keys[name].is_label:
            raise Unmatched(f"align_corners=True with mode={mode!r}")
    if any(aligns):
        params["align_corners"] = collapsed(aligns)
        is_affine_read = any(map(sample.is_followed_by, ("ResampleToMatch", "Spacing")))
        if is_affine_read or not all(aligns) or sample.all_keys != set(t.keys):
            params["nominal_affine"] = True
    return params


def _regridding(t: Settings, sample: Sample) -> Params:
    t.require(align_corners=False)
    return _sampling(t, sample, _GRID_MODES) | t.choice("padding_mode", _GRID_PADDINGS)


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
    return params | t.choice("padding_mode", _ZOOM_PADDINGS) | _stretching(t, sample)


def _zoom(t: Settings, sample: Sample) -> list[Step]:
    return [t.step("zoom", _zooming(t, sample, "zoom"))]


def _rand_zoom(t: Settings, sample: Sample) -> list[Step]:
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


def _rand_affine(t: Settings, sample: Sample) -> list[Step]:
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
    return [t.step("rand_affine", params | _warping(t, sample))]


CONVERTERS = {
    "Affine": _affine,
    "Flip": _flip,
    "Orientation": _orientation,
    "RandAffine": _rand_affine,
    "RandFlip": _rand_flip,
    "RandRotate90": _rand_rotate90,
    "RandZoom": _rand_zoom,
    "ResampleToMatch": _resample_to_match,
    "Resize": _resize,
    "Rotate90": _rotate90,
    "Spacing": _spacing,
    "Zoom": _zoom,
}
