"""Converts torchvision's transforms, of `transforms` and `transforms.v2`. It imports neither.

Each transform that converts has one function in `CONVERTERS`, which reads the settings that it
understands and gives steps. A setting that it did not read refuses the transform, which then
becomes a Python step. As with MONAI's, a transform must keep the number of steps that it gives.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._array import Array
from ._errors import InvalidError
from ._inputs import as_numpy
from ._monai_settings import Params, Step, Unmatched, dtype_name, plain_setting, unmatched
from ._steps import PythonStep, name_of, refuse

KEY = "image"
_PICTURE_MODES = ("L", "RGB", "RGBA", "I", "F")
# They give several pictures, which only Python can take.
_MULTIPLYING = ("FiveCrop", "TenCrop")
_TO_TENSOR = ("ToImage", "ToTensor")  # which also take an array of (H, W, C)


class Settings:
    """One transform's public attributes. Reading one marks it as understood."""

    def __init__(self, transform: Any) -> None:
        self._values = {name: v for name, v in vars(transform).items() if name[0] != "_"}
        self._read = {"training"}
        self.is_v2 = ".v2." in type(transform).__module__

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return plain_setting(name, self._values.get(name))

    def params(self, names: str) -> Params:
        return {name: value for name in names.split() if (value := self[name]) is not None}

    def require_all_read(self) -> None:
        if unread := sorted(self._values.keys() - self._read):
            raise Unmatched(f"corelane does not know the setting {', '.join(unread)}")


@dataclasses.dataclass
class Picture:
    """What is known of the value at one point in a Compose."""

    # "pil", "tensor" or "image" (a tv_tensors.Image). None if only the running program knows.
    container: str | None = None


def _step(operation: str, params: Params) -> Step:
    return {operation: {"keys": [KEY], **params}}


def _sampling(t: Settings, picture: Picture) -> Params:
    """Pillow always widens its filter, and has the nearest voxel that PyTorch calls exact."""
    mode, antialias = t["interpolation"], t["antialias"]
    if mode not in ("bilinear", "nearest-exact"):
        if mode != "nearest" or picture.container is None:
            raise unmatched("interpolation", mode)
        mode = "nearest-exact" if picture.container == "pil" else mode
    if mode == "bilinear" and not antialias and picture.container is None:
        raise unmatched("antialias", antialias)
    is_widened = mode == "bilinear" and (bool(antialias) or picture.container == "pil")
    return {"interpolation": mode, "antialias": is_widened}


def _resize(t: Settings, picture: Picture) -> list[Step]:
    if t["size"] is None:
        raise unmatched("size", None)
    return [_step("resize", t.params("size max_size") | _sampling(t, picture))]


def _random_resized_crop(t: Settings, picture: Picture) -> list[Step]:
    return [_step("random_resized_crop", t.params("size scale ratio") | _sampling(t, picture))]


def _to_tensor(t: Settings, picture: Picture) -> list[Step]:
    if picture.container in ("tensor", "image"):
        raise Unmatched("it is given a tensor")
    picture.container = "tensor"
    return [_step("to_dtype", {"dtype": "float32", "scale": True})]


def _becoming(container: str) -> Callable[[Settings, Picture], list[Step]]:
    def convert(t: Settings, picture: Picture) -> list[Step]:
        picture.container = container
        return []

    return convert


def _to_pure_tensor(t: Settings, picture: Picture) -> list[Step]:
    if picture.container is None:
        raise Unmatched("only the running program knows whether it is given a tensor")
    picture.container = "tensor" if picture.container == "image" else picture.container
    return []


def _require_tensor(picture: Picture) -> None:
    if picture.container == "pil":
        raise Unmatched("it is given a PIL image")


def _to_dtype(t: Settings, picture: Picture, scale: bool | None = None) -> list[Step]:
    _require_tensor(picture)
    if not isinstance(t["dtype"], str):
        raise unmatched("dtype", t["dtype"])
    scale = bool(t["scale"]) if scale is None else scale
    return [_step("to_dtype", {"dtype": dtype_name(t["dtype"]), "scale": scale})]


