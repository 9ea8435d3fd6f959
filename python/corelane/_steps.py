"""Callables as steps of a pipeline."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any

from ._errors import InvalidError
from ._values import quoted

# With "step 1024 ()" around it, a name fits the 63 bytes that a worker's messages have for it.
_MAX_NAME_BYTES = 51


def name_of(function: object) -> str:
    """What messages and statistics call a callable."""
    if isinstance(function, PythonStep):
        return function.name
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", None)
    if name == "<lambda>" and (code := getattr(function, "__code__", None)):
        name = f"lambda at {os.path.basename(code.co_filename)[-30:]}:{code.co_firstlineno}"
    return shortened(name if isinstance(name, str) else type(function).__name__)


def shortened(name: str) -> str:
    encoded = name.replace("\0", " ").encode(errors="replace")
    return encoded[:_MAX_NAME_BYTES].decode(errors="ignore")


@dataclasses.dataclass(frozen=True)
class PythonStep:
    """A step that runs in a Python worker. A bare callable in a Pipeline becomes one."""

    function: Callable[[dict[str, Any]], Any]
    name: str = ""
    """What messages and statistics call it; by default the function's own name."""
    reason: str = "it is your own code"
    """Why no kernel runs it."""
    cacheable: bool = False
    """It draws nothing, so a cache may keep its result."""
    index: int | None = dataclasses.field(default=None, kw_only=True)
    """Its place in its pipeline, from 0."""

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InvalidError(f"a Python step needs a callable, not {quoted(self.function)}")
        object.__setattr__(self, "name", shortened(self.name or name_of(self.function)))

    def __call__(self, sample: dict[str, Any]) -> Any:
        return self.function(sample)


def as_step(function: Callable[[dict[str, Any]], Any], **changes: Any) -> PythonStep:
    step = function if isinstance(function, PythonStep) else PythonStep(function)
    return dataclasses.replace(step, **changes)


def cacheable(function: Callable[[dict[str, Any]], Any]) -> PythonStep:
    """Marks a step as one that draws nothing, so that a loader's cache may keep its result."""
    return as_step(function, cacheable=True)
