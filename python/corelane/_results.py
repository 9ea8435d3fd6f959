"""A job's outputs, in the form that its caller expects."""

from __future__ import annotations

import collections
import enum
import functools
from collections.abc import Iterable
from typing import Any

from . import _native
from ._array import Array, array_over
from ._errors import InvalidError
from ._samples import OBJECTS_KEY, joined
from ._values import quoted

Patches = dict[int, dict[str, Array | None]]


class ResultForm(enum.Enum):
    """What a job was given, which decides the form of its result."""

    OPERANDS = enum.auto()
    LONE_VALUE = enum.auto()
    SAMPLE = enum.auto()
    ARGUMENTS = enum.auto()  # of a Python function


def _make_outputs(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _outputs_type(names)(*values)


@functools.lru_cache(maxsize=64)
def _outputs_type(names: tuple[str, ...]) -> Any:
    made = collections.namedtuple("Outputs", names, rename=True)  # type: ignore[misc]
    kind: Any = made
    kind.__reduce__ = lambda self: (_make_outputs, (names, tuple(self)))
    return kind


def by_patch(outputs: Iterable[tuple[str, int, _native.Tensor]]) -> Patches:
    patches: Patches = {}
    for key, patch, tensor in outputs:
        patches.setdefault(patch, {})[key] = array_over(tensor)
    return patches or {-1: {}}


def shaped(
    patches: Patches, form: ResultForm, key: str | None, texts: dict[str, Any] | None
) -> Any:
    if -1 in patches:
        return _shaped(patches[-1], form, key, texts)
    return [_shaped(outputs, form, key, texts) for outputs in patches.values()]


def _shaped(outputs: Any, form: ResultForm, key: str | None, texts: dict[str, Any] | None) -> Any:
    if OBJECTS_KEY in outputs:
        outputs = joined(outputs, restores=form is ResultForm.ARGUMENTS)
    if texts:
        outputs = {**texts, **outputs}
    if key is not None:
        keys = list(outputs) if isinstance(outputs, dict) else []
        if key not in keys:
            raise InvalidError(f"the job has no output {quoted(key)}, only {keys}")
        return outputs[key]
    if form is ResultForm.ARGUMENTS:
        return outputs
    if len(outputs) == 1 and form is not ResultForm.SAMPLE:
        return next(iter(outputs.values()))
    if form is ResultForm.OPERANDS:
        return _make_outputs(tuple(outputs), tuple(outputs.values()))
    return dict(outputs)
