"""What is known of a sample, key by key, at one point in a Compose."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy.typing as npt

from .._conversion import Params, Step, Unmatched, listed
from .forms import FileForm, Form, Removal
from .settings import Settings, is_monais, is_nearest, within

_DEFAULT_LABELS = ("label", "seg", "mask")

# Steps that treat all axes alike, unless one of the parameters in `_CHANNEL_PARAMS` is set.
_POINTWISE = frozenset(
    {"as_discrete", "cast", "map_label_value", "normalize_intensity", "rand_adjust_contrast"}
    | {"rand_gaussian_noise", "rand_scale_intensity", "rand_shift_intensity", "sigmoid"}
    | {"scale_intensity_range", "scale_intensity_range_percentiles"}
    | {"adjust_contrast", "rand_histogram_shift", "scale_intensity", "shift_intensity"}
    | {"rand_scale_intensity_fixed_mean", "threshold_intensity"}
)
_BLURS = {"gaussian_sharpen", "gaussian_smooth", "rand_gaussian_sharpen", "rand_gaussian_smooth"}
_BY_PLACE = {"mask_intensity", "rand_bias_field", "rand_coarse_dropout", "rand_coarse_shuffle"}
# Their transforms' functions note all that they do.
_ON_KEYS = {"concat_items", "copy_items", "delete_items", "select_items", "split_dim"}
_INTENSITY = (_POINTWISE | _BLURS | _BY_PLACE | {"softmax"}) - {"as_discrete", "map_label_value"}
# These give an array for an array and a tensor for a tensor. The others give a MetaTensor.
_KEEP_CONTAINER = frozenset(
    {"ConvertToMultiChannelBasedOnBratsClasses", "GridSplit", "MapLabelValue"}
    | {"RandTorchVision", "RemoveSmallObjects", "TorchVision"}
)
_CHANNEL_PARAMS = ("channel_wise", "argmax", "to_onehot", "subtrahend_array", "divisor_array")
_KEY_PARAMS = ("source_key", "label_key", "image_key", "key_dst", "refer_key")
_MAX_WRITTEN_BYTES = 500_000  # half of what a pipeline's text may have


@dataclasses.dataclass
class Reader:
    """How LoadImage reads one key's files. Axes are spelt as the `load` section spells them."""

    transposes_pictures: bool
    channel_dim: str | None
    names_nifti_axis: bool  # `channel_dim` holds for more than npy files
    readers: str  # that MONAI would try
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
    owes_meta_keys: bool = False  # FromMetaTensord has made them in MONAI
    has_used_axes: bool = False
    is_strict: bool | None = None  # set if its channels are where its metadata states
    replaced: Key | None = None  # if a step made this key, the item's own key of that name
    # Since the sample was last in Python; see Form.
    squeezed_axes: int = 0
    channel_dim: str | None = None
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

    @property
    def first(self) -> Key:
        return self.replaced or self

    def move_to(self, device: Any) -> None:
        self.is_used = True
        device = f"cuda:{device}" if type(device) is int else device
        if device is not None and self.container != "numpy":
            self.device = None if str(device) == "cpu" else str(device)

    def form(self, with_record: bool) -> Form:
        reader, file = self.reader, None
        if reader and not self.has_been_in_python:
            axes = reader.channel_dim, reader.names_nifti_axis, reader.first_axis
            file = FileForm(*axes, None if self.replaced else reader.meta_key, reader.readers)
        inverts = self.inverts if with_record else ()
        return Form(
            self.container,
            self.is_float32,
            self.is_patch,
            file,
            inverts,
            self.is_nearest,
            self.like,
            self.is_inverted,
            self.squeezed_axes,
            self.channel_dim,
        )


