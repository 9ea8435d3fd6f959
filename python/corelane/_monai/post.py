"""The transforms that follow a network: from its scores to a label in a file."""

import os
from typing import Any

from .._conversion import Params, Step, Unmatched, dtype_name, unmatched
from .._values import MAX_AXES
from .composes import inverted_keys, transforms_in
from .forms import WAY_BACK_SUFFIX
from .lazy import LazyMode
from .sample import Sample
from .settings import Settings, collapsed, is_monais, is_nearest, is_number, key_name, without_bools

_MAX_CLASSES = 65536
_MAX_LABEL = 2**53 - 1

# ---- Scores ----


def _dim(extras: Params) -> int | None:
    dim: int = extras.get("dim", 0)
    if not isinstance(dim, int) or not -MAX_AXES <= dim < MAX_AXES:
        raise unmatched("dim", dim)
    return int(dim) or None


def _activations(t: Settings, sample: Sample) -> list[Step]:
    t.require(other=None)
    extras, steps = t.extras("dim"), []
    for one in t.for_each_key():
        sigmoid, softmax = one.each("sigmoid")[0], one.each("softmax")[0]
        if sigmoid and softmax and t.is_dictionary:
            raise Unmatched("both sigmoid and softmax")
        if not (sigmoid or softmax):
            sample.use(one.keys[0], with_axes=False).container = "meta"
        if sigmoid:
            steps.append(one.step("sigmoid", {"widen": True}))
        if softmax:
            steps.append(one.step("softmax", {"dim": _dim(extras)}))
    return steps


def _as_discrete_of_key(t: Settings, sample: Sample) -> Step:
    extras = t.extras("dim", "dtype", "keepdim")
    if not extras.get("keepdim", True):
        raise unmatched("keepdim", False)
    classes, threshold = without_bools([t.each("to_onehot")[0], t.each("threshold")[0]])
    if classes is not None and not (isinstance(classes, int) and 1 <= classes <= _MAX_CLASSES):
        raise unmatched("to_onehot", classes)
    if threshold is not None and not is_number(threshold):
        raise unmatched("threshold", threshold)
    params = {"argmax": bool(t.each("argmax")[0]), "to_onehot": classes, "threshold": threshold}
    params |= t.choice("rounding", (None, "torchrounding"))
    sample.keys[t.keys[0]].is_label |= any(
        v is not None and v is not False for v in params.values()
    )
    dtype = dtype_name(extras.get("dtype", "float32"))
    sample.set_dtype(t.keys, dtype)
    params |= {"dim": _dim(extras), "dtype": dtype if "dtype" in extras else None}
    return t.step("as_discrete", params)


def _as_discrete(t: Settings, sample: Sample) -> list[Step]:
    return [_as_discrete_of_key(one, sample) for one in t.for_each_key()]


# ---- Ensembles ----


def _ensemble(t: Settings, sample: Sample, operation: str, params: Params) -> list[Step]:
    output = key_name("output_key", t["output_key"]) if t.is_dictionary else "image"
    for name in t.keys:
        sample.keys[name].is_used = True
    first, made = sample.keys[t.keys[0]], sample.keys[output]
    made.is_used, made.is_float32, made.container = True, first.is_float32, first.container
    made.is_label, made.like = operation == "vote_ensemble", first.like or t.keys[0]
    given = {name: value for name, value in params.items() if value is not None}
    return [{operation: {"inputs": t.keys, "output": output, **given}}]


def _mean_ensemble(t: Settings, sample: Sample) -> list[Step]:
    weights = t["weights"]
    if weights is not None and not 1 <= weights.ndim <= 1 + (len(t.keys) > 1):
        raise unmatched("weights", weights)
    return _ensemble(t, sample, "mean_ensemble", {"weights": t.plain("weights")})


def _vote_ensemble(t: Settings, sample: Sample) -> list[Step]:
    return _ensemble(t, sample, "vote_ensemble", _count(t, "num_classes", 1, _MAX_CLASSES))