def _normalize(t: Settings, picture: Picture) -> list[Step]:
    _require_tensor(picture)
    t["inplace"]
    return [_step("normalize", t.params("mean std"))]


CONVERTERS: dict[str, Callable[[Settings, Picture], list[Step]]] = {
    "CenterCrop": lambda t, picture: [_step("center_crop", t.params("size"))],
    "ConvertImageDtype": lambda t, picture: _to_dtype(t, picture, scale=True),
    "Identity": lambda t, picture: [],
    "Normalize": _normalize,
    "PILToTensor": _becoming("tensor"),
    "RGB": lambda t, picture: [_step("rgb", {})],
    "RandomHorizontalFlip": lambda t, picture: [_step("random_horizontal_flip", t.params("p"))],
    "RandomResizedCrop": _random_resized_crop,
    "RandomVerticalFlip": lambda t, picture: [
        _step("rand_flip", {"prob": t["p"], "spatial_axis": 0})
    ],
    "Resize": _resize,
    "ToDtype": _to_dtype,
    "ToImage": _becoming("image"),
    "ToPureTensor": _to_pure_tensor,
    "ToTensor": _to_tensor,
}


# ---- Python steps ----


def dressed(value: Any, container: str | None) -> Any:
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
            value = dressed(value, self.container)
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


def _is_torchvisions(transform: Any) -> bool:
    return type(transform).__module__.startswith("torchvision.transforms.")


def _flattened(transform: Any) -> Iterator[Any]:
    kind = type(transform)
    if _is_torchvisions(transform) and kind.__name__ == "Compose":
        transform = transform.transforms
    elif (kind.__module__, kind.__name__) == ("torch.nn.modules.container", "Sequential"):
        transform = list(transform)
    if isinstance(transform, list | tuple):
        for each in transform:
            yield from _flattened(each)
    elif transform is not None:
        yield transform


def _steps_of(transform: Any, picture: Picture) -> list[Step]:
    if not _is_torchvisions(transform):
        raise Unmatched("it is not one of torchvision's own")
    if (convert := CONVERTERS.get(type(transform).__name__)) is None:
        raise Unmatched("there is no such step")
    settings = Settings(transform)
    steps = convert(settings, picture)
    settings.require_all_read()
    return steps


def _first_container(transforms: list[Any]) -> str | None:
    """What the first transform that takes only one kind of value says of the input."""
    for name in (type(each).__name__ if _is_torchvisions(each) else None for each in transforms):
        if name in ("ToTensor", "PILToTensor"):
            return "pil"
        if name in ("Normalize", "ConvertImageDtype"):
            return "tensor"
        if name not in CONVERTERS or name == "ToImage":
            break
    return None


def convert(
    transform: Any, *, strict: bool = False, opens: Callable[[Any], Any] | None = None
) -> Conversion:
    """`opens` is an ImageFolder's loader, which makes an RGB picture of a path."""
    transforms = list(_flattened(transform))
    picture = Picture("pil" if opens else _first_container(transforms))
    steps: list[Step | PythonStep] = []
    refusals: list[tuple[int, Any, str]] = []
    in_kernels: bool | None = None  # as the last transform was
    several: str | None = None
    for place, each in enumerate(transforms):
        before = dataclasses.replace(picture)
        try:
            if several and not strict:
                raise Unmatched(f"it comes after {several}, which gives several pictures")
            made = _steps_of(each, picture)
        except Unmatched as reason:
            refusals.append((place, each, str(reason)))
            first = (opens or _open) if place == 0 else None
            adapter = Adapter(each, bool(in_kernels), before.container, first)
            steps.append(PythonStep(adapter, name_of(each), str(reason), _is_cacheable(each)))
            picture, in_kernels = Picture(_container_after(each, before.container)), False
            several = several or (name_of(each) if name_of(each) in _MULTIPLYING else None)
            continue
        if in_kernels is False:
            _tell_last(steps, type(each).__name__)
        elif in_kernels is None and opens:
            steps.append(_step("rgb", {}))
        steps += made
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
    if not _is_torchvisions(transform) or holds_others or "Tensor" in name:
        return None
    return "pil" if name == "ToPILImage" else container
