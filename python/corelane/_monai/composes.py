"""Opens Composes, and says which keys a transform acts on."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._conversion import Unmatched
from .lazy import LazyMode
from .settings import Settings, is_monais, within

Flat = Sequence[tuple[Any, LazyMode]]
"""Each transform, with what the Composes around it say of laziness."""


def is_compose(transform: Any) -> bool:
    kind = type(transform)
    is_known = is_monais(transform) or kind.__module__ == "corelane.monai"
    return is_known and kind.__name__ == "Compose"


def transforms_in(
    transform: Any, mode: LazyMode, opens_all: bool
) -> Iterator[tuple[Any, LazyMode]]:
    """Without `opens_all`, a Compose that maps or unpacks its items in its own way stays closed."""
    inner = transform
    if is_compose(transform) and (opens_all or maps_plainly(transform)):
        try:
            inner, mode = opened(Settings(transform), mode)
        except Unmatched:
            inner = transform  # `steps_of` gives the reason
    if isinstance(inner, list | tuple):
        for each in inner:
            yield from transforms_in(each, mode, opens_all)
    else:
        yield transform, mode


def maps_plainly(compose: Any) -> bool:
    return bool(compose.map_items == 1 and not compose.unpack_items)


def opened(compose: Settings, outer: LazyMode) -> tuple[list[Any], LazyMode]:
    """A Compose's transforms. An outer Compose's word on laziness holds inside it too."""
    compose.ignore("map_items unpack_items log_stats")
    is_lazy = compose.lazy if outer.is_lazy is None else outer.is_lazy
    mode = LazyMode(is_lazy, compose["overrides"], outer)
    transforms = list(compose["transforms"])
    compose.require_all_read()
    return transforms, mode


def takes_dicts(transform: Any) -> bool:
    return isinstance(getattr(transform, "keys", None), list | tuple)


def inverted_keys(transform: Any, keys: Any) -> list[Any]:
    """Those of `keys` that MONAI would ask the transform to take back."""
    own = [each.keys for each in within([transform]) if takes_dicts(each)] or [keys]
    named = [key for key in keys if any(key in each for each in own)]
    return named if hasattr(transform, "inverse") else []
