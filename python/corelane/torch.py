"""PyTorch's DataLoader on corelane's lanes: `from corelane.torch import DataLoader`.

docs/drop-in.md says what it runs where.
"""

from __future__ import annotations

import copy
import functools
from typing import Any, TypeVar

import torch.utils.data
from torch.utils.data import IterableDataset

from ._dropin.datasets import KnownDataset, look_into, prepare_for_forks
from ._dropin.feeds import Feed, IterableFeed, MapFeed
from ._dropin.iterator import LoaderTimeoutError, Pass
from ._dropin.kernel_feed import KernelFeed
from ._steps import PythonStep
from ._worker_init import worker_init

__all__ = ["DataLoader", "LoaderTimeoutError"]

# Tracebacks and pickles use the public name.
LoaderTimeoutError.__module__ = __name__

_Item = TypeVar("_Item", covariant=True)


class DataLoader(torch.utils.data.DataLoader[_Item]):  # type: ignore[misc]
    """Takes the same arguments as PyTorch's, and gives the same batches.

    The steps of MONAI's Dataset and torchvision's ImageFolder run on corelane's kernels, also
    inside a Subset or a ConcatDataset. Any other code runs in `num_workers` Python workers, which
    share the cores without fighting over them, and whose work is done again after a crash.
    """

    _feed: Feed | None = None  # of the latest pass

    def _get_iterator(self) -> Any:
        known, context = look_into(self.dataset), self.multiprocessing_context
        self._feed = None
        is_forked = context is None or context.get_start_method() == "fork"
        if self.num_workers > 0 and not (is_forked and isinstance(known, KnownDataset)):
            prepare_for_forks(self.dataset)
        needs_python = not isinstance(known, KnownDataset) or known.python_steps
        if not is_forked:
            # Whoever asks for this has something that does not survive a fork.
            return self._stock_iterator(worker_init_fn=worker_init(then=self.worker_init_fn))
        if self.num_workers == 0 and needs_python:
            return self._stock_iterator(
                dataset=known.for_the_caller() if isinstance(known, KnownDataset) else self.dataset
            )
        if isinstance(known, KnownDataset):
            open_feed = functools.partial(KernelFeed, known, self.batch_size or 1)
            iterator = Pass(self, open_feed, self._draw_seed())
        else:
            is_iterable = isinstance(self.dataset, IterableDataset)
            iterator = Pass(self, IterableFeed if is_iterable else MapFeed)
        self._feed = iterator.feed
        return iterator

    def _draw_seed(self) -> int | None:
        """For the kernels' draws in one pass. None leaves it to PyTorch's generator."""
        return None

    def _stock_iterator(self, **attributes: Any) -> Any:
        changed = copy.copy(self)
        changed.__dict__ = vars(self) | attributes
        return torch.utils.data.DataLoader._get_iterator(changed)

    def check_worker_number_rationality(self) -> None:
        """No number of workers is too many, since no more of them compute than there are cores."""

    @property
    def python_steps(self) -> tuple[PythonStep, ...]:
        """What runs in Python, each with the reason. That may be the whole dataset."""
        known = look_into(self.dataset)
        return known.python_steps if isinstance(known, KnownDataset) else (known,)

    def stats(self) -> dict[str, Any] | None:
        """As corelane.DataLoader's, for the latest pass. None if there was none, or it ran in the
        caller or in PyTorch's own workers."""
        return None if self._feed is None else self._feed.stats()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_feed": None}
