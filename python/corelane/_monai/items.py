"""The transforms that copy, drop, join or split a sample's keys, and those that move axes."""

import re
from typing import Any

from .._conversion import Params, Step, Unmatched, unmatched
from .._values import MAX_AXES
from .forms import WAY_BACK_SUFFIX, Removal, parts_of
from .sample import Key, Sample
from .settings import Settings, key_name

_LEAST_DIM, _MOST_DIM = -MAX_AXES, MAX_AXES - 1
# What Python's regular expressions and POSIX's read alike.
_PORTABLE_PATTERN = re.compile(r"\^?(([\w \-.]|\\[.])[*+?]?)+\$?", re.ASCII)


def _dim(t: Settings) -> Params:
    t.integers("dim")
    return t.scalars("dim", _LEAST_DIM, _MOST_DIM)


# ---- Keys ----


def _check_is_array(name: str, sample: Sample) -> None:
    key = sample.keys[name]
    if any(each.reader and each.reader.meta_key == name for each in sample.keys.values()):
        raise Unmatched(f"{name} is no array")
    if not key.reader and name in sample.loaded_later():
        raise Unmatched(f"{name} is still a file's name")
    if not key.is_used and not key.reader and sample.meets_python:
        raise Unmatched(f"no kernel has had {name}, which may be no array")