# ---- Labels ----


def _classes(t: Settings, name: str) -> Params:
    return t.integers(name, -_MAX_LABEL, _MAX_LABEL)


def _count(t: Settings, name: str, low: int, high: int) -> Params:
    return t.scalars(name) | t.integers(name, low, high)


def _keep_largest_connected_component(t: Settings, sample: Sample) -> list[Step]:
    params = _classes(t, "applied_labels") | t.flags("independent")
    params |= {"is_onehot": None if t["is_onehot"] is None else bool(t["is_onehot"])}
    params |= _count(t, "connectivity", 1, MAX_AXES) | _count(t, "num_components", 0, 2**31 - 1)
    return [t.step("keep_largest_connected_component", params)]


def _fill_holes(t: Settings, sample: Sample) -> list[Step]:
    connectivity = _count(t, "connectivity", 0, MAX_AXES)["connectivity"] or None
    return [t.step("fill_holes", _classes(t, "applied_labels") | {"connectivity": connectivity})]


def _remove_small_objects(t: Settings, sample: Sample) -> list[Step]:
    params = t.scalars("min_size", 0, _MAX_LABEL) | _count(t, "connectivity", 1, MAX_AXES)
    params |= t.flags("independent_channels by_measure") | t.numbers("pixdim", low=1e-300)
    return [t.step("remove_small_objects", params)]


def _label_to_mask(t: Settings, sample: Sample) -> list[Step]:
    for name in t.keys:
        sample.keys[name].is_label = True
    sample.set_dtype(t.keys, "bool")
    return [t.step("label_to_mask", _classes(t, "select_labels") | t.flags("merge_channels"))]


# ---- The way back ----


def _is_sampled_by_nearest(transform: Any, key: str) -> bool:
    if hasattr(transform, "transforms"):
        return any(_is_sampled_by_nearest(each, key) for each in transform.transforms)
    each = Settings(transform).for_each_key() if is_monais(transform) else []
    return any(one.keys == [key] and is_nearest(one.each("mode")[0]) for one in each)


def _recorded_way(forward: Any, key: str, image: str, sample: Sample) -> str:
    """For a MetaTensor, whose record reaches the kernels as an input of its own."""
    record = (sample.records or {}).get(image)
    flat = transforms_in(forward, LazyMode(), opens_all=True)
    inverting = (each for each, _ in flat if inverted_keys(each, [image]))
    names = " ".join(type(each).__name__ for each in inverting)
    if record is None or record["transforms"] != names or sample.keys[image].inverts:
        raise Unmatched(f"only Python knows the transforms that made {image}")
    made = sample.keys[key]
    made.like, made.is_inverted, made.inverts, made.is_float32 = image, True, (), True
    sample.keys[image + WAY_BACK_SUFFIX].is_used = True
    return image + WAY_BACK_SUFFIX


def _invert(t: Settings, sample: Sample) -> list[Step]:
    """The image's record says what to undo, so `transform` must be the whole of what made it."""
    forward = t.detached("transform")
    if not hasattr(forward, "transforms"):
        raise Unmatched("a transform that is not a Compose")
    t.detached("_totensor")
    t.require(post_func=None)
    for name, device in zip(t.keys, t.paired("device"), strict=True):
        sample.keys[name].move_to(device)
    t.ignore("to_tensor meta_keys orig_meta_keys meta_key_postfix")
    images = (
        [key_name("orig_keys", key) for key in t.each("orig_keys")] if t.is_dictionary else t.keys
    )
    modes = [
        "nearest" if is_asked or _is_sampled_by_nearest(forward, image) else "linear"
        for image, is_asked in zip(images, t.each("nearest_interp"), strict=True)
    ]
    if sample.records is not None:
        images = [
            _recorded_way(forward, *keys, sample) for keys in zip(t.keys, images, strict=True)
        ]
    mode = modes if t.is_dictionary else modes[0]
    return [t.step("invert", {"orig_key": collapsed(images), "mode": mode, "blend_labels": True})]


