"""Reads the settings of one of MONAI's objects, and notices those that nobody read."""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from .._conversion import Params, Step, Unmatched, listed, plain_setting, unmatched

# What base classes give to most transforms. `R` is the random state, which steps do not use.
_COMMON = frozenset({"self", "keys", "allow_missing_keys", "lazy", "R", "tracing"})
# Where a dictionary transform has None for these, the transform that it wraps uses its own.
_INHERITED = frozenset({"mode", "padding_mode"})
MAX_SIGMA = 1000  # of any blur


def is_monais(value: Any) -> bool:
    return type(value).__module__.startswith("monai.transforms.")


def within(transforms: Sequence[Any]) -> Iterator[Any]:
    """The transforms, and those in any of them that holds others, as OneOf does."""
    for transform in transforms:
        yield transform
        inner = getattr(transform, "transforms", None)
        yield from within(inner) if isinstance(inner, list | tuple) else ()


def leaf_steps(step: Step | list[Step]) -> Iterator[Step]:
    """The step, or else those that it chooses among."""
    members = step if isinstance(step, list) else next(iter(step.values())).get("steps")
    if members is None and isinstance(step, dict):
        yield step
    for member in members or ():
        yield from leaf_steps(member)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def is_nearest(mode: Any) -> bool:
    """By name, or as a spline's order."""
    return bool(mode == 0) or str(mode).startswith("nearest")


def without_bools(value: Any) -> Any:
    """Python takes True for 1, as in `prob=is_training`, and a step does not."""
    if isinstance(value, list):
        return [without_bools(item) for item in value]
    return int(value) if isinstance(value, bool) else value


def collapsed(values: list[Any]) -> Any:
    """A value for each key, as a step takes it: one, if they all agree."""
    return values[0] if all(value == values[0] for value in values) else values


