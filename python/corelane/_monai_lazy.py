"""Decides whether lazy transforms give what their steps give.

MONAI joins a run of lazy transforms into one map, and samples each key once. It does so with the
Compose's `overrides`, or else linearly and with the border repeated, whatever the transforms say.
Steps run one after another, so only the runs for which that comes to the same are converted.
"""

import dataclasses
from typing import Any

from ._monai_settings import Params, Step, Unmatched, listed, plain_setting

_TURNS = ("flip", "orientation", "rand_flip", "rand_rotate90", "rotate90")
_CROPS = ("center_spatial_crop", "rand_crop_by_pos_neg_label", "rand_spatial_crop", "spatial_crop")
_PADS = ("crop_foreground", "resize_with_pad_or_crop", "spatial_pad")
_REGRIDS = ("affine", "rand_affine", "resample_to_match", "spacing")


@dataclasses.dataclass
class LazyMode:
    """What the Composes around a transform say. Where `is_lazy` is None, the transform decides."""

    is_lazy: bool | None = None
    overrides: dict[str, Any] | None = None


class Deferral:
    """The run of lazy transforms up to one point in a Compose."""

    def __init__(self) -> None:
        # For each key, the run's first step that gave it new edges. Joined to that step, a pad or
        # a resampling would read the input beyond them, which a later step cannot.
        self._edges: dict[str, str] = {}

    def add(self, transform: Any, mode: LazyMode, steps: list[Step]) -> None:
        own = getattr(transform, "lazy", None)
        is_lazy = hasattr(transform, "lazy") and (own if mode.is_lazy is None else mode.is_lazy)
        if not is_lazy or transform.requires_current_data:
            self._edges.clear()
        overrides = mode.overrides or {}
        for step in steps if is_lazy else []:
            ((operation, params),) = step.items()
            for place, key in enumerate(params.get("keys", ["image"])):
                own_overrides = (overrides.get(key) or {}) if "keys" in params else overrides
                self._add_step(operation, _params_at(params, place), key, own_overrides)

    def _add_step(self, operation: str, params: Params, key: str, overrides: Params) -> None:
        overrides = {
            name: plain_setting(name, v) for name, v in overrides.items() if name != "device"
        }
        mode, padding = overrides.pop("mode", None), overrides.pop("padding_mode", None)
        if overrides.get("dtype") in ("float32", "float64") or mode == "nearest":
            overrides.pop("dtype", None)
        if name := next((name for name, value in overrides.items() if value), None):
            raise Unmatched(f"lazy=True with an override of {name}")
        if operation in _TURNS:
            return
        if not _stays_inside(operation, params):
            if key in self._edges:
                raise Unmatched(f"lazy=True joins it with {self._edges[key]}, which changes values")
            if not _samples_alike(operation, params, mode, padding):
                raise Unmatched("lazy=True samples by `overrides`, and not as the transform says")
        self._edges.setdefault(key, operation)


def _params_at(params: Params, place: int) -> Params:
    paired = ("mode", "padding_mode", "align_corners", "anti_aliasing")
    return params | {n: params[n][place] for n in paired if isinstance(params.get(n), list)}


def _stays_inside(operation: str, params: Params) -> bool:
    if operation == "crop_foreground":
        has_margin = any(listed(params["margin"])) and not params["allow_smaller"]
        return not has_margin and all(k <= 1 for k in listed(params["k_divisible"]))
    return operation in _CROPS


def _may_shift_outside(operation: str, params: Params) -> bool:
    """By whole voxels, for which MONAI pads rather than samples, and by default with zeros."""
    if operation == "rand_affine":
        return "spatial_size" in params
    return operation != "spacing"


def _samples_alike(operation: str, params: Params, mode: Any, padding: Any) -> bool:
    if operation in _PADS:
        is_zeros = params["mode"] == "constant" and "value" not in params
        return is_zeros and padding in (None, "zeros", "constant")
    modes = [str(params["mode"]), str(mode or "linear")]
    is_linear = all(each.endswith("linear") for each in modes)
    if operation not in _REGRIDS:
        is_plain = not any(map(params.get, ("align_corners", "anti_aliasing", "keep_size")))
        return is_linear and is_plain and padding in (None, "border")
    if _may_shift_outside(operation, params) and padding not in ("border", "zeros"):
        return False
    has_one_edge = params.get("padding_mode", "border") == (padding or "border")
    return bool(has_one_edge) and (is_linear or modes == ["nearest", "nearest"])