def _copy_items(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("times")
    names, count, steps = [key_name("names", name) for name in t["names"]], len(t.keys), []
    for start in range(0, len(names), count):
        for one, name in zip(t.for_each_key(), names[start:], strict=False):
            _check_is_array(source := one.keys[0], sample)
            sample.use(source, with_axes=False)
            sample.derive(name, source)
            steps.append(one.step("copy_items", {"names": name}))
    return steps


def _check_promotion(keys: list[Key], sample: Sample) -> None:
    """The step joins mixed types as PyTorch does. MONAI leaves arrays to NumPy, which is wider."""
    containers = {key.container for key in keys}
    may_be_arrays = "numpy" in containers or (containers == {None} and sample.meets_python)
    if may_be_arrays and not all(key.is_float32 for key in keys):
        raise Unmatched("its keys may be NumPy arrays of different types")


def _concat_items(t: Settings, sample: Sample) -> list[Step]:
    name, keys = key_name("name", t["name"]), [sample.use(each) for each in t.keys]
    if t["allow_missing_keys"] and sample.meets_python:
        raise Unmatched("allow_missing_keys=True, with which any key may give the metadata")
    _check_promotion(keys, sample)
    # What MONAI loaded as float32 wins over another key's integers.
    floats = [each for each in dict.fromkeys(t.keys) if sample.keys[each].is_float32]
    is_float32, steps = all(key.is_float32 for key in keys), []
    if floats and not is_float32:
        steps.append({"cast": {"keys": floats, "dtype": "float32", "allow_missing_keys": True}})
    is_label = all(key.is_label for key in keys)
    key = keys[0] if name == t.keys[0] else sample.derive(name, t.keys[0])
    key.is_float32, key.is_label = is_float32, is_label
    sample.change("concat_items", {"keys": [name]})
    params = {"inputs": t.keys, "output": name} | _dim(t) | t.flags("allow_missing_keys")
    return [*steps, {"concat_items": params}]


def _is_only_monais(name: str, sample: Sample) -> bool:
    """Whether a transform has made the key in MONAI, where kernels make nothing."""
    keys = sample.keys
    return bool(name in keys and keys[name].indices) or any(
        (key.reader and key.reader.meta_key == name)
        or (key.owes_meta_keys and name.startswith(f"{owner}_"))
        for owner, key in keys.items()
    )


def _select_items(t: Settings, sample: Sample) -> list[Step]:
    is_strict = not t["allow_missing_keys"]
    required = tuple(name for name in t.keys if is_strict and not _is_only_monais(name, sample))
    sample.remove(Removal(tuple(t.keys), keeps=True, required=required))
    inverts = sample.is_exact and sample.is_followed_by("Invert")
    keys = t.keys + [name + WAY_BACK_SUFFIX for name in t.keys if inverts]
    return [{"select_items": {"keys": keys, "allow_missing_keys": len(required) < len(keys)}}]


def leave_missing_keys_to_python(steps: list[Any]) -> None:
    """Where Python has a part of the sample, a key that kernels do not find may be text."""
    for step in steps:
        if isinstance(step, dict) and "select_items" in step:
            step["select_items"]["allow_missing_keys"] = True


def _delete_items(t: Settings, sample: Sample) -> list[Step]:
    steps = []
    for one in t.for_each_key():
        name, is_pattern = one.keys[0], bool(one.each("use_re")[0])
        if t["sep"] in name:
            raise Unmatched(f"the nested key {name}")
        if is_pattern and not _PORTABLE_PATTERN.fullmatch(name):
            raise Unmatched(f"the pattern {name}, which has more than letters and ^ . * + ? $")
        sample.remove(Removal((name,), are_patterns=is_pattern))
        steps.append({"delete_items": {"keys": [name], "use_re": is_pattern}})
    return steps


def _from_meta_tensor(t: Settings, sample: Sample) -> list[Step]:
    """It is no step. Only Python makes its further keys."""
    if sample.meets_python:
        raise Unmatched("corelane does not make the keys of the metadata")
    t.ignore("data_type")
    for one in t.for_each_key():
        key = sample.use(one.keys[0], with_axes=False)
        key.container = "tensor" if one.each("as_tensor_output")[0] else "numpy"
        key.has_lost_meta = key.owes_meta_keys = True
    return []


# ---- Axes ----


def _part_names(name: str, postfixes: list[str] | None, sample: Sample) -> list[str]:
    if postfixes is not None:
        return [f"{name}_{postfix}" for postfix in postfixes]
    return [
        parts_of(name),
        *filter(re.compile(re.escape(name) + r"_\d+").fullmatch, sample.all_keys),
    ]


def _split_dim(t: Settings, sample: Sample) -> list[Step]:
    """Without keepdim, MONAI moves the affine of a part that it then does not give."""
    params = _dim(t) | t.flags("keepdim update_meta")
    params["update_meta"] &= params["keepdim"]
    given: Any = t["output_postfixes"]
    keys = [sample.use(name) for name in t.keys]
    if t["list_output"] or not t.is_dictionary:
        sample.change("split_dim", {"keys": t.keys})
        return [t.step("split_dim", params | {"list_output": True})]
    postfixes = None if given is None else [f"{postfix}" for postfix in given]
    if postfixes == []:
        raise unmatched("output_postfixes", given)
    steps = []
    for one, key in zip(t.for_each_key(), keys, strict=True):
        if sample.is_exact and key.is_float32:  # a last cast could not name all the parts
            steps.append(one.step("cast", {"dtype": "float32"}))
        for name in _part_names(one.keys[0], postfixes, sample):
            sample.derive(name, one.keys[0])
    return [*steps, t.step("split_dim", params | {"output_postfixes": postfixes})]


def _squeeze_dim(t: Settings, sample: Sample) -> list[Step]:
    params = _dim(t) | t.flags("update_meta")
    if params["update_meta"] and params["dim"] and params["dim"] <= 3:
        for name in t.keys:
            sample.keys[name].squeezed_axes += 1
    return [t.step("squeeze_dim", params)]


def _transpose(t: Settings, sample: Sample) -> list[Step]:
    indices = t.integers("indices", _LEAST_DIM, _MOST_DIM) if t["indices"] else {}
    return [t.step("transpose", indices | {"update_meta": False})]


CONVERTERS = {
    "ConcatItems": _concat_items,
    "CopyItems": _copy_items,
    "DeleteItems": _delete_items,
    "FromMetaTensor": _from_meta_tensor,
    "SelectItems": _select_items,
    "SplitDim": _split_dim,
    "SqueezeDim": _squeeze_dim,
    "Transpose": _transpose,
}