class Settings:
    """One object's settings, wherever MONAI keeps them among the transforms that it wraps.

    A setting is a public attribute or a parameter of the constructor. Each way of reading one also
    marks it as understood. The methods that take `names`, separated by spaces, give parameters of
    the same names for a step, and refuse values that a step would not take.
    """

    def __init__(self, outer: Any) -> None:
        self._owners = [outer]
        for owner in self._owners:
            wrapped = filter(is_monais, vars(owner).values())
            self._owners += [each for each in wrapped if each not in self._owners]
        self._read = set(_COMMON)
        self._places = list(range(len(getattr(outer, "keys", [None]))))
        self.is_dictionary = hasattr(outer, "keys")
        self.name = type(outer).__name__.removesuffix("d" if self.is_dictionary else "")

    @property
    def keys(self) -> list[str]:
        """An array transform has the one key that a bare input gets."""
        if not self.is_dictionary:
            return ["image"]
        return [key_name("keys", self._owners[0].keys[place]) for place in self._places]

    @property
    def lazy(self) -> bool | None:
        lazy: bool | None = getattr(self._owners[0], "lazy", False)
        return lazy

    def for_each_key(self) -> list[Settings]:
        """The same settings, narrowed to each key in turn."""
        narrowed = [copy.copy(self) for _ in self._places]
        for one, place in zip(narrowed, self._places, strict=True):
            one._places = [place]
        return narrowed

    # ---- Values as they are ----

    def __getitem__(self, name: str) -> Any:
        """The outermost value of that name, or None if this version of MONAI has none."""
        self._read.add(name)
        values = (vars(owner)[name] for owner in self._owners if name in vars(owner))
        return next((value for value in values if not is_monais(value)), None)

    def plain(self, name: str) -> Any:
        return plain_setting(name, self[name])

    def paired(self, name: str) -> list[Any]:
        """The value for each key, of a setting that a dictionary transform pairs with its keys."""
        return self._paired(name, self[name])

    def _paired(self, name: str, value: Any) -> list[Any]:
        outer = self._owners[0]
        is_own = self.is_dictionary and name in vars(outer)
        is_paired = is_own and isinstance(value, list | tuple) and len(value) == len(outer.keys)
        return [value[place] if is_paired else value for place in self._places]

    def each(self, name: str) -> list[Any]:
        """As `paired`, in plain numbers, texts and lists."""
        values = self._paired(name, self.plain(name))
        if name in _INHERITED and None in values:
            wrapped = (vars(owner).get(name) for owner in self._owners[1:])
            inherited = plain_setting(name, next(filter(None, wrapped), None))
            return [inherited if each is None else each for each in values]
        return values

    def innermost(self, name: str) -> Any:
        """The value in the last wrapped transform that has one."""
        self._read.add(name)
        return [None, *(vars(owner)[name] for owner in self._owners if name in vars(owner))][-1]

    def detached(self, name: str) -> Any:
        """A transform that this one only refers to, so that its settings are not this one's."""
        self._read.add(name)
        value = getattr(self._owners[0], name)
        apart = Settings(value)._owners
        self._owners = [owner for owner in self._owners if owner not in apart]
        return value

    def extras(self, *allowed: str) -> Params:
        """The keyword arguments that the transform hands on to NumPy or PyTorch."""
        self._read.add("kwargs")
        extras = {k: v for owner in self._owners for k, v in vars(owner).get("kwargs", {}).items()}
        for name in extras.keys() - set(allowed):
            raise unmatched(name, extras[name])
        return extras

    def ignore(self, names: str) -> None:
        """For what changes no result, is kept under another name, or is the last call's state."""
        self._read.update(names.split())

    def require(self, **settings: Any) -> None:
        """For settings of which only this value, or None, is understood."""
        for name, allowed in settings.items():
            for value in self.each(name):
                if value is not None and value != allowed:
                    raise unmatched(name, value)

    def require_all_read(self) -> None:
        parameters = inspect.signature(type(self._owners[0]).__init__).parameters.values()
        names = {p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        for owner in self._owners:
            names |= {name for name, value in vars(owner).items() if not is_monais(value)}
        if unread := sorted(name for name in names - self._read if not name.startswith("_")):
            raise Unmatched(f"corelane does not know the setting {', '.join(unread)}")

    # ---- Parameters of a step ----

    def flags(self, names: str) -> Params:
        return {name: bool(self[name]) for name in names.split() if self._has(name)}

    def numbers(self, names: str, low: float = -math.inf, high: float = math.inf) -> Params:
        """Each is None, a finite number or a list of them."""
        params = {name: without_bools(self.plain(name)) for name in names.split()}
        for name, value in params.items():
            fits = (is_number(item) and low <= item <= high for item in listed(value))
            if value is not None and (value == [] or not all(fits)):
                raise unmatched(name, value)
        return params

    def scalars(self, names: str, low: float = -math.inf, high: float = math.inf) -> Params:
        """Each is None or one finite number."""
        params = self.numbers(names, low, high)
        for name, value in params.items():
            if isinstance(value, list):
                raise unmatched(name, value)
        return params

    def integers(self, names: str, low: float = -math.inf, high: float = math.inf) -> Params:
        """Each is None, a whole number or a list of them."""
        params = self.numbers(names, low, high)
        for name, value in params.items():
            if value is not None and any(item != int(item) for item in listed(value)):
                raise unmatched(name, value)
        return params

    def intervals(self, names: str, low: float = -math.inf, high: float = math.inf) -> Params:
        """Each is the two ends of a range to draw from."""
        params = self.numbers(names, low, high)
        for name, value in params.items():
            if len(listed(value)) != 2:
                raise unmatched(name, value)
        return params

    def lengths(self, names: str) -> Params:
        """Each is whole numbers, of which None stands for the input's length."""
        params = {}
        for name in names.split():
            value = without_bools(self.plain(name))
            lengths = [-1 if length is None else length for length in listed(value)]
            if not lengths or not all(is_number(n) and n == int(n) for n in lengths):
                raise unmatched(name, value)
            params[name] = lengths if isinstance(value, list) else lengths[0]
        return params

    def choice(self, name: str, choices: Collection[Any]) -> Params:
        """One of `choices` for each key."""
        values = self.each(name)
        for value in values:
            if value not in choices:
                raise unmatched(name, value)
        return {name: collapsed(values)}

    def key_names(self, names: str) -> Params:
        values = {name: self[name] for name in names.split()}
        return {name: key_name(name, key) for name, key in values.items() if key is not None}

    def _has(self, name: str) -> bool:
        self._read.add(name)
        return any(name in vars(owner) for owner in self._owners)

    def step(self, operation: str, params: Params) -> Step:
        """A step on this transform's keys. A parameter that is None keeps its default."""
        if self.is_dictionary:
            params = {"keys": list(dict.fromkeys(self.keys)), **params}
            if len(params["keys"]) < len(self.keys):
                raise unmatched("keys", self.keys)
            if self["allow_missing_keys"]:
                params["allow_missing_keys"] = True
        return {operation: {name: value for name, value in params.items() if value is not None}}


def key_name(name: str, key: Any) -> str:
    value = plain_setting(name, key)
    if type(value) not in (str, int):
        raise unmatched(name, key)
    return str(value)
