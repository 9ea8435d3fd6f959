"""What is known of a sample, key by key, at one point in a Compose."""

import collections
import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

from ._monai_forms import FileForm, Form
from ._monai_settings import Params, Settings, Step, Unmatched, is_monais, listed

_DEFAULT_LABELS = ("label", "seg", "mask")

# Steps that treat all axes alike, unless one of the parameters in `_CHANNEL_PARAMS` is set.
_POINTWISE = frozenset(
    {"as_discrete", "cast", "map_label_value", "normalize_intensity", "rand_adjust_contrast"}
    | {"rand_gaussian_noise", "rand_scale_intensity", "rand_shift_intensity", "sigmoid"}
    | {
        "scale_intensity_range",
        "scale_intensity_range_percentiles",
        "rand_scale_intensity_fixed_mean",
    }
)
_BLURS = {"gaussian_smooth", "rand_gaussian_smooth"}
_INTENSITY = (_POINTWISE | _BLURS | {"softmax"}) - {"as_discrete", "map_label_value"}
_CHANNEL_PARAMS = ("channel_wise", "argmax", "to_onehot")
_KEY_PARAMS = ("source_key", "label_key", "image_key", "key_dst", "refer_key")


@dataclasses.dataclass
class Reader:
    """How LoadImage reads one key's files. Axes are spelt as the `load` section spells them."""

    transposes_pictures: bool
    channel_dim: str | None
    names_nifti_axis: bool  # `channel_dim` holds for more than npy files
    first_axis: str | None = None  # None until a transform decides it
    meta_key: str | None = None  # under which the sample also has the metadata


@dataclasses.dataclass
class Indices:
    """The positions that FgBgToIndicesd or ClassesToIndicesd lists. A crop finds them anew."""

    label_key: str
    image: Params  # the crop's image_key and the like
    is_foreground: bool | None  # None for the lists of all classes
    fault: str | None = None  # why a crop cannot find them anew


@dataclasses.dataclass
class Key:
    reader: Reader | None = None
    indices: Indices | None = None  # MONAI has this key, and corelane does not
    is_label: bool = False
    is_float32: bool = False  # in MONAI, where corelane may have kept integers
    owes_float32: bool = False  # see `last_steps`
    needs_affine: bool = False
    has_lost_meta: bool = False  # MONAI has dropped its affine, and corelane has not
    device: str | None = None  # to which a loader moves it on delivery
    # Since the sample was last in Python; see Form.
    is_used: bool = False
    container: str | None = None
    is_patch: bool = False
    like: str | None = None
    is_inverted: bool = False
    # Since its way back began.
    inverts: tuple[str, ...] = ()
    is_nearest: bool = False
    has_been_in_python: bool = False  # so what its reader gave is there already
    is_as_stored: bool = False  # Python got it with no channel axis, and no kernel has had it since

    def form(self, with_record: bool) -> Form:
        reader, file = self.reader, None
        if reader and not self.has_been_in_python:
            axes = reader.channel_dim, reader.names_nifti_axis, reader.first_axis
            file = FileForm(*axes, reader.meta_key)
        inverts = self.inverts if with_record else ()
        form = Form(self.container, self.is_float32, self.is_patch, file, inverts, self.is_nearest)
        return dataclasses.replace(form, like=self.like, is_inverted=self.is_inverted)


