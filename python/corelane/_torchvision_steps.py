"""The steps for each of torchvision's transforms, of `transforms` and `transforms.v2`.

Each transform that converts has one function in `CONVERTERS`, which reads the settings that it
understands and gives steps. A setting that it did not read refuses the transform. As with MONAI's,
a transform must keep the number of steps that it gives.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ._conversion import Params, Step, Unmatched, dtype_name, listed, plain_setting, unmatched

KEY = "image"
_MAX_AUGMENTATIONS = 20
_PILLOW_FILTERS = dict(enumerate(["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]))
# The package and name of each container's class, by which `transforms.v2` looks a setting up.
_CLASSES = {
    "pil": ("PIL", "Image"),
    "tensor": ("torch", "Tensor"),
    "image": ("torchvision", "Image"),
}


@dataclasses.dataclass
class Picture:
    """What is known of the value at one point in a Compose."""

    # "pil", "tensor" or "image" (a tv_tensors.Image). None if only the running program knows, and
    # kernels then take a picture of uint8 for Pillow's.
    container: str | None = None
    key: str = KEY
    is_draft: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.container in ("tensor", "image")


class Settings:
    """One transform's public attributes. Reading one marks it as understood."""

    def __init__(self, transform: Any, picture: Picture) -> None:
        self._values = {name: v for name, v in vars(transform).items() if name[0] != "_"}
        self._read = {"training"}
        self.transform, self.picture = transform, picture
        self.is_v2 = ".v2." in type(transform).__module__

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        value = self._values.get(name)
        return plain_setting(name, self._by_type(name, value) if isinstance(value, dict) else value)

    def _by_type(self, name: str, values: dict[Any, Any]) -> Any:
        named = {
            kind if kind == "others" else (kind.__module__.partition(".")[0], kind.__name__): value
            for kind, value in values.items()
        }
        container = self.picture.container
        own = [_CLASSES[container]] if container else list(_CLASSES.values())
        found = [named.get(kind, named.get("others", ...)) for kind in own]
        if any(value is ... or value != found[0] for value in found):
            raise unmatched(name, values)
        return found[0]

    def params(self, names: str) -> Params:
        return {name: value for name in names.split() if (value := self[name]) is not None}

    def ignore(self, names: str) -> None:
        self._read.update(names.split())

    def require_all_read(self) -> None:
        if unread := sorted(self._values.keys() - self._read):
            raise Unmatched(f"corelane does not know the setting {', '.join(unread)}")

    @property
    def backend(self) -> Params:
        return {"backend": "pillow" if not self.picture.is_tensor else "v2" if self.is_v2 else "v1"}

    def interpolation(self, *allowed: str) -> str:
        mode = self["interpolation"]
        mode = _PILLOW_FILTERS.get(mode, mode)
        if mode == "nearest-exact" and self.picture.container == "pil":
            return "nearest"
        if mode not in allowed:
            raise unmatched("interpolation", mode)
        return str(mode)

    @property
    def fill(self) -> Params:
        """Kernels refuse a value that the picture's type cannot hold, where Pillow clips it."""
        params = self.params("fill")
        is_bytes = all(0 <= value < 256 for value in listed(params.get("fill", 0)))
        if not (is_bytes or self.picture.is_tensor):
            raise unmatched("fill", params["fill"])
        return params

    def steps(self, operation: str, params: Params) -> list[Step]:
        return [{operation: {"keys": [self.picture.key], **params}}]


Converter = Callable[[Settings], list[Step]]


def _as_it_is(operation: str, names: str, has_backend: bool = False) -> Converter:
    return lambda t: t.steps(operation, t.params(names) | (t.backend if has_backend else {}))


# ---- Geometry ----


def _sampling(t: Settings) -> Params:
    others = [] if t.picture.is_tensor else ["box", "hamming", "lanczos"]
    mode = t.interpolation("nearest", "nearest-exact", "bilinear", "bicubic", *others)
    antialias = bool(t["antialias"])
    if t.picture.container is None and (mode == "nearest" or not (antialias or "exact" in mode)):
        raise Unmatched("its result depends on whether it is given a tensor, so give input_type")
    params = {"interpolation": mode, "antialias": antialias and "nearest" not in mode}
    return params | t.backend | ({"draft": True} if t.picture.is_draft else {})


