"""What a drop-in loader needs to know of a dataset whose steps run on kernels."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .. import _native
from .._pipeline import Pipeline


class Recipe(Protocol):
    """How a kind of dataset turns an item into a sample."""

    pipeline: Pipeline
    default_collate: Callable[[Any], Any] | None  # whose result `batch` gives
    finish: Callable[[Any], Any] | None  # the user's code that each sample then goes through

    def inputs(self, item: Any) -> dict[str, Any]:
        """The item as the pipeline takes it. Raises InvalidError if only Python can take it."""

    def samples(self, batch: _native.Batch, items: Sequence[Any]) -> list[Any]:
        """What the dataset would give for each item, over the batch's memory."""

    def batch(self, batch: _native.Batch, items: Sequence[Any]) -> Any:
        """The same, collated with no copy. Raises InvalidError if the rows do not stack."""


@dataclasses.dataclass(eq=False)
class Cache:
    """Belongs to a dataset, and so outlives passes and loaders."""

    folder: str | None  # None for memory
    count: int  # of the first items, which alone are cached
    idle: list[Any] = dataclasses.field(default_factory=list)  # loaders that hold it in memory

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.folder, self.count)


@dataclasses.dataclass(eq=False)
class Source:
    """A dataset that holds items, and no other dataset."""

    items: Sequence[Any]
    recipe: Recipe
    cache: Cache | None
    get: Callable[[int], Any]  # the sample, with its Python steps run in the caller
