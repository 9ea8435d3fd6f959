"""Text under a pipeline's plain keys. No step can use it, so it stays with the caller."""

from collections.abc import Mapping
from typing import Any

from ._errors import InvalidError
from ._future import Future
from ._inputs import File, as_numpy, names_files
from ._values import quoted


def is_text(value: Any) -> bool:
    """Is it a str or bytes, or a list of them?"""
    if isinstance(value, list | tuple) and value:
        return all(isinstance(item, str | bytes) for item in value)
    return isinstance(value, str | bytes)


def _check_array(key: str, value: Any) -> None:
    try:
        as_numpy(value)
    except InvalidError as error:
        raise InvalidError(
            f"{error}; the plain key {quoted(key)} takes text, numbers and arrays"
        ) from None


def texts_of(sample: Mapping[str, Any], plain_keys: frozenset[str]) -> dict[str, Any]:
    """The sample's text, as it is now. Whatever else is under a plain key must be an array."""
    for key in plain_keys & sample.keys():
        value = sample[key]
        if not names_files(value) and not isinstance(value, int | float | Future | File):
            _check_array(key, value)
    return {
        key: list(value) if isinstance(value, list) else value
        for key, value in sample.items()
        if key in plain_keys and is_text(value)
    }