def _tilting(t: Settings) -> Params:
    mode = t.interpolation("nearest", "bilinear", *[] if t.picture.is_tensor else ["bicubic"])
    return {"interpolation": mode} | t.fill | t.backend


def _random_crop(t: Settings) -> list[Step]:
    """`transforms` pads twice, so a mirror may show the first padding."""
    padding, border = t["padding"], t.fill | t.params("padding_mode")
    crop = t.params("size pad_if_needed") | border
    if padding is None:
        return t.steps("random_crop", crop)
    if t.is_v2:
        left, right, top, bottom = padding
        return t.steps("random_crop", crop | {"padding": [left, top, right, bottom]})
    return t.steps("pad", {"padding": padding} | border) + t.steps("random_crop", crop)


# ---- Values ----


def _becoming(container: str) -> Converter:
    def convert(t: Settings) -> list[Step]:
        t.picture.container = container
        return []

    return convert


def _to_tensor(t: Settings) -> list[Step]:
    if t.picture.is_tensor:
        raise Unmatched("it is given a tensor")
    t.picture.container = "tensor"
    return t.steps("to_dtype", {"dtype": "float32", "scale": True, "refuse_wide": True})


def _to_pure_tensor(t: Settings) -> list[Step]:
    if t.picture.container is None:
        raise Unmatched("only the running program knows whether it is given a tensor")
    t.picture.container = "tensor" if t.picture.container == "image" else t.picture.container
    return []


def _require_tensor(t: Settings) -> None:
    if t.picture.container == "pil":
        raise Unmatched("it is given a PIL image")


def _to_dtype(t: Settings, scale: bool | None = None) -> list[Step]:
    _require_tensor(t)
    scale = bool(t["scale"]) if scale is None else scale
    dtype = dtype_name(t["dtype"])
    return t.steps("to_dtype", {"dtype": dtype, "scale": scale}) if dtype else []


def _normalize(t: Settings) -> list[Step]:
    _require_tensor(t)
    t.ignore("inplace")
    return t.steps("normalize", t.params("mean std"))


def _random_erasing(t: Settings) -> list[Step]:
    if not t.is_v2:
        _require_tensor(t)
    t.ignore("inplace")
    value = {"noise": True} if t["value"] in (None, "random") else t.params("value")
    ranges = {name: sorted(t[name]) for name in ("scale", "ratio")}
    return t.steps("random_erasing", t.params("p") | ranges | value)


# ---- Choices ----


def _augmenting(t: Settings) -> Params:
    return _tilting(t) | ({} if t.is_v2 else {"byte_thresholds": True})


def _rand_augment(t: Settings) -> list[Step]:
    if t["num_ops"] > _MAX_AUGMENTATIONS:
        raise unmatched("num_ops", t["num_ops"])
    params = t.params("num_ops magnitude num_magnitude_bins")
    return t.steps("rand_augment", params | _augmenting(t))


def _auto_augment(t: Settings) -> list[Step]:
    """Each of its policies is two changes, at magnitudes of their own."""
    t.ignore("policy policies")
    shared = _augmenting(t) | {"num_ops": 1, "num_magnitude_bins": 10}

    def by_chance(name: str, p: float, magnitude: int | None) -> Step:
        change = t.steps("rand_augment", shared | {"ops": name, "magnitude": magnitude or 0})
        return {"random_apply": {"steps": change, "p": p}}

    policies = t.transform._policies if t.is_v2 else t.transform.policies
    return [{"one_of": {"steps": [[by_chance(*each) for each in policy] for policy in policies]}}]


def _members(t: Settings) -> list[list[Step]]:
    t.ignore("transforms")
    members = []
    for member in t.transform.transforms:
        picture, steps = dataclasses.replace(t.picture), []
        for each in flattened(member):
            try:
                steps += steps_of(each, picture)
            except Unmatched as reason:
                raise Unmatched(f"{type(each).__name__}: {reason}") from None
        if picture != t.picture:
            raise Unmatched("it may or may not make a tensor of the picture")
        members.append(steps)
    return members


