"""Decides whether steps give what lazy transforms give.

MONAI joins a run of lazy transforms into one map, and samples each key once. It does so with the
Compose's `overrides`, or else linearly and with the border repeated, whatever the transforms say.
`Merging` converts such runs for a lazy pipeline. That merges all neighbours, so where MONAI does
not, `Separate` converts the runs that come to the same when their steps run one after another.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from .._conversion import Params, Step, Unmatched, listed, plain_setting
from .sample import Sample
from .settings import collapsed, leaf_steps, within

_TURNS = ("flip", "orientation", "rand_axis_flip", "rand_flip", "rand_rotate90", "rotate90")
_GUIDED_CROPS = ("rand_crop_by_label_classes", "rand_crop_by_pos_neg_label")
_CROPS = (
    *_GUIDED_CROPS,
    "center_spatial_crop",
    "rand_spatial_crop",
    "rand_spatial_crop_samples",
    "spatial_crop",
)
_PADS = ("border_pad", "crop_foreground", "divisible_pad", "resize_with_pad_or_crop", "spatial_pad")
_REGRIDS = ("affine", "rand_affine", "rand_rotate", "resample_to_match", "rotate", "spacing")
_STRETCHES = ("rand_zoom", "resize", "zoom")
_SPATIAL = (*_TURNS, *_CROPS, *_PADS, *_REGRIDS, *_STRETCHES)

_OTHER_SAMPLING = "lazy=True samples by `overrides`, and not as the transform says"


@dataclasses.dataclass(eq=False)
class LazyMode:
    """What one Compose and those around it say. Where `is_lazy` is None, the transform decides."""

    is_lazy: bool | None = None
    overrides: dict[str, Any] | None = None
    outer: LazyMode | None = None

    def defers(self, transform: Any) -> bool:
        try:
            own = getattr(transform, "lazy", None)
        except NotImplementedError:  # a LazyTrait that leaves the property as it found it
            return False
        return own is not None and bool(own if self.is_lazy is None else self.is_lazy)

    def lies_inside(self, other: LazyMode) -> bool:
        return self is other or (self.outer is not None and self.outer.lies_inside(other))

    def sampling(self, params: Params, key: str) -> tuple[Any, Any]:
        """The mode and the padding that the overrides give a step's key. Each may be None."""
        given = self.overrides or {}
        given = (given.get(key) or {}) if "keys" in params else given
        overrides = {name: plain_setting(name, v) for name, v in given.items() if name != "device"}
        mode, padding = overrides.pop("mode", None), overrides.pop("padding_mode", None)
        if overrides.get("dtype") in ("float32", "float64") or mode == "nearest":
            overrides.pop("dtype", None)
        if name := next((name for name, value in overrides.items() if value), None):
            raise Unmatched(f"lazy=True with an override of {name}")
        return mode, padding


class Separate:
    """The run of lazy transforms up to one point in a Compose, for a pipeline that is not lazy."""

    merges = False

    def __init__(self) -> None:
        # For each key, the run's first step that gave it new edges. Joined to that step, a pad or
        # a resampling would read the input beyond them, which a later step cannot.
        self._edges: dict[str, str] = {}
        self._mode = LazyMode()

    def add(self, transform: Any, mode: LazyMode, steps: list[Step], sample: Sample) -> None:
        """Raises Unmatched, or leaves `steps` so that they give what MONAI gives."""
        if any("steps" in params for step in steps for params in step.values()):
            self._add_choice(transform, mode, steps)
            return
        is_lazy = mode.defers(transform)
        # A Compose ends a run at its own end, but not at its start.
        if not mode.lies_inside(self._mode) or not is_lazy or transform.requires_current_data:
            self._end_run()
        elif self._edges and mode.overrides != self._mode.overrides:
            raise Unmatched("lazy=True joins it across the start of a Compose with other overrides")
        self._mode = mode
        for step in steps:
            ((operation, params),) = step.items()
            self._add_step(operation, params, is_lazy, sample)

    def _add_choice(self, transform: Any, mode: LazyMode, steps: list[Step]) -> None:
        """A transform such as OneOf ends a run. Its members may only turn or flip within one."""
        says = getattr(transform, "lazy", False) if mode.is_lazy is None else mode.is_lazy
        inner = LazyMode(says)
        is_lazy = self.merges or any(map(inner.defers, within([transform])))
        for operation in (name for step in leaf_steps(steps) for name in step):
            if is_lazy and operation in _SPATIAL and operation not in _TURNS:
                raise Unmatched(f"lazy=True with {operation} among its members")
        if self._edges and inner.defers(transform) and (transform.overrides or mode.overrides):
            raise Unmatched("lazy=True joins it across the start of a Compose with other overrides")
        self._end_run()
        self._mode = mode

    def _end_run(self) -> None:
        self._edges.clear()

    def _add_step(self, operation: str, params: Params, is_lazy: bool, sample: Sample) -> None:
        for place, key in enumerate(_keys(params) if is_lazy else []):
            mode, padding = self._mode.sampling(params, key)
            if operation in _TURNS:
                continue
            if not _stays_inside(operation, params):
                self._check_joining(operation, key)
                if not _samples_alike(operation, _params_at(params, place), mode, padding):
                    raise Unmatched(_OTHER_SAMPLING)
            self._edges.setdefault(key, operation)

    def _check_joining(self, operation: str, key: str) -> None:
        if key in self._edges:
            raise Unmatched(f"lazy=True joins it with {self._edges[key]}, which changes values")


