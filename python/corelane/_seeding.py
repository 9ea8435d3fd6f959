"""Seeds the random states that a user's code draws from, before each call in a Python worker."""

from __future__ import annotations

import functools
import hashlib
import pickle
import random
import struct
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

# The search for MONAI's transforms passes over larger containers, which hold data.
_MAX_MEMBERS = 256
_MAX_VISITS = 20000


def names_in(code: types.CodeType) -> Iterator[str]:
    """The globals and attributes that it, or any code within it, uses."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


def closed_over(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # it has no value yet
            yield None


def _members(value: Any) -> Iterable[Any]:
    if isinstance(value, types.FunctionType):
        used = (value.__globals__.get(name) for name in names_in(value.__code__))
        return *closed_over(value), value.__defaults__, value.__kwdefaults__, *used
    if isinstance(value, types.MethodType):
        return value.__self__, value.__func__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, list | tuple | dict):
        if len(value) > _MAX_MEMBERS:
            return ()
        return value.values() if isinstance(value, dict) else value
    if isinstance(value, type | types.ModuleType):
        return ()
    attributes = getattr(value, "__dict__", None)
    return (attributes, type(value).__call__ if callable(value) else None) if attributes else ()


def reached(start: Any) -> list[Any]:
    """The objects that a callable or a dataset refers to, in an order that never varies."""
    found, seen = [start], {id(start)}
    for value in found:
        for member in _members(value) if len(found) < _MAX_VISITS else ():
            if id(member) not in seen:
                seen.add(id(member))
                found.append(member)
    return found


def _own_states(function: Any, randomizable: type) -> list[list[np.random.RandomState]]:
    """Those of the MONAI transforms that a callable reaches, with the equal ones together.

    Equal ones must stay so, since that is how an image's and its label's Compose keep in step.
    """
    groups: dict[bytes, list[np.random.RandomState]] = {}
    for value in reached(function):
        state = vars(value).get("R") if isinstance(value, randomizable) else None
        if isinstance(state, np.random.RandomState):
            groups.setdefault(pickle.dumps(state.get_state(legacy=False)), []).append(state)
    return list(groups.values())


class Seeder:
    """For one callable."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._set_random_state = getattr(function, "set_random_state", None)
        self._states: list[list[np.random.RandomState]] | None = None

    def seed(self, *numbers: int) -> None:
        """Each library has the same generator, so each gets a seed of its own."""
        digest = hashlib.blake2b(struct.pack(f"{len(numbers)}Q", *numbers), digest_size=32).digest()
        for_random, for_torch, for_numpy, for_monai, for_own, _ = struct.unpack("QQIIII", digest)
        random.seed(for_random)
        np.random.seed(for_numpy)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(for_torch)
        if monai := sys.modules.get("monai.transforms.transform"):
            monai.Randomizable.R.seed(for_monai)
            if self._states is None and not self._set_random_state:
                self._states = _own_states(self._function, monai.Randomizable)
        if self._set_random_state:
            self._set_random_state(seed=for_own)
        for index, equal_states in enumerate(self._states or ()):
            for state in equal_states:
                state.seed([for_own, index])
