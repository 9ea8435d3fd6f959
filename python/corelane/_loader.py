"""The data loader, which a training loop takes in place of PyTorch's."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import numpy.typing as npt

from . import _native, _ranks
from ._batch import Batch, collate
from ._errors import Error, InvalidError, PoolWarning
from ._inputs import (
    File,
    as_numpy,
    as_tensor,
    marks_of,
    names_files,
    path_tensor,
    split_item,
    with_channels_first,
)
from ._order import Pusher, batches_of, weight_options
from ._own_pool import OwnPool, may_suit_this_rank, unsettled
from ._pipeline import Pipeline
from ._pool import Pool
from ._text import texts_of
from ._values import (
    UINT64_MAX,
    WAIT_SLICE_SECONDS,
    Path,
    absolute_path,
    byte_count,
    count_or_default,
    limit_ms,
    quoted,
    whole,
)

if TYPE_CHECKING:
    from ._python_group import PythonWorkers

# By corelane_sharding.
_SHARDINGS = ("pad", "drop", "exact")
# The library keeps values up to this size itself, so they are not worth sharing.
_SMALL_BYTES = 4096
_MAX_CLASSES = 65536


class DataLoader:
    """Batches of `items`, each put through `pipeline`. Use it in a `with` block, or `close` it.

    An item is a dict of paths, arrays and numbers, or one such value, which gets the key "image".
    Under the pipeline's plain keys, it may also hold text.
    Each pass over the loader is the next epoch. docs/loader.md explains the options.
    """

    def __init__(
        self,
        items: Iterable[Any],
        pipeline: Pipeline | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        seed: int = 0,
        drop_last: bool = False,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        weights: npt.ArrayLike | None = None,
        epoch_length: int | None = None,
        num_workers: int | None = None,
        threads_per_worker: int | None = None,
        profile: Path | None = None,
        pool: Pool | None = None,
        cache: Path | None = None,
        cache_limit: int | float | str | None = None,
        prefetch_batches: int | None = None,
        prefetch_limit: int | float | str | None = None,
        in_order: bool = True,
        rank: int | None = None,
        world_size: int | None = None,
        sharding: Literal["pad", "drop", "exact"] = "pad",
        on_error: Literal["raise", "skip"] = "raise",
        timeout: float | None = None,
        unequal: Literal["error", "list"] = "error",
        output: Literal["torch", "numpy"] = "torch",
        pin_memory: bool = False,
    ) -> None:
        if not isinstance(pipeline, Pipeline | None):
            raise InvalidError(
                f"pipeline must be a corelane.Pipeline, not {type(pipeline).__name__}; "
                "Pipeline.from_monai converts a Compose"
            )
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            raise InvalidError(f"items must be a list of items, not {type(items).__name__}")
        self.items: Sequence[Any] = items if isinstance(items, Sequence) else list(items)
        self.batch_size = whole("batch_size", batch_size, 1)
        self.sampler, self.batch_sampler = sampler, batch_sampler
        self._batches = batches_of(sampler, batch_sampler, self.batch_size, drop_last)
        self._allows_lists = _choice("unequal", unequal, ("error", "list")) == 1
        self._convert = _converter(output, pin_memory)
        self._pass: object = None  # the iterator that may go on
        self._is_mid_epoch = self._is_used = False
        self._pipeline = pipeline or Pipeline()
        self._devices = self._pipeline._devices
        self._texts: dict[str, dict[int, Any]] = {}  # under plain keys, by item
        self._given_rank = _given_rank(rank, world_size)
        self._options = {
            "seed": whole("seed", seed, 0, UINT64_MAX),
            "batch_size": self.batch_size,
            "shuffle": shuffle,
            "drop_last": drop_last,
            "sharding": _choice("sharding", sharding, _SHARDINGS),
            "prefetch_batches": count_or_default("prefetch_batches", prefetch_batches),
            "prefetch_bytes": byte_count("prefetch_limit", prefetch_limit),
            "timeout_ms": limit_ms(timeout) if timeout else 0,
            "unordered": not in_order,
            "skip_errors": _choice("on_error", on_error, ("raise", "skip")),
            "pushed": self._batches is not None,
            "keep_types": False,
            **weight_options(weights, epoch_length, len(self.items)),
            **_cache_options(cache, cache_limit),
        }

        self._owns_pool = pool is None
        has_python = bool(self._pipeline.python_steps)
        workers = None if num_workers is None else max(whole("num_workers", num_workers), 1)
        self._python_count = workers
        self._python: PythonWorkers | None = None
        if pool is None:
            profile = None if profile is None else absolute_path(profile)
            pool = OwnPool(
                workers, threads_per_worker, is_at_most=has_python, spare_cores=1, profile=profile
            )
        elif (None if has_python else workers, threads_per_worker, profile) != (None, None, None):
            raise InvalidError(
                "a pool has its workers already; leave out num_workers, threads and profile"
            )
        self.pool = pool
        try:
            with unsettled(pool):
                self._home = pool._handle
                self._known_rank, self._shard = self._find_rank()
                self._handle = self._open(self._home)
                self._append_items()
        except BaseException:
            if self._owns_pool:
                pool.close()
            raise

    def _open(self, pool: _native.Pool) -> _native.Loader:
        rank, world_size = self._known_rank[:2]
        return _native.Loader(
            pool, self._pipeline._handle, rank=rank, world_size=world_size, **self._options
        )

    def _find_rank(self) -> tuple[_ranks.Rank, tuple[int, int]]:
        """What the library is told, and the rank and world size that come of it."""
        known = self._given_rank or _ranks.for_items()
        return known, _ranks.completed(known)[:2]

    def _follow_rank(self, stacklevel: int = 3) -> None:
        """A launcher such as Lightning gives this process its rank after the loader is made."""
        before, (known, shard) = self._shard, self._find_rank()
        if (known, shard) != (self._known_rank, before):
            self._handle.set_rank(*known[:2])
        self._known_rank, self._shard = known, shard
        if shard == before:
            return
        self._pass = None
        message = (
            f"this process was rank {before[0]} of {before[1]} and is now rank {shard[0]} of "
            f"{shard[1]}, so the loader shards its items again"
        )
        if not may_suit_this_rank(self.pool):
            message += (
                ". Its pool is already in use, and keeps the cores and memory that it took; to "
                "divide those too, make or first use the pool once the ranks have started"
            )
        elif not self._is_used:
            return
        warnings.warn(message, PoolWarning, stacklevel=stacklevel)

    def _use(self) -> None:
        """The pool takes its cores now. If that opens it anew, the items follow."""
        self._follow_rank(stacklevel=4)
        home, self._is_used = self.pool._handle, True
        if home is self._home:
            return
        handle = self._open(home)
        handle.copy_items(self._handle)
        handle.set_epoch(self.epoch)
        self._handle.close()
        self._handle, self._home = handle, home

    def _append_items(self) -> None:
        # Each source stays here too, so that no other array takes its address meanwhile.
        copies: dict[object, tuple[object, _native.Tensor]] = {}
        array_keys: set[str] = set()
        for index, item in enumerate(self.items):
            values = item if isinstance(item, Mapping) else {"image": item}
            try:
                if self._pipeline._stated_channels:
                    values = with_channels_first(values, self._pipeline._stated_channels)
                if self._pipeline.python_steps:
                    values = split_item(values, self._pipeline._plain, self._pipeline._taken)
                elif self._pipeline._plain:
                    values = self._keep_texts(index, values)
                tensors = {key: self._tensor(value, copies) for key, value in values.items()}
                array_keys.update(tensors)
                if mixed := array_keys.intersection(self._texts):
                    raise InvalidError(f"only some items have text under {quoted(min(mixed))}")
            except Error as error:
                raise type(error)(f"item {index}: {error}") from None
            self._handle.append(tensors)

    def _keep_texts(self, index: int, item: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns the rest of the item."""
        texts = texts_of(item, self._pipeline._plain)
        for key, text in texts.items():
            self._texts.setdefault(key, {})[index] = text
        return {key: value for key, value in item.items() if key not in texts}

    def _tensor(
        self, value: Any, copies: dict[object, tuple[object, _native.Tensor]]
    ) -> _native.Tensor:
        # A million photos and their classes take these two short ways.
        if type(value) is str:
            return path_tensor(value)
        if type(value) is int and 0 <= value < _MAX_CLASSES:
            if value not in copies:
                copies[value] = value, as_tensor(None, value)
            return copies[value][1]
        if isinstance(value, tuple) and names_files(value) and not names_files(value[-1]):
            raise InvalidError('a path and a class go in a dict: {"image": path, "label": 3}')
        if isinstance(value, File | int | float) or names_files(value):
            return as_tensor(None, value)
        array = as_numpy(value)
        if array.nbytes <= _SMALL_BYTES:
            return as_tensor(None, value)
        affine, _, is_label = marks_of(value)
        memory = array.__array_interface__["data"][0], array.shape, array.strides, array.dtype
        identity = memory, is_label, None if affine is None else affine.tobytes()
        if identity not in copies:
            copies[identity] = array, as_tensor(self.pool._handle, self.pool.array(value))
        return copies[identity][1]

    def close(self) -> None:
        """Stops the work ahead, and closes the pool unless it was given. Batches stay valid."""
        self._handle.close()
        if self._python is not None:
            self._python.close()
        if self._owns_pool:
            self.pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise InvalidError(
            "a DataLoader cannot be copied or pickled; make one in each process, or save its "
            "state_dict()"
        )

    def __len__(self) -> int:
        self._follow_rank()
        if self._batches is not None:
            return len(self._batches)  # type: ignore[arg-type]
        return self._handle.length()

    def __iter__(self) -> Iterator[Batch]:
        self._use()
        steps = self._pipeline.python_steps
        if steps and (self._python is None or self._python.is_lost()):
            from ._python_group import PythonWorkers

            workers = PythonWorkers(self.pool, [steps], self._python_count)
            workers.serve(self._handle, 0, on_disk=bool(self._options["cache_folder"]))
            self._python = workers
        if self._is_mid_epoch:
            self.set_epoch((self.epoch + 1) & UINT64_MAX)
        return _Pass(self)

    def _begin(self) -> Pusher | _native.Loader:
        """A sampler is read only now, after any call of its `set_epoch`."""
        if self._batches is None:
            return self._handle
        return Pusher(self._handle, iter(self._batches))

    @property
    def epoch(self) -> int:
        """The epoch of the pass under way, or else of the next one."""
        return self._handle.epoch()

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. A position just restored in the same epoch is kept."""
        self._handle.set_epoch(whole("epoch", epoch, 0, UINT64_MAX))
        # A pass that has not begun stays. Lightning makes its first one before it names the epoch.
        if self._is_mid_epoch:
            self._pass, self._is_mid_epoch = None, False

    def state_dict(self) -> dict[str, Any]:
        """The position after the batches yielded so far, in plain numbers and strings."""
        if not self._is_used:  # or else the position is that of the rank that got there
            self._follow_rank()
        state: dict[str, Any] = json.loads(self._handle.state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass yield the rest of the saved epoch, with any number of workers."""
        try:
            text = json.dumps(dict(state))
        except (TypeError, ValueError):
            raise InvalidError(
                "load_state_dict takes what a DataLoader's state_dict gave"
            ) from None
        self._use()
        self._handle.restore(text)
        self._pass, self._is_mid_epoch = None, False

    def stats(self) -> dict[str, Any]:
        """Whether the loop waits for data and on which step, the cache's use, and skipped items."""
        stats: dict[str, Any] = json.loads(self._handle.stats())
        return stats


