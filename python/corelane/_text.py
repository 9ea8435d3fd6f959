"""Text under a pipeline's plain keys. No step can use it, so it stays with the caller."""

from collections.abc import Mapping
from typing import Any


def is_text(value: Any) -> bool:
    """Is it a str or bytes, or a list of them?"""
    if isinstance(value, list | tuple) and value:
        return all(isinstance(item, str | bytes) for item in value)
    return isinstance(value, str | bytes)


def texts_of(sample: Mapping[str, Any], plain_keys: frozenset[str]) -> dict[str, Any]:
    """The sample's text, as it is now."""
    return {
        key: list(value) if isinstance(value, list) else value
        for key, value in sample.items()
        if key in plain_keys and is_text(value)
    }