def _random_choice(t: Settings) -> list[Step]:
    weights = {} if t["p"] is None else {"weights": listed(t["p"])}
    return [{"one_of": {"steps": _members(t), **weights}}]


CONVERTERS: dict[str, Converter] = {
    "AutoAugment": _auto_augment,
    "CenterCrop": _as_it_is("center_crop", "size"),
    "ColorJitter": _as_it_is("color_jitter", "brightness contrast saturation hue", True),
    "ConvertImageDtype": lambda t: _to_dtype(t, scale=True),
    "GaussianBlur": _as_it_is("gaussian_blur", "kernel_size sigma"),
    "Grayscale": _as_it_is("grayscale", "num_output_channels", True),
    "Identity": lambda t: [],
    "Normalize": _normalize,
    "PILToTensor": _becoming("tensor"),
    "Pad": lambda t: t.steps("pad", t.params("padding padding_mode") | t.fill),
    "RGB": lambda t: t.steps(
        "rgb", {"keep_alpha" if t.picture.is_tensor else "require_uint8": True}
    ),
    "RandAugment": _rand_augment,
    "RandomAdjustSharpness": _as_it_is("random_adjust_sharpness", "sharpness_factor p", True),
    "RandomAffine": lambda t: t.steps(
        "random_affine", t.params("degrees translate scale shear center") | _tilting(t)
    ),
    "RandomApply": lambda t: [{"random_apply": {"steps": _members(t), "p": t["p"]}}],
    "RandomAutocontrast": _as_it_is("random_autocontrast", "p", True),
    "RandomChoice": _random_choice,
    "RandomCrop": _random_crop,
    "RandomEqualize": _as_it_is("random_equalize", "p"),
    "RandomErasing": _random_erasing,
    "RandomGrayscale": _as_it_is("random_grayscale", "p", True),
    "RandomHorizontalFlip": _as_it_is("random_horizontal_flip", "p"),
    "RandomInvert": _as_it_is("random_invert", "p"),
    "RandomOrder": lambda t: [{"random_order": {"steps": _members(t)}}],
    "RandomPosterize": _as_it_is("random_posterize", "bits p"),
    "RandomResizedCrop": lambda t: t.steps(
        "random_resized_crop", t.params("size scale ratio") | _sampling(t)
    ),
    "RandomRotation": lambda t: t.steps(
        "random_rotation", t.params("degrees expand center") | _tilting(t)
    ),
    "RandomSolarize": _as_it_is("random_solarize", "threshold p", True),
    "RandomVerticalFlip": _as_it_is("random_vertical_flip", "p"),
    "Resize": lambda t: t.steps("resize", t.params("size max_size") | _sampling(t)),
    "ToDtype": _to_dtype,
    "ToImage": _becoming("image"),
    "ToPureTensor": _to_pure_tensor,
    "ToTensor": _to_tensor,
    "TrivialAugmentWide": lambda t: t.steps(
        "trivial_augment_wide", t.params("num_magnitude_bins") | _augmenting(t)
    ),
}


def is_torchvisions(transform: Any) -> bool:
    return type(transform).__module__.startswith("torchvision.transforms.")


def flattened(transform: Any) -> Iterator[Any]:
    kind = type(transform)
    if is_torchvisions(transform) and kind.__name__ == "Compose":
        transform = transform.transforms
    elif (kind.__module__, kind.__name__) == ("torch.nn.modules.container", "Sequential"):
        transform = list(transform)
    if isinstance(transform, list | tuple):
        for each in transform:
            yield from flattened(each)
    elif transform is not None:
        yield transform


def steps_of(transform: Any, picture: Picture) -> list[Step]:
    """Also notes in `picture` what the transform makes of it."""
    if not is_torchvisions(transform):
        raise Unmatched("it is not one of torchvision's own")
    if (convert := CONVERTERS.get(type(transform).__name__)) is None:
        raise Unmatched("there is no such step")
    settings = Settings(transform, picture)
    steps = convert(settings)
    settings.require_all_read()
    return steps