class Sample:
    def __init__(self, transforms: list[Any], labels: list[str] | None, is_exact: bool) -> None:
        self._transforms, self.is_exact = transforms, is_exact
        held = [Settings(each) for each in within(transforms) if is_monais(each)]
        self.depth = 0  # how many transforms such as OneOf lie around the one in hand
        self.removals: tuple[Removal, ...] = ()  # since it was last in Python
        self._written_bytes = 0
        self.position = 0  # of the transform that is being converted, from 1
        self.has_named_labels = labels is not None
        self.is_dictionary = any(each.is_dictionary for each in held)
        self.has_been_in_python = False
        self.records: Mapping[str, Params] | None = None  # as in `walk.Options`, if it is exact
        self.all_keys: set[str] = set()
        found = list(_DEFAULT_LABELS)
        for settings in held:
            with contextlib.suppress(Unmatched):  # its own turn reports that
                self.all_keys.update(settings.keys)
                found += _labels_in(settings)
        self.labels = list(dict.fromkeys(found)) if labels is None else labels
        self.keys: dict[str, Key] = collections.defaultdict(Key)
        for label in self.labels:
            self.keys[label].is_label = True

    @property
    def meets_python(self) -> bool:
        """Whether MONAI's own values are known to go beside the kernels' arrays."""
        return self.is_exact or self.has_been_in_python

    def _later(self, name: str) -> list[Settings]:
        """Inside a transform such as OneOf, any other that it holds may follow too."""
        later = within(self._transforms[self.position - (self.depth > 0) :])
        return [t for t in map(Settings, filter(is_monais, later)) if t.name == name]

    def is_followed_by(self, name: str) -> bool:
        return bool(self._later(name))

    def loaded_later(self) -> set[str]:
        return {name for t in self._later("LoadImage") for name in t.keys}

    def given(self) -> dict[str, Key]:
        """The keys as an item has them, also where a step has made another of that name."""
        return {name: key.first for name, key in self.keys.items()}

    def take_placed(self) -> set[str]:
        """The keys whose affine a step has read, also through a copy, since the last call."""
        placed = {
            each
            for name, key in self.keys.items()
            if key.needs_affine
            for each in (name, key.like or name)
        }
        placed |= {
            name for name, key in self.keys.items() if key.replaced and key.replaced.needs_affine
        }
        for key in self.keys.values():
            key.needs_affine = key.first.needs_affine = False
        return placed

    def written(self, name: str, array: npt.NDArray[Any]) -> Any:
        """The array as nested lists, for the pipeline's text."""
        lists = array.tolist() if array.size <= _MAX_WRITTEN_BYTES else None
        if lists is None or self._written_bytes + len(str(lists)) > _MAX_WRITTEN_BYTES:
            raise Unmatched(f"{name} has {array.size} numbers; pass so many as a key of the sample")
        self._written_bytes += len(str(lists))
        return lists

    # ---- What steps do ----

    def use(self, name: str, with_axes: bool = True) -> Key:
        """A step reads the key."""
        key = self.keys[name]
        key.is_used, key.is_as_stored = True, False
        key.has_used_axes |= with_axes
        if key.indices:
            raise Unmatched(f"corelane does not make the key {name}")
        if with_axes and key.reader and key.reader.first_axis is None:
            key.reader.first_axis = "0"
        return key

    def derive(self, name: str, source: str) -> Key:
        """A step makes a key of another, with which it shares the reader."""
        old, model = self.keys[name], self.keys[source]
        if old.reader and old.reader.meta_key:
            raise Unmatched(f"{old.reader.meta_key} would outlive the key that it describes")
        self._check_likes(Removal((name,)))
        key = dataclasses.replace(model, replaced=old.first, like=model.like or source)
        key.is_label |= name in self.labels
        key.needs_affine = False
        self.keys[name] = key
        return key

    def _check_likes(self, removal: Removal) -> None:
        """A key has its metadata from its file, or else from the value that it was made of."""
        for name, key in self.keys.items() if self.meets_python else ():
            is_loaded = key.reader and not key.has_been_in_python
            if key.like and not is_loaded and removal.drops(key.like) and not removal.drops(name):
                raise Unmatched(f"{name} has its metadata from {key.like}, which would be gone")

    def remove(self, removal: Removal) -> None:
        if self.depth > 0:
            raise Unmatched("only some of its draws drop keys")
        drops_only_arrays = not (removal.keeps or removal.are_patterns) and all(
            self.keys[name].is_used for name in removal.names
        )
        if self.has_been_in_python and not self.is_exact and not drops_only_arrays:
            raise Unmatched("it comes after a Python step, and may drop what is no array")
        self._check_likes(removal)
        readers = {n: k.reader for n, k in self.given().items() if not k.has_been_in_python}
        for name, reader in readers.items():
            if reader and reader.meta_key and removal.drops(reader.meta_key):
                reader.meta_key = None
            elif reader and reader.meta_key and removal.drops(name) and self.is_exact:
                raise Unmatched(f"{reader.meta_key} would outlive the key that it describes")
        self.removals += (removal,)

    def record(self, step: Step, transform: Any) -> None:
        """Notes what any step of a transform does to its keys, and names its key where it must.

        The rest is up to each transform's function.
        """
        ((operation, params),) = step.items()
        if "steps" in params or operation in _ON_KEYS:  # members were noted as they were converted
            return
        changed = params.get("keys", [] if "inputs" in params else ["image"])
        if operation in _INTENSITY and self.keys["image"].is_label:
            params["keys"] = changed  # or an array transform's step would pass a label by
        uses_axes = operation not in _POINTWISE or any(map(params.get, _CHANNEL_PARAMS))
        for name in [*changed, *filter(None, map(params.get, _KEY_PARAMS))]:
            self.use(name, uses_axes)
        modes = listed(None if operation == "save_image" else params.get("mode"))
        keeps_container = type(transform).__name__.removesuffix("d") in _KEEP_CONTAINER
        for place, name in enumerate(changed if operation != "cast" else []):
            if not keeps_container:
                self.keys[name].container = "meta"
            self.keys[name].is_patch |= "num_samples" in params
            self.keys[name].is_nearest |= is_nearest(modes[place % len(modes)])
        self.change(operation, params)

    def change(self, operation: str, params: Params) -> None:
        """Notes which lists of indices a step outdates."""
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
            key.container = key.like = key.channel_dim = None
            key.is_patch = key.is_inverted = False
            key.squeezed_axes = 0
            key.has_been_in_python = True
        self.has_been_in_python, self.removals = True, ()
        return forms

    def last_steps(self) -> list[Step]:
        """Casts that come last rather than in their place, where they would move the draws."""
        owing = [name for name, key in self.keys.items() if key.owes_float32]
        params = {"keys": owing, "dtype": "float32", "allow_missing_keys": True}
        return [{"cast": params}] if owing else []


def _labels_in(t: Settings) -> list[str]:
    """The key that guides a crop, and any that gets the nearest voxel where another is blended."""
    picks = [is_nearest(mode) for mode in t.each("mode")]
    pairs = zip(t.keys, picks, strict=True)
    sampled = [key for key, is_picked in pairs if is_picked and not all(picks)]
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
