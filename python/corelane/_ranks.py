"""This process's rank. The library decides it, from the environment and what PyTorch knows."""

from __future__ import annotations

import multiprocessing
import os
import socket
import sys
import time
import warnings
from typing import Any, NamedTuple

from . import _native
from ._errors import PoolWarning

# How long a rank waits to hear which machines the others are on.
_ROLL_CALL_SECONDS = 5.0
# Lightning's first rank starts the others, which have these variables from their first line on.
_IS_LIGHTNING_CHILD = {"LOCAL_RANK", "NODE_RANK"} <= os.environ.keys() and "RANK" not in os.environ


class Rank(NamedTuple):
    """As corelane_rank. A size of 0 leaves that pair to the launcher's variables."""

    rank: int = 0
    world_size: int = 0
    local_rank: int = 0
    local_world_size: int = 0


# For each rank that this process has had in a group, the same with its place on this machine.
_placed: dict[Rank, Rank] = {}


def _distributed() -> Any:
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def for_items() -> Rank:
    """What a loader tells the library. It never waits for another rank."""
    if distributed := _distributed():
        return Rank(distributed.get_rank(), distributed.get_world_size())
    # Before `fit`, Lightning's first rank cannot know that it is one. The others must see the same
    # `len(loader)` as it does, or a schedule made from that would differ between them.
    if _IS_LIGHTNING_CHILD and not {"lightning", "pytorch_lightning"}.isdisjoint(sys.modules):
        return Rank(0, 1)
    return Rank()


def for_cores() -> Rank:
    """What a pool tells the library."""
    known = for_items() if _distributed() else Rank()
    if known.world_size > 1 and known not in _placed:
        _placed[known] = _place(known)
    return _placed.get(known, known)


def completed(known: Rank) -> Rank:
    """`known`, with what the launcher's variables add."""
    return Rank(*_native.rank(known))


def _place(known: Rank) -> Rank:
    """`mp.spawn` sets no variable, so its ranks tell each other their machines' names."""
    host, is_stated = socket.gethostname(), completed(known).local_world_size > 0
    try:
        hosts = _exchange_hosts(known, host, listens=not is_stated)
    except (AttributeError, RuntimeError):  # this PyTorch hides its store, or that has closed
        hosts = [host] * known.world_size
    if is_stated:
        return known
    if None in hosts:
        message = (
            f"rank {hosts.index(None)} has opened no pool within {_ROLL_CALL_SECONDS:g} s, so it "
            "is taken to share this machine's cores; to say otherwise, set LOCAL_RANK and "
            "LOCAL_WORLD_SIZE"
        )
        warnings.warn(message, PoolWarning, stacklevel=4)
    here = [rank for rank, name in enumerate(hosts) if name in (host, None)]
    return known._replace(local_rank=here.index(known.rank), local_world_size=len(here))


def _exchange_hosts(known: Rank, host: str, listens: bool) -> list[str | None]:
    """Goes through the group's store: a collective call would hang unless every rank made it."""
    store = _distributed().distributed_c10d._get_default_store()
    keys = [f"corelane/host/{rank}" for rank in range(known.world_size)]
    store.set(keys[known.rank], host)
    if not listens or (multiprocessing.parent_process() and _is_on_loopback(store)):
        return [host] * known.world_size
    deadline = time.monotonic() + _ROLL_CALL_SECONDS
    while not store.check(keys) and time.monotonic() < deadline:
        time.sleep(0.01)
    return [store.get(key).decode() if store.check([key]) else None for key in keys]


def _is_on_loopback(store: Any) -> bool:
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return str(getattr(store, "host", "")).startswith(("127.", "localhost", "::1"))


def _leave_the_store_to_the_parent() -> None:
    """A forked child has its parent's connection, and would garble what that sends."""
    if _distributed():
        _placed.setdefault(for_items(), for_items())


os.register_at_fork(after_in_child=_leave_the_store_to_the_parent)