def _is_from_monai(value: Any, name: str) -> bool:
    return getattr(value, "__name__", "") == name and value.__module__.startswith("monai.data.")


def _file_name(t: Settings) -> Params:
    t.ignore("output_dir output_postfix output_ext separate_folder data_root_dir")
    t.ignore("output_name_formatter output_format")
    layout = t["folder_layout"]
    if not _is_from_monai(type(layout), "FolderLayout"):
        raise unmatched("folder_layout", layout)
    if not _is_from_monai(t["fname_formatter"], "default_name_formatter"):
        raise unmatched("output_name_formatter", t["fname_formatter"])
    return {
        "output_dir": os.path.abspath(layout.output_dir),
        "output_postfix": layout.postfix,
        "output_ext": layout.ext,
        "separate_folder": bool(layout.parent),
        "data_root_dir": os.path.abspath(layout.data_root_dir) if layout.data_root_dir else None,
    }


def _writer_options(t: Settings) -> Params:
    """What SaveImage hands to its writer, which `set_options` may have added to."""
    names = "output_dtype scale squeeze_end_dims channel_dim resample mode padding_mode dtype"
    t.ignore(names + " print_log writer writer_obj")
    options: Params = t["init_kwargs"] | t["data_kwargs"] | t["meta_kwargs"] | t["write_kwargs"]
    for name in options.keys() - {*names.split(), "verbose"}:
        raise unmatched(name, options[name])
    for name, allowed in ("squeeze_end_dims", True), ("channel_dim", 0):
        if options[name] != allowed:
            raise unmatched(name, options[name])
    return options


def _resampling(options: Params) -> Params:
    choices = {"mode": ("nearest", "bilinear"), "padding_mode": ("zeros", "border", "reflection")}
    for name, allowed in choices.items():
        if options[name] not in allowed:
            raise unmatched(name, options[name])
    return {"resample": True} | {name: str(options[name]) for name in choices}


def _require_file(name: str, sample: Sample) -> None:
    """A MetaTensor's file name stays in Python, unless a record brings it along."""
    key = sample.keys[name]
    if sample.records is None or key.reader:
        return
    if not (key.is_inverted and sample.records[key.like or name].get("has_file")):
        raise Unmatched(f"only Python knows the file that {name} came from")


def _save_image(t: Settings, sample: Sample) -> list[Step]:
    for name in t.keys:
        _require_file(name, sample)
    t.ignore("meta_keys meta_key_postfix")
    t.require(savepath_in_metadict=False)
    params, options, writer = _file_name(t), _writer_options(t), t["writers"][0]
    params["output_dtype"] = dtype_name(options["output_dtype"]) or "input"
    suffix = str(params["output_ext"]).removeprefix(".")
    if suffix in ("nii", "nii.gz") and _is_from_monai(writer, "NibabelWriter"):
        params |= _resampling(options) if options["resample"] else {}
    elif suffix == "png" and _is_from_monai(writer, "PILWriter"):
        if options["resample"]:
            raise Unmatched("resample=True for a picture")
        if options["scale"] not in (None, 0, 255, 65535):
            raise unmatched("scale", options["scale"])
        params |= {"scale": options["scale"] or None, "transpose_pictures": True}
    else:
        raise Unmatched(f"{writer.__name__} with output_ext={params['output_ext']!r}")
    return [t.step("save_image", params)]


CONVERTERS = {
    "Activations": _activations,
    "AsDiscrete": _as_discrete,
    "FillHoles": _fill_holes,
    "Invert": _invert,
    "KeepLargestConnectedComponent": _keep_largest_connected_component,
    "LabelToMask": _label_to_mask,
    "MeanEnsemble": _mean_ensemble,
    "RemoveSmallObjects": _remove_small_objects,
    "SaveImage": _save_image,
    "VoteEnsemble": _vote_ensemble,
}
