"""The transforms that load files or change a value's container. Loading is no step: it becomes
the pipeline's `load` section."""

import re
from typing import Any

from .._conversion import Params, Step, Unmatched, dtype_name, unmatched
from .._values import MAX_AXES
from .readers import READER_WORDS
from .sample import Key, Reader, Sample
from .settings import Settings, collapsed, is_monais

_USUAL_READERS = ("NibabelReader", "NumpyReader", "PILReader")

# LoadImage hands its further arguments to every reader, and those of another one end up here.
_READER_EXTRAS = (
    *("channel_dim", "reverse_indexing", "as_closest_canonical", "squeeze_non_spatial_dims"),
    *("converter", "npz_keys", "to_gpu", "mmap", "mmap_mode", "keep_file_open"),
)


def _axis(value: Any) -> str | None:
    """A channel_dim as the `load` section spells it. MONAI keeps "no_channel" as NaN."""
    if value is None:
        return None
    if value == "no_channel" or value != value:
        return "none"
    if not hasattr(value, "__index__") or not -MAX_AXES <= value < MAX_AXES:
        raise unmatched("channel_dim", value)
    return str(int(value))


def _checked(reader: Settings) -> str | None:
    """Refuses the settings that we do not follow, and gives the reader's channel_dim."""
    if reader.name in _USUAL_READERS:
        reader.require(as_closest_canonical=False, squeeze_non_spatial_dims=False)
        reader.require(converter=None, npz_keys=None)
        reader.extras(*_READER_EXTRAS)
        reader.ignore("to_gpu filenames reverse_indexing")
    elif reader.name in ("ITKReader", "NrrdReader"):
        reader.require(affine_lps_to_ras=True, reverse_indexing=False, index_order="F")
        reader.require(series_name="", series_meta=False)
        reader.extras()
        if dtype_name(reader["dtype"]) != ("float32" if reader.name == "NrrdReader" else None):
            raise unmatched("dtype", reader["dtype"])
    elif reader.name == "PydicomReader":
        reader.require(affine_lps_to_ras=True, swap_ij=True, prune_metadata=True, fname_regex="")
        reader.extras()
        reader.ignore("to_gpu label_dict filenames has_series")
    else:
        raise Unmatched(f"reader={reader.name}")
    axis = _axis(reader["channel_dim"])
    reader.require_all_read()
    return axis


def _reader(t: Settings) -> Reader:
    """The last reader that can read a file does. One that the user did not ask for, and whose
    settings we do not follow, only keeps us from reading its own files."""
    t.ignore("reader")
    is_auto, readers = t["auto_select"], t["readers"]
    last = type(readers[-1])
    if last.__name__ not in READER_WORDS or not last.__module__.startswith("monai.data."):
        raise Unmatched(f"reader={last.__name__}")
    asked = [] if is_auto else [last.__name__]
    chosen: dict[str, Settings] = {}
    for each in reversed(readers):
        if type(each).__name__ in READER_WORDS:
            chosen.setdefault(type(each).__name__, Settings(each))
    axes, notes = {}, dict.fromkeys(chosen, ":unmatched")
    for name, reader in chosen.items():
        try:
            axes[name] = _checked(reader)
        except Unmatched:
            if name in (*_USUAL_READERS, *asked):
                raise
    named = {name: axes[name] for name in (*_USUAL_READERS, *asked) if axes.get(name) is not None}
    if len(set(named.values())) > 1:
        raise Unmatched("readers that differ in channel_dim")
    axis, is_for_scans = next(iter(named.values()), None), bool(named.keys() - {"NumpyReader"})
    for name in axes:
        if axes[name] == (axis if is_for_scans or name == "NumpyReader" else None):
            notes[name] = ":float32" if name == "NrrdReader" and _keeps_type(t) else ""
        elif name in _USUAL_READERS and set(asked) <= set(_USUAL_READERS):
            notes[name] = ""
    # We also read what MONAI would if it had the libraries of the other readers.
    words = [READER_WORDS[name] + notes.get(name, "") for name in {**chosen, **READER_WORDS}]
    transposes = "PILReader" not in chosen or chosen["PILReader"]["reverse_indexing"]
    return Reader(bool(transposes), axis, is_for_scans, " ".join(["auto"] * is_auto + words))


def _keeps_type(t: Settings) -> bool:
    """So that it shows whether the reader has rounded the values to float32."""
    return dtype_name(t["dtype"]) != "float32"


def readers_of(load_image: Any) -> str:
    """The `monai_readers` of a LoadImage or LoadImaged, or nothing if it does not convert."""
    try:
        return _reader(Settings(load_image)).readers if is_monais(load_image) else ""
    except Unmatched:
        return ""


