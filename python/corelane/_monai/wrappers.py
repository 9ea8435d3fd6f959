"""MONAI's wrappers around one of torchvision's transforms."""

from .._conversion import Step, Unmatched
from .._torchvision_steps import Picture, steps_of
from .sample import Sample
from .settings import Settings

# They keep the grid. MONAI leaves the affine as it was under any other, where ours follows.
_ON_VALUES = frozenset(
    {"ColorJitter", "GaussianBlur", "Grayscale", "Normalize", "RandomAdjustSharpness"}
    | {"RandomAutocontrast", "RandomEqualize", "RandomErasing", "RandomGrayscale", "RandomInvert"}
    | {"RandomPosterize", "RandomSolarize"}
)
_MOVING = {"CenterCrop", "Pad", "RandomCrop", "RandomHorizontalFlip", "RandomVerticalFlip"}


def _wrapped(t: Settings, sample: Sample) -> list[Step]:
    """Each key has steps of its own, since MONAI draws anew for each."""
    name, transform = t["name"], t.innermost("trans")
    if name == "ConvertImageDtype":
        raise Unmatched("MONAI undoes its change of type")
    if sample.records is not None and name not in _ON_VALUES:
        raise Unmatched(f"MONAI's affine does not follow {name}")
    steps: list[Step] = []
    for one in t.for_each_key():
        key = sample.keys[one.keys[0]]
        if key.is_label and name not in _MOVING:
            raise Unmatched(f"{name} on the label {one.keys[0]}")
        if key.is_float32:
            steps.append(one.step("cast", {"dtype": "float32"}))
        for step in steps_of(transform, Picture("tensor", one.keys[0])):
            ((operation, params),) = step.items()
            if "keys" not in params and t["allow_missing_keys"]:
                raise Unmatched(f"allow_missing_keys with {name}")
            steps.append(
                {operation: params | one.step(operation, {})[operation]}
                if "keys" in params
                else step
            )
        key.is_used = True
    return steps


CONVERTERS = {"RandTorchVision": _wrapped, "TorchVision": _wrapped}