class Merging(Separate):
    """The same for a lazy pipeline, whose resamplings take their sampling from the overrides."""

    merges = True

    def __init__(self) -> None:
        super().__init__()
        self._pads: dict[str, str] = {}  # in the run, which the pipeline does not merge
        self._ended: dict[str, str] = {}  # edges of earlier runs, which the pipeline would merge

    def _end_run(self) -> None:
        self._ended |= self._edges
        self._edges.clear()
        self._pads.clear()

    def _add_step(self, operation: str, params: Params, is_lazy: bool, sample: Sample) -> None:
        if is_lazy != (operation in _SPATIAL):
            raise Unmatched("a pipeline is lazy in all of its spatial steps or in none")
        if not is_lazy or operation in ("crop_foreground", *_GUIDED_CROPS):
            self._ended.clear()
        if operation not in (*_REGRIDS, *_STRETCHES):
            super()._add_step(operation, params, is_lazy, sample)
            if operation in _PADS and not _stays_inside(operation, params):
                self._pads |= dict.fromkeys(_keys(params), operation)
            return
        for key in _keys(params):
            if key in self._pads:
                raise Unmatched(f"lazy=True joins it with {self._pads[key]}, which changes values")
            if key in self._ended:
                raise Unmatched(f"a lazy pipeline joins it with {self._ended[key]}; MONAI does not")
            self._edges.setdefault(key, operation)
        modes, paddings = zip(*(self._mode.sampling(params, k) for k in _keys(params)), strict=True)
        params["mode"] = _overridden_mode(operation, params, modes, sample)
        params["padding_mode"] = _overridden_padding(operation, params, paddings)
        if operation == "resize":
            del params["padding_mode"]


def _keys(params: Params) -> list[str]:
    keys: list[str] = params.get("keys", ["image"])
    return keys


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
    return operation not in ("rand_rotate", "spacing")


def _samples_alike(operation: str, params: Params, mode: Any, padding: Any) -> bool:
    if operation in _PADS:
        is_zeros = params["mode"] == "constant" and "value" not in params
        return is_zeros and padding in (None, "zeros", "constant")
    modes = [str(params["mode"]), str(mode or "linear")]
    is_linear = all(each.endswith("linear") for each in modes)
    if operation not in _REGRIDS:
        is_plain = not any(map(params.get, ("align_corners", "anti_aliasing", "keep_size")))
        return is_linear and is_plain and padding in (None, "border")
    if params.get("align_corners"):
        return False
    if _may_shift_outside(operation, params) and padding not in ("border", "zeros"):
        return False
    has_one_edge = params.get("padding_mode", "border") == (padding or "border")
    return bool(has_one_edge) and (is_linear or modes == ["nearest", "nearest"])


def _overridden_mode(operation: str, params: Params, given: tuple[Any, ...], sample: Sample) -> Any:
    """Blending a key that the transform samples by nearest is a slip, and is not copied."""
    if params.get("align_corners") or params.get("anti_aliasing"):
        raise Unmatched(_OTHER_SAMPLING)
    modes, nearest = [], "nearest" if operation in _REGRIDS else "nearest-exact"
    for place, mode in enumerate(given):
        picks = _params_at(params, place)["mode"].startswith("nearest")
        if mode != "nearest" and (picks or mode not in (None, "linear", "bilinear", "trilinear")):
            raise Unmatched(_OTHER_SAMPLING)
        modes.append(nearest if mode == "nearest" else "linear")
    if isinstance(params["mode"], list):
        return modes
    # One mode for all keys is kinder to a label than a mode of its own.
    blended = [key for key, mode in zip(_keys(params), modes, strict=True) if mode == "linear"]
    if nearest in modes and any(sample.keys[key].is_label for key in blended):
        raise Unmatched(_OTHER_SAMPLING)
    return collapsed(modes)


def _overridden_padding(operation: str, params: Params, given: tuple[Any, ...]) -> Any:
    choices: tuple[str | None, ...] = (None, "border", "zeros", "reflection")
    if operation in _STRETCHES:
        choices = (None, "border")
    elif _may_shift_outside(operation, params):
        choices = ("border", "zeros")
    if any(padding not in choices for padding in given):
        names = " or ".join(map(repr, filter(None, choices)))
        raise Unmatched(f"lazy=True, unless `overrides` gives its keys the padding_mode {names}")
    return "edge" if operation in _STRETCHES else collapsed([each or "border" for each in given])