class _Pass:
    """One epoch. Unlike a generator, it goes on after an error or a KeyboardInterrupt."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader: DataLoader | None = loader
        self._token = loader._pass = object()
        self._source: Pusher | _native.Loader | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        loader = self._loader
        if loader is None:
            raise StopIteration
        if loader._pass is not self._token:
            raise InvalidError("this pass is over: the loader has begun another, or was moved")
        loader._is_mid_epoch = True
        if self._source is None:
            self._source = loader._begin()
        while (handle := self._source.next(int(WAIT_SLICE_SECONDS * 1000))) is False:
            pass
        loader.pool._warn(stacklevel=3)
        if handle is None:
            self._loader, loader._is_mid_epoch = None, False
            raise StopIteration
        batch = collate(handle, loader._convert, loader._allows_lists, loader._texts)
        for key, device in loader._devices.items():
            if key in batch:
                batch[key] = _moved(batch[key], device)
        return batch


def _moved(rows: Any, device: str) -> Any:
    if isinstance(rows, list):
        return [_moved(row, device) for row in rows]
    return rows.to(device) if hasattr(rows, "to") else rows


def _choice(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise InvalidError(
            f"{name} must be one of {', '.join(map(repr, choices))}, not {quoted(value)}"
        )
    return choices.index(value)


def _cache_options(cache: Path | None, limit: int | float | str | None) -> dict[str, Any]:
    in_memory = cache == "memory"
    if cache == "" or not isinstance(cache, str | bytes | os.PathLike | None):
        raise InvalidError(f'cache must be "memory", a folder or None, not {quoted(cache)}')
    return {
        "cache_in_memory": in_memory,
        "cache_folder": b"" if cache is None or in_memory else absolute_path(cache),
        "cache_bytes": byte_count("cache_limit", limit),
    }


def _given_rank(rank: int | None, world_size: int | None) -> _ranks.Rank | None:
    if rank is None and world_size is None:
        return None
    if world_size is None or (rank is None and world_size != 1):
        raise InvalidError("give rank and world_size together, or world_size=1 for no sharding")
    return _ranks.Rank(whole("rank", rank or 0), whole("world_size", world_size, 1))


def _converter(output: str, pin_memory: bool) -> Callable[[npt.NDArray[Any]], Any]:
    if _choice("output", output, ("torch", "numpy")) == 1:
        if pin_memory:
            raise InvalidError('pin_memory needs output="torch"')
        return np.asarray
    try:
        import torch
    except ImportError:
        raise InvalidError('PyTorch is not installed; pass output="numpy" to do without') from None
    if pin_memory and not getattr(torch, "accelerator", torch.cuda).is_available():
        warnings.warn("pin_memory is set, but there is no accelerator to pin for", stacklevel=3)
    elif pin_memory:
        return lambda array: torch.from_numpy(array).pin_memory()
    convert: Callable[[npt.NDArray[Any]], Any] = torch.from_numpy
    return convert
