"""A list of steps that runs as one job."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _monai, _native, _torchvision
from ._errors import InvalidError
from ._pool_base import PoolBase
from ._steps import PythonStep, as_step
from ._values import MAX_NESTING, Path, path_bytes, plain

# What JSON leaves as it is in a string, but YAML refuses or takes for a line break.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def _yaml(name: str, value: Any, depth: int = 0) -> str:
    """`value` in YAML's flow style, which is JSON but for the numbers that JSON lacks."""
    if depth > MAX_NESTING:
        raise InvalidError(f"{name} is nested more than {MAX_NESTING} deep")
    if isinstance(value, Mapping):
        pairs = (f"{_yaml(name, key)}: {_yaml(key, v, depth + 1)}" for key, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    if not isinstance(value, list | tuple):
        value = plain(name, value)
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_yaml(name, item, depth + 1) for item in value) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    text = json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _key_list(keys: Iterable[str]) -> list[str]:
    return [keys] if isinstance(keys, str) else list(keys)


def _plain_keys(text: str) -> frozenset[str]:
    """A pipeline's line starts with its labels and then any plain keys, both as JSON."""
    decode, lead = json.JSONDecoder().raw_decode, ', "plain": '
    _, end = decode(text, text.index("["))
    return frozenset(decode(text, end + len(lead))[0] if text.startswith(lead, end) else ())


def _written(step: Any) -> Any:
    if not isinstance(step, PythonStep):
        return step
    return {"python": {"name": step.name, **({"cacheable": True} if step.cacheable else {})}}


