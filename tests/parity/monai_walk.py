"""Walks the constructors of the transforms in monai_settings/, and compares with MONAI."""

import copy
import dataclasses
import inspect
import pathlib

import nibabel
import numpy as np
from compare import assert_close, assert_same_affine, meta, random_affine, to_numpy
from monai import transforms as mt
from monai.data import to_affine_nd
from monai_settings import DICTIONARY_ONLY, FOR_LABELS, ON_FEW_INPUTS, SETTINGS
from monai_settings.values import COMMON, Keys, Refused, Sized
from PIL import Image

from corelane import Pipeline

FORMS = sorted([*(name + "d" for name in SETTINGS), *(SETTINGS.keys() - DICTIONARY_ONLY)])
BOTH = ["image", "label"]
SHAPE = (14, 13, 12)
UNDELIVERED = ("_indices", "_transforms")


def scan(rng, axes=3, channels=1):
    shape = SHAPE[:axes]
    label = np.zeros((1, *shape), np.uint8)
    inner = (slice(None), slice(3, 10), slice(4, 11), slice(2, 9))[: axes + 1]
    label[inner] = rng.choice([0, 1, 2, 4], label[inner].shape)
    image = rng.standard_normal((channels, *shape), np.float32) * (rng.random(shape) < 0.8)
    return {"image": image, "label": label}


def as_meta(arrays, affine, **metadata):
    sample = {key: meta(values, affine) for key, values in arrays.items()}
    for tensor in sample.values():
        tensor.meta.update(metadata)
    return sample


def save(folder, name, values, affine):
    path = folder / name
    if name.endswith(".npy"):
        np.save(path, values)
    elif name.endswith(".png"):
        Image.fromarray(values).save(path)
    else:
        nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return path


def make_inputs(folder):
    """By name: the number of spatial axes, and the sample. Those in files start with "file"."""
    rng = np.random.default_rng(0)
    # In a file's float32, a tilted affine is sheared, and Spacing then samples between voxels.
    affine, upright = random_affine(rng), random_affine(rng, oblique=False)
    flat = np.array([[0, -1.3, 7], [0.9, 0, -2], [0, 0, 1]])
    volume, picture = scan(rng, channels=2), scan(rng, 2)
    stored = (volume["image"] * 50).astype(np.int16)
    colours = rng.integers(0, 256, (13, 14, 3), np.uint8)

    def files(suffix, image, label):
        names = (f"{len(list(folder.iterdir()))}_{i}{suffix}" for i in range(3))
        images = image if isinstance(image, list) else [image]
        paths = [save(folder, next(names), each, upright) for each in [*images, label]]
        return {"image": paths[:-1] if len(images) > 1 else paths[0], "label": paths[-1]}

    return {
        "3-D": (3, as_meta(volume, affine)),
        "2-D": (2, as_meta(picture, flat)),
        "LPS": (3, as_meta(scan(rng), affine, space="LPS")),
        "channel stated": (3, as_meta(scan(rng), affine, original_channel_dim=0, space="RAS")),
        "no affine": (3, scan(rng)),
        "bare number": (3, {"image": 2.5, "label": 2}),
        "file, 3-D": (3, files(".nii", stored[0], volume["label"][0])),
        "file, 4-D": (3, files(".nii", np.moveaxis(stored, 0, -1), volume["label"][0, ..., None])),
        "file list": (3, files(".nii", list(stored), volume["label"][0])),
        "file, npy": (3, files(".npy", stored[0], volume["label"][0])),
        "file list, npy": (2, files(".npy", list(stored[..., 0]), picture["label"][0])),
        "file, PNG": (2, files(".png", colours, picture["label"][0].T)),
    }


def parameters(kind):
    if kind.__init__ is object.__init__:
        return []
    return list(inspect.signature(kind.__init__).parameters)[1:]


def defaults(kind):
    return {name: repr(each.default) for name, each in inspect.signature(kind).parameters.items()}


def variants(name, kind):
    """Each parameter's name, the arguments that try one of its values, and whether they convert."""
    start, own = SETTINGS[name]
    start = {"keys": BOTH} | start
    yield "nothing", start, True
    for parameter in parameters(kind):
        assert parameter in own | COMMON, f"the test does not know {kind.__name__}'s {parameter}"
        for value in (COMMON | own)[parameter]:
            converts = not isinstance(value, Refused)
            value = value if converts else value.value
            changes = value if isinstance(value, dict) else {parameter: value}
            if parameter == "allow_missing_keys" or "absent" in np.ravel(changes.get("keys", [])):
                keys = [*np.ravel(start["keys"]).tolist(), "absent"]
                changes = {"keys": keys, "allow_missing_keys": True}
            yield parameter, start | changes, converts


def build(kind, arguments, axes):
    keys = np.ravel(arguments["keys"]).tolist() if "keys" in parameters(kind) else None
    only_for_dictionaries = {"keys", "source_key"} - set(parameters(kind))

    def resolved(value):
        if isinstance(value, Sized):
            return tuple(value[:axes])
        if isinstance(value, Keys):
            return tuple(value[key == "label"] for key in keys) if keys else value[0]
        return value

    return kind(**{k: resolved(v) for k, v in arguments.items() if k not in only_for_dictionaries})


