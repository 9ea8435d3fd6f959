"""Converts a Compose of torchvision's transforms. It imports no torchvision.

A transform that `_torchvision_steps` refuses becomes a Python step.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ._array import Array
from ._conversion import Step, Unmatched, refuse
from ._errors import InvalidError
from ._inputs import as_numpy
from ._steps import PythonStep, name_of
from ._torchvision_steps import CONVERTERS, KEY, Picture, flattened, is_torchvisions, steps_of

_PICTURE_MODES = ("L", "RGB", "RGBA", "I", "F")
# They give several pictures, which only Python can take.
_MULTIPLYING = ("FiveCrop", "TenCrop")
_TO_TENSOR = ("ToImage", "ToTensor")  # which also take an array of (H, W, C)


# ---- Python steps ----


def in_container(value: Any, container: str | None) -> Any:
    """A kernel's array, or the tensor that it last was in Python, in that container."""
    import torch

    if container is None and isinstance(value, torch.Tensor):
        return value
    array = np.asarray(as_numpy(value))
    if container == "pil" or (container is None and array.dtype == np.uint8):
        from PIL import Image

        return Image.fromarray(array[0] if len(array) == 1 else array.transpose(1, 2, 0))
    if container == "image":
        from torchvision import tv_tensors

        return torch.from_numpy(array).as_subclass(tv_tensors.Image)
    return torch.from_numpy(array)


@dataclasses.dataclass(frozen=True)
class Adapter:
    """A transform that has no match. It gets what it would have got from torchvision."""

    transform: Any
    is_after_kernels: bool
    container: str | None  # that those gave
    opens: Callable[[Any], Any] | None  # a path, if it is the first step
    following: str | None = None  # the transform that kernels run next; "" at the end

    def __call__(self, sample: dict[Any, Any]) -> dict[Any, Any]:
        value = sample[KEY]
        if self.is_after_kernels:
            value = in_container(value, self.container)
        elif isinstance(value, Array):
            value = np.asarray(value)
        elif self.opens is not None and isinstance(value, str | os.PathLike):
            value = self.opens(value)
        result = self.transform(value)
        return {**sample, KEY: result if self.following is None else self._for_kernels(result)}

    def _for_kernels(self, value: Any) -> Any:
        from PIL import Image

        if isinstance(value, Image.Image) and value.mode in _PICTURE_MODES:
            array = as_numpy(value)
        elif isinstance(value, np.ndarray) and value.ndim <= 3 and self.following in _TO_TENSOR:
            array = np.atleast_3d(value).transpose(2, 0, 1)
        elif not self.following or (hasattr(value, "as_subclass") and value.ndim == 3):
            return value
        else:
            array = None
        # ToTensor scales bytes, and leaves other types as they are.
        if array is None or (self.following == "ToTensor" and array.dtype not in ("u1", "f4")):
            what = getattr(value, "mode", None) if isinstance(value, Image.Image) else None
            what = what or (getattr(value, "shape", ""), getattr(value, "dtype", ""))
            raise InvalidError(
                f"corelane's {self.following} takes one picture, and not this "
                f"{type(value).__name__}: {what}"
            )
        return array


def _open(path: Any) -> Any:
    from PIL import Image

    return Image.open(path)


# ---- The walk ----


@dataclasses.dataclass
class Conversion:
    steps: list[Step | PythonStep]
    taken: frozenset[str]  # the keys that kernels get before any Python step
    container: str | None  # at the end
    ends_in_python: bool


def _first_container(transforms: list[Any]) -> str | None:
    """What the first transform that takes only one kind of value says of the input."""
    for name in (type(each).__name__ if is_torchvisions(each) else None for each in transforms):
        if name in ("ToTensor", "PILToTensor"):
            return "pil"
        if name in ("Normalize", "ConvertImageDtype", "ToDtype"):
            return "tensor"
        if name not in CONVERTERS or name == "ToImage":
            break
    return None


def convert(
    transform: Any,
    *,
    strict: bool = False,
    input_type: str | None = None,
    draft: bool = False,
    opens: Callable[[Any], Any] | None = None,
) -> Conversion:
    """`opens` is an ImageFolder's loader, which makes an RGB picture of a path."""
    transforms = list(flattened(transform))
    if input_type not in (None, "pil", "tensor"):
        raise InvalidError(f"input_type is 'pil' or 'tensor', not {input_type!r}")
    container = "pil" if opens else input_type or _first_container(transforms)
    picture = Picture(container, is_draft=draft)
    steps: list[Step | PythonStep] = []
    refusals: list[tuple[int, Any, str]] = []
    in_kernels: bool | None = None  # as the last transform was
    several: str | None = None
    for place, each in enumerate(transforms):
        before = dataclasses.replace(picture)
        try:
            if several and not strict:
                raise Unmatched(f"it comes after {several}, which gives several pictures")
            made = steps_of(each, picture)
        except Unmatched as reason:
            refusals.append((place, each, str(reason)))
            first = (opens or _open) if place == 0 else None
            adapter = Adapter(each, bool(in_kernels), before.container, first)
            steps.append(PythonStep(adapter, name_of(each), str(reason), _is_cacheable(each)))
            picture.container, in_kernels = _container_after(each, before.container), False
            several = several or (name_of(each) if name_of(each) in _MULTIPLYING else None)
            continue
        if in_kernels is False:
            _tell_last(steps, type(each).__name__)
        elif in_kernels is None and opens:
            steps.append({"rgb": {"keys": [KEY], "require_uint8": True}})
        steps += made
        picture.is_draft &= not any("draft" in params for step in made for params in step.values())
        in_kernels = True
    if strict and refusals:
        refuse(refusals)
    if in_kernels is False and not opens:
        _tell_last(steps, "")
    is_python_first = bool(refusals) and refusals[0][0] == 0
    taken = frozenset(() if is_python_first else (KEY,))
    return Conversion(steps, taken, picture.container, in_kernels is False)


def _tell_last(steps: list[Step | PythonStep], following: str) -> None:
    step: Any = steps[-1]
    steps[-1] = dataclasses.replace(
        step, function=dataclasses.replace(step.function, following=following)
    )


def _is_cacheable(transform: Any) -> bool:
    return isinstance(transform, PythonStep) and transform.cacheable


def _container_after(transform: Any, container: str | None) -> str | None:
    """torchvision's own transforms keep it, unless they are there to change it or hold others."""
    name = type(transform).__name__
    holds_others = name == "Lambda" or hasattr(transform, "transforms")
    if not is_torchvisions(transform) or holds_others or "Tensor" in name:
        return None
    return "pil" if name == "ToPILImage" else container
