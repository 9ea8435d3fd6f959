"""Converts a Compose. It imports no MONAI: whoever has the transforms already has."""

from collections.abc import Iterator
from typing import Any

from ._errors import InvalidError
from ._monai_settings import Step, Transform, Unmatched, is_monais
from ._monai_steps import STEPS, STEPS_BY_KEY
from ._values import plain

_DEFAULT_LABELS = ("label", "seg", "mask")


class _Conversion:
    """The steps so far. Loading is no step: one set of parameters serves every file."""

    def __init__(self) -> None:
        self.load: dict[str, Any] = {}
        self.loaded_keys: set[str | None] = set()
        self.npy_channel_dim: Any = None
        self.steps: list[Step] = []

    def add(self, transform: Any) -> None:
        name = type(transform).__name__
        t = Transform(transform)
        if not is_monais(transform):
            raise Unmatched("it is not one of MONAI's own")
        if t.keys is not None:
            name = name.removesuffix("d")
        if name in STEPS:
            operation, names, reading = STEPS[name]
            self.steps.append(t.step(operation, t.take(names) | (reading(t) if reading else {})))
        elif name in STEPS_BY_KEY:
            self.steps += [step for one in t.for_each_key() for step in STEPS_BY_KEY[name](one)]
        elif name == "LoadImage":
            self._load(t)
        elif name == "EnsureChannelFirst":
            self._put_channels_first(t, t["input_channel_dim"])
        else:
            raise Unmatched("there is no such step")

    def _load(self, t: Transform) -> None:
        reader = None if t["auto_select"] else t["readers"][-1]
        kind = type(reader).__name__
        if kind not in ("NoneType", "NibabelReader", "NumpyReader", "PILReader"):
            raise Unmatched(f"reader={kind}")
        for option in "as_closest_canonical", "squeeze_non_spatial_dims", "converter", "npz_keys":
            if any(getattr(each, option, None) for each in t["readers"]):
                raise Unmatched(option)
        # MONAI's pictures are (C, W, H), and so the axes that later transforms name.
        transposes = all(
            getattr(each, "reverse_indexing", True)
            for each in t["readers"]
            if type(each).__name__ == "PILReader"
        )
        self._set_load("transpose_pictures", transposes)
        self.loaded_keys |= {one.key for one in t.for_each_key()}
        self.npy_channel_dim = getattr(reader, "channel_dim", None)
        if t["ensure_channel_first"]:
            self._put_channels_first(t, None)
        if plain("dtype", t["dtype"]) not in ("float32", None):
            self.steps.append(t.step("cast", t.take("dtype")))

    def _set_load(self, name: str, value: Any) -> None:
        if self.load.setdefault(name, value) != value:
            raise Unmatched(f"a {name} that differs between keys; give it to each corelane.File")

    def _put_channels_first(self, t: Transform, axis: Any) -> None:
        for key in (one.key for one in t.for_each_key()):
            if key in self.loaded_keys:
                stated = self.npy_channel_dim if axis is None else axis
                self._set_load("channel_dim", str(stated) if isinstance(stated, int) else "none")
            elif axis != 0:
                raise Unmatched("arrays that no LoadImage has read; pass them channel first")


def _flattened(transform: Any) -> Iterator[Any]:
    is_compose = is_monais(transform) and type(transform).__name__ == "Compose"
    if is_compose or isinstance(transform, list | tuple):
        for inner in transform.transforms if is_compose else transform:
            yield from _flattened(inner)
    else:
        yield transform


def _labels_in(steps: list[Step]) -> list[str]:
    """The usual names, and any key that gets the nearest voxel where another is blended."""
    labels = dict.fromkeys(_DEFAULT_LABELS)
    for params in (params for step in steps for params in step.values()):
        modes = params.get("mode")
        if isinstance(modes, list) and not all(mode.startswith("nearest") for mode in modes):
            pairs = zip(params["keys"], modes, strict=True)
            labels |= dict.fromkeys(key for key, mode in pairs if mode.startswith("nearest"))
        if "label_key" in params:
            labels[params["label_key"]] = None
    return list(labels)


def convert(compose: Any) -> tuple[list[Step], list[str], dict[str, Any]]:
    """A pipeline's steps, labels and load parameters. Raises with every transform that we lack."""
    conversion, problems = _Conversion(), []
    for number, transform in enumerate(_flattened(compose), start=1):
        try:
            conversion.add(transform)
        except Unmatched as reason:
            name = getattr(transform, "__name__", type(transform).__name__)
            problems.append(f"\n  transform {number}, {name}: {reason}")
    if problems:
        raise InvalidError(
            f"corelane has no match for:{''.join(problems)}\n"
            "To keep your own transforms in PyTorch's DataLoader, see corelane.worker_init."
        )
    return conversion.steps, _labels_in(conversion.steps), conversion.load