def surround(name, transform, is_in_files, axes):
    """The transform with what must come before and after it."""
    is_dictionary = hasattr(transform, "keys")
    first = {"ensure_channel_first": name != "EnsureChannelFirst"}
    if is_dictionary:
        load = mt.LoadImaged([*BOTH, "absent"], allow_missing_keys=True, **first)
    else:
        load = mt.LoadImage(**first)
    steps = [load, transform] if is_in_files and name != "LoadImage" else [transform]
    # A flip shows which axes they gave.
    if name in ("EnsureChannelFirst", "LoadImage") and is_dictionary:
        steps += [mt.Flipd(key, 0) for key in BOTH if name != "LoadImage" or key in transform.keys]
    elif name == "LoadImage" and transform.image_only:
        steps += [mt.Flip(0)]
    if name == "FgBgToIndices":
        fg, bg = "label" + transform.fg_postfix, "label" + transform.bg_postfix
        size = (13, 12, -1)[:axes]
        steps += [mt.RandCropByPosNegLabeld(BOTH, "label", size, 1, 1, 1, None, 0, fg, bg)]
    if name == "ClassesToIndices":
        lists = "label" + transform.indices_postfix
        steps += [mt.RandCropByLabelClassesd(BOTH, "label", (13, 12, -1)[:axes], indices_key=lists)]
    return steps


def as_samples(result):
    """A list of dicts of arrays. Metadata and lists of indices are not delivered."""
    results = result if isinstance(result, list | tuple) else [result]
    dicts = (each if isinstance(each, dict) else {"image": each} for each in results)
    return [
        {k: v for k, v in each.items() if not isinstance(v, dict) and not k.endswith(UNDELIVERED)}
        for each in dicts
    ]


def assert_same_sample(ours, theirs, has_nominal_affine):
    for key in ours:
        if isinstance(tensor := theirs[key], list | pathlib.Path):  # MONAI was not asked to load it
            continue
        assert_close(ours[key], tensor, check_dtype=False)
        affine = getattr(tensor, "affine", None)
        if has_nominal_affine and affine is not None and ours[key].affine is not None:
            axes = min(tensor.ndim, len(affine)) - 1
            assert_same_affine(to_affine_nd(axes, ours[key].affine), to_affine_nd(axes, affine))


def monai_results(compose, sample):
    """What it gives for one seed after another, patch by patch."""
    randoms = [type(t).__name__ for t in compose.transforms if isinstance(t, mt.Randomizable)]
    for seed in range(1 if not randoms else 300 if "Crop" in randoms[-1] else 12):
        result = compose.set_random_state(seed)(copy.deepcopy(sample))
        last = compose.transforms[-1]
        has_metadata = isinstance(last, mt.Affine | mt.LoadImage) and not last.image_only
        yield as_samples(result[0] if has_metadata else result)


def assert_monai_can_give(patch, compose, sample, has_nominal_affine, place=0):
    for results in monai_results(compose, sample):
        try:
            return assert_same_sample(patch, results[place], has_nominal_affine)
        except AssertionError as error:
            difference = error
    raise difference


def compare(pool, trial):
    """Gives our first sample and MONAI's, or None if MONAI cannot run the trial at all."""
    try:
        theirs = next(monai_results(trial.compose, trial.sample))
    except RuntimeError:
        return None
    pipeline = Pipeline.from_monai(trial.compose)  # the first release runs this too
    assert not getattr(pipeline, "python_steps", ()), pipeline.python_steps
    ours = as_samples(pool.submit(pipeline, trial.sample).result())
    assert len(ours) == len(theirs)
    for place, patch in enumerate(ours):
        assert_monai_can_give(patch, trial.compose, trial.sample, trial.has_nominal_affine, place)
    return ours[0], theirs[0]


def sample_for(name, is_dictionary, axes, sample):
    if not is_dictionary:
        return sample["label" if name in FOR_LABELS else "image"]
    if name != "ResampleToMatch":
        return sample
    image = sample["image"]
    affine = to_affine_nd(axes, getattr(image, "affine", np.eye(4)))
    grid = np.diag([*(1.37, 0.83, 1.19)[:axes], 1])
    grid[:axes, axes] = -1.23
    return sample | {"grid": meta(np.zeros((1, *(9, 17, 8)[:axes])), to_numpy(affine) @ grid)}


def applies(name, parameter, input_name):
    """A transform that loads needs files. MONAI has no mask, noise or spread for one number."""
    if name in ("LoadImage", "EnsureChannelFirst"):
        return input_name.startswith("file")
    if name.endswith("DElastic") and not input_name.endswith(f"{name[4]}-D"):
        return False
    if name in ON_FEW_INPUTS:
        return input_name in ("3-D", "2-D", "file, 3-D")
    if parameter == "by_measure":  # MONAI takes the offset in a 3×3 affine for a voxel's depth
        return input_name != "2-D"
    has_no_result = name in ("MaskIntensity", "RandGaussianNoise") or parameter == "retain_stats"
    has_no_result |= name == "Activations" and parameter in ("softmax", "kwargs")
    return not (input_name == "bare number" and has_no_result)


@dataclasses.dataclass
class Trial:
    setting: str
    input_name: str
    compose: mt.Compose
    sample: object
    converts: bool
    names_dtype: bool
    has_nominal_affine: bool  # and not the one that the docs state for align_corners


def trials(form, inputs):
    """Each value of each parameter of one class, on each input."""
    kind, name = getattr(mt, form), form if form in SETTINGS else form[:-1]
    for parameter, arguments, converts in variants(name, kind):
        for input_name, (axes, sample) in inputs.items():
            if applies(name, parameter, input_name):
                transform = build(kind, arguments, axes)
                chain = surround(name, transform, input_name.startswith("file"), axes)
                yield Trial(
                    f"{parameter} in {form}({arguments})",
                    input_name,
                    mt.Compose(chain, map_items=False),  # a list of files is one input
                    sample_for(name, form != name, axes, sample),
                    converts,
                    names_dtype=parameter == "dtype" and arguments["dtype"] is not None,
                    has_nominal_affine=form != name or parameter != "align_corners",
                )
