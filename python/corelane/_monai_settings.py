"""Finds the settings in one of MONAI's transform objects."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._errors import InvalidError
from ._values import plain

Step = dict[str, dict[str, Any]]

# What a dictionary transform holds once for each key.
_PER_KEY = frozenset(
    {"mode", "padding_mode", "align_corners", "dtype", "scale_extent", "factor_key"}
    | {"anti_aliasing", "anti_aliasing_sigma", "argmax", "to_onehot", "threshold", "rounding"}
    | {"sigmoid", "softmax", "other"}
)


class Unmatched(Exception):
    """Says what corelane lacks for one transform."""


def is_monais(value: Any) -> bool:
    return type(value).__module__.startswith("monai.transforms.")


@dataclasses.dataclass
class Transform:
    """One transform's settings, wherever MONAI keeps them among the objects that it wraps."""

    outer: Any
    only_key: int | None = None

    @property
    def keys(self) -> list[str] | None:
        keys = getattr(self.outer, "keys", None)
        if keys is None or self.only_key is None:
            return keys and [plain("a key", key) for key in keys]
        return [plain("a key", keys[self.only_key])]

    @property
    def key(self) -> str | None:
        """The first key; None for an array transform."""
        return self.keys[0] if self.keys else None

    def _owners(self) -> list[Any]:
        owners = [self.outer]
        for owner in owners:
            owners += filter(is_monais, vars(owner).values())
        return owners

    def __getitem__(self, name: str) -> Any:
        """The outermost value of that name. One for each key comes as a list, unless all agree."""
        owner = next((owner for owner in self._owners() if name in vars(owner)), None)
        if owner is None:
            return None
        value = vars(owner)[name]
        if (
            name not in _PER_KEY
            or not hasattr(owner, "keys")
            or not isinstance(value, tuple | list)
        ):
            return value
        if self.only_key is not None:
            return value[self.only_key]
        return value[0] if len({repr(plain(name, item)) for item in value}) == 1 else list(value)

    def take(self, names: str) -> dict[str, Any]:
        return {name: self[name] for name in names.split()}

    def require(self, **settings: Any) -> None:
        for name, allowed in settings.items():
            value = self[name]
            if value is not None and (isinstance(value, np.ndarray) or value != allowed):
                raise Unmatched(f"{name}={value!r}")

    def extras(self, *allowed: str) -> dict[str, Any]:
        """The keyword arguments that the transform hands on to NumPy or PyTorch."""
        extras = {
            k: v for owner in self._owners() for k, v in vars(owner).get("kwargs", {}).items()
        }
        if unknown := sorted(extras.keys() - set(allowed)):
            raise Unmatched(", ".join(unknown))
        return extras

    def for_each_key(self) -> Iterator[Transform]:
        if self.keys is None:
            yield self
        else:
            yield from (Transform(self.outer, index) for index in range(len(self.keys)))

    def step(self, operation: str, params: dict[str, Any]) -> Step:
        params = {"keys": self.keys, **params}
        if getattr(self.outer, "allow_missing_keys", False):
            params["allow_missing_keys"] = True
        try:
            values = {name: plain(name, value) for name, value in params.items()}
        except InvalidError as error:
            raise Unmatched(error) from None
        return {operation: {name: value for name, value in values.items() if value is not None}}
