"""The transforms that choose among other transforms."""

import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from .._conversion import Params, Step, Unmatched
from .sample import Key, Sample
from .settings import Settings

# Gives the steps of one transform or Compose, and notes them in the sample.
Walk = Callable[[Any, Sample], list[Step]]

_MAX_DEPTH = 8  # MAX_STEP_DEPTH in proto/program.h
# They hold for a key if any member sets them.
_MARKS = ("has_used_axes", "is_nearest", "is_used", "needs_affine")


def _merged(name: str, before: Key, after: Key) -> Key:
    """What is known of a key whether or not a member ran. Using its axes fixes them for all."""
    if before.reader and after.reader and after.reader.first_axis == "0":
        before.reader.first_axis = before.reader.first_axis or "0"
    if before.indices and after.indices:
        before.indices.fault = after.indices.fault
    for mark in _MARKS:
        is_set = getattr(before, mark) or getattr(after, mark)
        setattr(before, mark, is_set)
        setattr(after, mark, is_set)
    before.is_as_stored &= after.is_as_stored
    if after.container == "meta" and before.container in (None, "meta"):
        before.container = "meta"
    # Where only some members make it float32, the others leave what MONAI would.
    is_float32 = before.is_float32 and after.is_float32
    if (
        dataclasses.replace(
            after, is_float32=is_float32, container=after.container or before.container
        )
        != before
    ):
        raise Unmatched(f"only some of its draws change how {name} is loaded or held")
    return before


def _members(walk: Walk, t: Settings, sample: Sample) -> Params:
    """Each member is converted as if it came first."""
    t.ignore("map_items unpack_items log_stats overrides")
    if sample.depth == _MAX_DEPTH:
        raise Unmatched(f"it lies inside {_MAX_DEPTH} others")
    members: list[Step | list[Step]] = []
    sample.depth += 1
    try:
        for transform in t["transforms"]:
            before = copy.deepcopy(sample.keys)
            try:
                steps = walk(transform, sample)
            except Unmatched as reason:
                name = getattr(transform, "__name__", type(transform).__name__)
                raise Unmatched(f"it holds {name}: {reason}") from None
            after, sample.keys = sample.keys, before
            for name, key in after.items():
                before[name] = _merged(name, before[name], key)
            members.append(steps[0] if len(steps) == 1 else steps)
    finally:
        sample.depth -= 1
    return {"steps": members}


def _weights(t: Settings) -> Params:
    return t.numbers("weights", low=0) if t.plain("weights") else {}


def _one_of(walk: Walk, t: Settings, sample: Sample) -> list[Step]:
    return [t.step("one_of", _members(walk, t, sample) | _weights(t))]


def _some_of(walk: Walk, t: Settings, sample: Sample) -> list[Step]:
    t.ignore("num_transforms")
    counts = list(t.integers("min_num_transforms max_num_transforms", 0, 1024).values())
    params = {"num_transforms": counts} | t.flags("replace") | _weights(t)
    possible = sum(weight > 0 for weight in params.get("weights", [1] * counts[1]))
    if counts[0] > counts[1] or (possible < counts[1] and not params["replace"]):
        raise Unmatched(f"num_transforms={tuple(counts)}, which it cannot draw")
    return [t.step("some_of", _members(walk, t, sample) | params)]


def _random_order(walk: Walk, t: Settings, sample: Sample) -> list[Step]:
    return [t.step("random_order", _members(walk, t, sample))]


_CHOICES = {"OneOf": _one_of, "RandomOrder": _random_order, "SomeOf": _some_of}


def converters(walk: Walk) -> dict[str, Callable[[Settings, Sample], list[Step]]]:
    return {name: functools.partial(function, walk) for name, function in _CHOICES.items()}
