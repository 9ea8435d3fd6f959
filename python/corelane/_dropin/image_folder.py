"""torchvision's ImageFolder, for a drop-in loader."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch
import torchvision
from torch.utils.data import default_collate
from torchvision.datasets import folder

from .. import _native, _torchvision
from .._array import Array, array_over
from .._batch import row_sample
from .._conversion import Unmatched
from .._errors import InvalidError
from .._inputs import split_item
from .._pipeline import Pipeline
from .._torchvision_steps import KEY
from .sources import Recipe, Source


@dataclasses.dataclass(frozen=True)
class _TargetTransform:
    function: Callable[[Any], Any]

    def __call__(self, sample: tuple[Any, Any]) -> tuple[Any, Any]:
        return sample[0], self.function(sample[1])


class _Photos:
    """Only the picture goes through the pipeline. Its target stays with the caller."""

    default_collate: Callable[[Any], Any] | None = staticmethod(default_collate)

    def __init__(self, transform: Any, target_transform: Any) -> None:
        self._conversion = conversion = _torchvision.convert(transform, opens=folder.pil_loader)
        self.pipeline = Pipeline._of_torchvision(conversion)
        if len(conversion.steps) == len(self.pipeline.python_steps):
            raise Unmatched("none of its transforms has a kernel")
        self.finish: Callable[[Any], Any] | None = target_transform and _TargetTransform(
            target_transform
        )

    def inputs(self, item: Any) -> dict[str, Any]:
        if not self.pipeline.python_steps:
            return {KEY: item[0]}
        return split_item({KEY: item[0]}, frozenset(), self._conversion.taken)

    def _picture(self, batch: _native.Batch, row: int) -> Any:
        value = row_sample(batch, row)[KEY]
        if self._conversion.ends_in_python:
            return np.asarray(value) if isinstance(value, Array) else value
        return _torchvision.in_container(value, self._conversion.container)

    def samples(self, batch: _native.Batch, items: Sequence[Any]) -> list[Any]:
        return [(self._picture(batch, row), item[1]) for row, item in enumerate(items)]

    def batch(self, batch: _native.Batch, items: Sequence[Any]) -> Any:
        if not isinstance(self._picture(batch, 0), torch.Tensor):
            raise InvalidError("the pictures are no tensors")
        pictures = torch.from_numpy(array_over(batch.tensor(KEY)))
        return [pictures, default_collate([item[1] for item in items])]


def source_of(dataset: Any, recipes: dict[Hashable, Recipe]) -> Source:
    is_usual = dataset.loader is folder.default_loader and torchvision.get_image_backend() == "PIL"
    if not is_usual and dataset.loader is not folder.pil_loader:
        raise Unmatched("it has a loader of its own")
    key = _Photos, id(dataset.transform), id(dataset.target_transform)
    if key not in recipes:
        recipes[key] = _Photos(dataset.transform, dataset.target_transform)
    return Source(dataset.samples, recipes[key], None, dataset.__getitem__)