class Pipeline:
    """Steps as in a pipeline file: `Pipeline([{"orientation": "RAS"}, "normalize_intensity"])`.

    A step may also be a callable that takes a sample and returns one, or a list of them. It runs in
    a Python worker; see docs/python-steps.md.

    `labels` are the keys that hold categories; by default label, seg and mask. `plain` keys are
    passed on untouched, and text under them is not a path. `points` and `boxes` give each such key
    the image that it follows. `lazy` merges neighbouring resamplings. `load` and `save` are the
    parameters for reading and writing its files.

    A pipeline never changes, and it pickles. Its steps are checked by `check`, or else when a job
    runs them.
    """

    __slots__ = ("_devices", "_handle", "_plain", "_python_steps", "_stated_channels", "_taken")

    def __init__(
        self,
        steps: Iterable[str | Mapping[str, Any] | Callable[[dict[str, Any]], Any]] = (),
        labels: Iterable[str] | None = None,
        *,
        plain: Iterable[str] = (),
        points: Mapping[str, str] | None = None,
        boxes: Mapping[str, str] | None = None,
        lazy: bool = False,
        load: Mapping[str, Any] | None = None,
        save: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(steps, str | Mapping) or not isinstance(steps, Iterable):
            raise InvalidError(
                "Pipeline takes a list of steps; see Pipeline.load, .parse and .from_monai for more"
            )
        given = [as_step(step, index=i) if callable(step) else step for i, step in enumerate(steps)]
        # One step a line, so that the line in a message is the step's number.
        lines = ",\n".join(_yaml(f"step {i + 1}", _written(step)) for i, step in enumerate(given))
        text = f'"steps": [{lines}]'
        if labels is not None:
            text += f',\n"labels": {_yaml("labels", _key_list(labels))}'
        sections = {"plain": _key_list(plain or ()), "points": points, "boxes": boxes}
        for section, value in {**sections, "lazy": lazy, "load": load, "save": save}.items():
            if value:
                text += f',\n"{section}": {_yaml(section, value)}'
        python_steps = tuple(step for step in given if isinstance(step, PythonStep))
        self._hold(_native.Pipeline("{" + text + "}", b"<steps>"), python_steps)

    def _hold(self, handle: _native.Pipeline, python_steps: tuple[PythonStep, ...] = ()) -> None:
        self._handle, self._plain = handle, _plain_keys(handle.text())
        self._python_steps = python_steps
        # Of a converted pipeline: see `split_item`, and where a loader puts each key's tensors.
        self._taken: frozenset[str] | None = None
        self._devices: dict[str, str] = {}
        self._stated_channels: dict[str, bool] = {}  # see `with_channels_first`

    @classmethod
    def _with_more(cls, text: str, *more: Any) -> Pipeline:
        """With what its text does not say. Pickles name this, and the classes in its steps."""
        pipeline = cls.parse(text)
        pipeline._python_steps, pipeline._taken, pipeline._devices, pipeline._stated_channels = more
        return pipeline

    @classmethod
    def load(cls, path: Path) -> Pipeline:
        """Reads a YAML or JSON file."""
        return cls._holding(_native.Pipeline(None, path_bytes(path)))

    @classmethod
    def parse(cls, text: str) -> Pipeline:
        """Reads YAML or JSON text."""
        if not isinstance(text, str) or "\0" in text:
            raise InvalidError("Pipeline.parse takes a str with no NUL")
        return cls._holding(_native.Pipeline(text, b"<text>"))

    @classmethod
    def from_monai(
        cls, compose: Any, labels: Iterable[str] | None = None, *, strict: bool = False
    ) -> Pipeline:
        """Converts a Compose, or a list of MONAI's transforms.

        A transform or setting that has no match becomes a Python step; see `python_steps`. With
        `strict`, InvalidError names them all instead. By default the labels are label, seg, mask,
        and each key that a transform samples by nearest while it blends another.
        """
        options = _monai.Options(None if labels is None else _key_list(labels), strict)
        return cls._of_monai(_monai.convert(_monai.flattened(compose), options))

    @classmethod
    def _of_monai(cls, conversion: _monai.Conversion) -> Pipeline:
        steps = conversion.steps
        pipeline = cls(steps, conversion.labels, lazy=conversion.is_lazy, load=conversion.load)
        pipeline._taken, pipeline._devices = conversion.taken, conversion.devices
        pipeline._stated_channels = conversion.stated_channels
        return pipeline

    @classmethod
    def from_torchvision(
        cls,
        transform: Any,
        *,
        strict: bool = False,
        input_type: str | None = None,
        draft: bool = False,
    ) -> Pipeline:
        """Converts one of torchvision's transforms, a Compose or a list, for the key "image".

        A transform or setting that has no match becomes a Python step; see `python_steps`. With
        `strict`, InvalidError names them all instead.

        `input_type` is "pil" or "tensor": what the transform used to be given, if it does not tell.
        With `draft`, the first resize decodes a large JPEG at a reduced size, which changes values.
        """
        return cls._of_torchvision(
            _torchvision.convert(transform, strict=strict, input_type=input_type, draft=draft)
        )

    @classmethod
    def _of_torchvision(cls, conversion: _torchvision.Conversion) -> Pipeline:
        pipeline = cls(conversion.steps)
        pipeline._taken = conversion.taken
        return pipeline

    @classmethod
    def _holding(cls, handle: _native.Pipeline) -> Pipeline:
        pipeline = cls.__new__(cls)
        pipeline._hold(handle)
        return pipeline

    @property
    def text(self) -> str:
        """The pipeline as one line, which `parse` and the corelane command read."""
        return self._handle.text()

    @property
    def python_steps(self) -> tuple[PythonStep, ...]:
        """The steps that run in Python, each with its place and the reason."""
        return self._python_steps

    def check(self, pool: PoolBase) -> None:
        """Raises InvalidError for the first step, parameter or value that the pool would refuse."""
        self._handle.check(pool._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        if any(self._beyond_text()):
            more = self._python_steps, self._taken, self._devices, self._stated_channels
            return type(self)._with_more, (self.text, *more)
        return type(self).parse, (self.text,)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pipeline):
            return NotImplemented
        return (self.text, self._beyond_text()) == (other.text, other._beyond_text())

    def _beyond_text(self) -> tuple[Any, ...]:
        return self._python_steps, self._devices, self._stated_channels

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        if any(self._beyond_text()):
            return f"<corelane.Pipeline {self.text}>"
        return f"Pipeline.parse({self.text!r})"
