"""Looks into the datasets whose behaviour is known exactly. It imports neither MONAI nor
torchvision: whoever has such a dataset already has."""

from __future__ import annotations

import bisect
import dataclasses
import operator
import sys
from collections.abc import Hashable, Iterator
from typing import Any

from torch.utils.data import ConcatDataset, Subset

from .._conversion import Unmatched
from .._seeding import reached
from .._steps import PythonStep
from .sources import Recipe, Source

_MAX_RECIPES = 32


class KnownDataset:
    """A dataset, with the sources in it."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._sources: dict[int, Source] = {}
        recipes: dict[Hashable, Recipe] = {}
        for leaf in leaves(dataset):
            if id(leaf) not in self._sources:
                self._sources[id(leaf)] = _source_of(leaf, recipes)
            if len(recipes) > _MAX_RECIPES:
                raise Unmatched(f"its parts have more than {_MAX_RECIPES} different transforms")
        steps = (step for recipe in recipes.values() for step in recipe.pipeline.python_steps)
        self.python_steps = tuple(steps)

    @property
    def sources(self) -> list[Source]:
        return list(self._sources.values())

    def find(self, index: Any) -> tuple[Source, int]:
        """Raises LookupError or TypeError for an index that only the dataset itself can judge."""
        dataset, place = self._dataset, operator.index(index)
        while (source := self._sources.get(id(dataset))) is None:
            if type(dataset) is Subset:
                dataset, place = dataset.dataset, operator.index(dataset.indices[place])
            else:
                place = range(len(dataset))[place]
                part = bisect.bisect_right(dataset.cumulative_sizes, place)
                place -= dataset.cumulative_sizes[part - 1] if part else 0
                dataset = dataset.datasets[part]
        return source, range(len(source.items))[place]

    def for_the_caller(self) -> Any:
        return _InTheCaller(self, self._dataset)


@dataclasses.dataclass
class _InTheCaller:
    known: KnownDataset
    dataset: Any

    def __getitem__(self, index: Any) -> Any:
        try:
            source, place = self.known.find(index)
        except (LookupError, TypeError):
            return self.dataset[index]
        return source.get(place)


def leaves(dataset: Any) -> Iterator[Any]:
    """The datasets inside any Subsets and ConcatDatasets."""
    waiting = [dataset]
    while waiting:
        dataset = waiting.pop()
        if type(dataset) is Subset:
            waiting.append(dataset.dataset)
        elif type(dataset) is ConcatDataset:
            waiting += reversed(dataset.datasets)
        else:
            yield dataset


def _source_of(dataset: Any, recipes: dict[Hashable, Recipe]) -> Source:
    """Datasets with one transform share its recipe."""
    kind = type(dataset)
    if kind is getattr(sys.modules.get("torchvision.datasets"), "ImageFolder", None):
        from .image_folder import source_of

        return source_of(dataset, recipes)
    if kind.__module__ in ("monai.data.dataset", "corelane.monai"):
        from .monai_datasets import source_of

        return source_of(dataset, recipes)
    raise Unmatched(f"corelane does not look into {kind.__name__}")


def look_into(dataset: Any) -> KnownDataset | PythonStep:
    """If kernels can do none of its work, the whole dataset is one Python step."""
    try:
        return KnownDataset(dataset)
    except Unmatched as reason:
        get = getattr(dataset, "__getitem__", None) or dataset.__iter__
        return PythonStep(get, type(dataset).__name__, str(reason))


def prepare_for_forks(dataset: Any) -> None:
    """A CacheDataset of ours that the user's code wraps is filled now, or each worker would."""
    if module := sys.modules.get("corelane.monai"):
        for each in reached(dataset):
            if isinstance(each, module.CacheDataset) and each._is_filled_late:
                each._fill_here()