def _load_image(t: Settings, sample: Sample) -> list[Step]:
    if sample.has_been_in_python:
        raise Unmatched("it comes after a Python step, which may change the file's name")
    t.ignore("image_only meta_keys meta_key_postfix overwriting simple_keys expanduser")
    t.ignore("prune_meta_pattern prune_meta_sep sep")
    pattern = t["pattern"]
    if pattern and any(re.search(pattern, name) for name in ("affine", "original_channel_dim")):
        raise unmatched("prune_meta_pattern", pattern)
    for one in t.for_each_key():
        key = sample.keys[name := one.keys[0]]
        key.reader = reader = _reader(t)
        key.is_used, key.container = True, "meta"
        reader.first_axis = "auto" if t["ensure_channel_first"] else None
        if not t["image_only"]:
            postfix = one.each("meta_key_postfix")[0]
            reader.meta_key = one.each("meta_keys")[0] or f"{name}_{postfix}"
    dtype = dtype_name(t["dtype"])
    sample.set_dtype(t.keys, dtype)
    return [] if dtype in ("float32", None) else [t.step("cast", {"dtype": dtype})]


def _channels_of_key(t: Settings, axis: str | None, sample: Sample) -> list[Step]:
    """Loading does it if it can, or else a step, or else whoever submits the sample."""
    key = sample.keys[name := t.keys[0]]
    if axis not in (None, "0"):
        key.channel_dim = axis
        params = {"channel_dim": None if axis == "none" else int(axis or 0)}
        return [t.step("ensure_channel_first", params)]
    if axis is None and sample.has_been_in_python:
        raise Unmatched("it comes after a Python step, which may change the axes")
    if axis is None:
        is_shared = key.like or any(each.like == name for each in sample.keys.values())
        if key.reader or key.has_used_axes or key.has_lost_meta or is_shared:
            raise Unmatched(f"it must come before anything else uses or moves the axes of {name}")
        sample.use(name).is_strict = bool(t["strict_check"])
    return []


def _ensure_channel_first(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("strict_check channel_dim")
    axis, steps, loaded = _axis(t["input_channel_dim"]), [], []
    for one in t.for_each_key():
        key = sample.keys[one.keys[0]]
        # Copies of a key are loaded as it is.
        sharers = {name for name, each in sample.keys.items() if each.reader is key.reader}
        is_open = sharers <= set(t.keys) and (axis or not key.has_lost_meta)
        if key.reader and key.reader.first_axis is None and is_open:
            loaded.append(key.reader)
        else:
            steps += _channels_of_key(one, axis, sample)
    for reader in loaded:
        reader.first_axis = axis or "auto"
    return steps


def _cast_steps(t: Settings, sample: Sample) -> list[Step]:
    steps = []
    for one in t.for_each_key():
        if dtype := dtype_name(one.each("dtype")[0]):
            steps.append(one.step("cast", {"dtype": dtype}))
            sample.set_dtype(one.keys, dtype)
    return steps


def _cast_to_type(t: Settings, sample: Sample) -> list[Step]:
    """The dictionary form reads a dtype of None as float32."""
    for name, dtype in zip(t.keys, t.each("dtype"), strict=True):
        if dtype is None and t.is_dictionary:
            key = sample.keys[name]
            key.is_float32 = key.owes_float32 = key.is_used = True
    return _cast_steps(t, sample)


def _change_container(t: Settings, sample: Sample) -> list[Step]:
    t.ignore("wrap_sequence")
    is_numpy = t.name == "ToNumpy" or t["data_type"] == "numpy"
    container = "numpy" if is_numpy else "tensor" if t["track_meta"] is False else "meta"
    for name in t.keys:
        key = sample.keys[name]
        key.has_lost_meta |= container != "meta"
        key.container, key.device = container, None if is_numpy else key.device
    t.ignore("data_type track_meta")
    return _to_device(t, sample) + _cast_steps(t, sample)


def _to_device(t: Settings, sample: Sample) -> list[Step]:
    """It is no step: a loader moves the key when it delivers it."""
    t.extras("non_blocking")
    for name in t.keys:
        sample.keys[name].move_to(t["device"])
    return []


def _load_params(key: Key) -> Params:
    params: Params = dict.fromkeys(("channel_dim", "monai_channel_dim", "monai_readers"))
    params |= {"transpose_pictures": False, "identity_affine": key.needs_affine}
    if reader := key.reader:
        # MONAI's pictures are (C, W, H), and so the axes that later transforms name.
        params["transpose_pictures"] = reader.transposes_pictures
        params["monai_readers"] = reader.readers
        if reader.first_axis == "auto" and not reader.names_nifti_axis:
            params["channel_dim"] = reader.channel_dim or "none"
        else:
            params["channel_dim"] = reader.channel_dim
            params["monai_channel_dim"] = reader.first_axis or "usual"
    return params


def load_section(sample: Sample) -> Params:
    keys = {name: key for name, key in sample.given().items() if key.reader or key.needs_affine}
    each = [_load_params(key) for key in keys.values()]
    section = {name: collapsed([one[name] for one in each]) for one in each[:1] for name in one}
    section = {name: value for name, value in section.items() if value}
    differs = any(isinstance(value, list) for value in section.values())
    if differs or (sample.is_dictionary and "identity_affine" in section):
        section = {"keys": list(keys), **section}
    if any(key.reader for key in keys.values()):
        section["palette_indices"] = True
    return section


CONVERTERS = {
    "CastToType": _cast_to_type,
    "EnsureChannelFirst": _ensure_channel_first,
    "EnsureType": _change_container,
    "Identity": lambda t, sample: [],
    "LoadImage": _load_image,
    "ToDevice": _to_device,
    "ToNumpy": _change_container,
    "ToTensor": _change_container,
}