class Sample:
    def __init__(self, transforms: list[Any], labels: list[str] | None) -> None:
        self._settings = [Settings(each) if is_monais(each) else None for each in transforms]
        self.position = 0  # of the transform that is being converted, from 1
        self.has_named_labels = labels is not None
        self.is_dictionary = any(each and each.is_dictionary for each in self._settings)
        self.has_been_in_python = False
        self.records: Mapping[str, Params] | None = None  # as in `_monai.Options`, if it is exact
        self.all_keys: set[str] = set()
        found = list(_DEFAULT_LABELS)
        for settings in filter(None, self._settings):
            with contextlib.suppress(Unmatched):  # its own turn reports that
                self.all_keys.update(settings.keys)
                found += _labels_in(settings)
        self.labels = list(dict.fromkeys(found)) if labels is None else labels
        self.keys: dict[str, Key] = collections.defaultdict(Key)
        for label in self.labels:
            self.keys[label].is_label = True

    def is_followed_by(self, name: str) -> bool:
        return any(later and later.name == name for later in self._settings[self.position :])

    def record(self, step: Step) -> None:
        """Notes what any step does to its keys, and names its key where it must.

        The rest is up to each transform's function.
        """
        ((operation, params),) = step.items()
        changed = params.get("keys", [] if "inputs" in params else ["image"])
        if operation in _INTENSITY and self.keys["image"].is_label:
            params["keys"] = changed  # or an array transform's step would pass a label by
        uses_axes = operation not in _POINTWISE or any(map(params.get, _CHANNEL_PARAMS))
        for name in [*changed, *filter(None, map(params.get, _KEY_PARAMS))]:
            key = self.keys[name]
            key.is_used, key.is_as_stored = True, False
            if key.indices:
                raise Unmatched(f"corelane does not make the key {name}")
            if uses_axes and key.reader and key.reader.first_axis is None:
                key.reader.first_axis = "0"
        modes = listed(params.get("mode"))
        for place, name in enumerate(changed if operation not in ("cast", "grid_split") else []):
            self.keys[name].container = "meta"
            self.keys[name].is_patch |= "num_samples" in params
            self.keys[name].is_nearest |= str(modes[place % len(modes)]).startswith("nearest")
        for indices in filter(None, (key.indices for key in self.keys.values())):
            if stale := _changes_indices(operation, params, indices):
                lister = "ClassesToIndicesd" if indices.is_foreground is None else "FgBgToIndicesd"
                indices.fault = f"{operation} changes {stale} after {lister}"

    def set_dtype(self, names: list[str], dtype: str | None) -> None:
        """Notes the type that MONAI gives these keys. None means that it keeps theirs."""
        for name in names if dtype else []:
            self.keys[name].is_float32 = dtype == "float32"
            self.keys[name].owes_float32 = False

    def hand_over(self, recorded: set[str]) -> dict[str, Form]:
        """Python takes the sample. Gives each key's form, with a record for those in `recorded`."""
        forms = {}
        for name, key in self.keys.items():
            if key.is_used or (name in recorded and key.inverts):
                forms[name] = key.form(name in recorded)
            if key.reader and key.reader.first_axis is None:
                key.reader.first_axis, key.is_as_stored = "0", True
            if name in recorded:
                key.inverts, key.is_nearest = (), False
            key.is_float32 = key.owes_float32 = key.has_lost_meta = key.is_used = False
            key.container = key.like = None
            key.is_patch = key.is_inverted = False
            key.has_been_in_python = True
        self.has_been_in_python = True
        return forms

    def last_steps(self) -> list[Step]:
        """Casts that come last rather than in their place, where they would move the draws."""
        owing = [name for name, key in self.keys.items() if key.owes_float32]
        params = {"keys": owing, "dtype": "float32", "allow_missing_keys": True}
        return [{"cast": params}] if owing else []


def _labels_in(t: Settings) -> list[str]:
    """The key that guides a crop, and any that gets the nearest voxel where another is blended."""
    is_nearest = [mode == 0 or str(mode).startswith("nearest") for mode in t.each("mode")]
    pairs = zip(t.keys, is_nearest, strict=True)
    sampled = [key for key, is_picked in pairs if is_picked and not all(is_nearest)]
    return sampled + [key for key in t.key_names("label_key").values() if key != "image"]


def _changes_indices(operation: str, params: Params, indices: Indices) -> str | None:
    """The key, if any, in which this step may change what counts as foreground or background."""
    keys = listed(params.get("keys", []))
    is_one_hot = operation == "as_discrete" and not (params["argmax"] or "threshold" in params)
    if indices.label_key in keys and operation != "cast" and not is_one_hot:
        return indices.label_key
    image: str | None = indices.image.get("image_key")
    is_widened = operation == "cast" and params["dtype"] in ("float32", "float64")
    return image if image in keys and not is_widened else None
