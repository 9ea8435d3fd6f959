"""Converts a Compose. It imports no MONAI: whoever has the transforms already has.

Each transform that converts has one function in `CONVERTERS`, which reads the settings that it
understands and gives steps. A setting that it did not read refuses the transform.

A step draws by its position in the pipeline. So a transform must keep giving the number of steps
that it gave in a release, or the same seed would give other samples.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from . import _monai_crops, _monai_intensity, _monai_loading, _monai_post, _monai_spatial
from ._errors import InvalidError
from ._monai_lazy import LazyMode, Merging, Separate
from ._monai_sample import Sample
from ._monai_settings import Settings, Step, Unmatched, is_monais

# By the name of the array transform. Its dictionary form has the same function.
CONVERTERS: dict[str, Callable[[Settings, Sample], list[Step]]] = {
    **_monai_crops.CONVERTERS,
    **_monai_intensity.CONVERTERS,
    **_monai_loading.CONVERTERS,
    **_monai_post.CONVERTERS,
    **_monai_spatial.CONVERTERS,
}


@dataclasses.dataclass
class Refusal:
    """A transform that gave no steps, with its place from 1 in the flattened Compose."""

    number: int
    transform: Any
    reason: str

    def __str__(self) -> str:
        name = getattr(self.transform, "__name__", type(self.transform).__name__)
        return f"transform {self.number}, {name}: {self.reason}"


@dataclasses.dataclass
class Conversion:
    """Steps and refusals in the Compose's order, and the pipeline's other sections."""

    parts: list[Step | Refusal]
    labels: list[str]
    load: dict[str, Any]
    is_lazy: bool

    @property
    def refusals(self) -> list[Refusal]:
        return [part for part in self.parts if isinstance(part, Refusal)]

    def steps(self) -> list[Step]:
        """Raises, naming every refusal, if there are any."""
        refusals = "".join(f"\n  {refusal}" for refusal in self.refusals)
        if refusals:
            raise InvalidError(
                f"corelane has no match for:{refusals}\n"
                "To keep your own transforms in PyTorch's DataLoader, see corelane.worker_init."
            )
        return [part for part in self.parts if not isinstance(part, Refusal)]


def _flattened(transform: Any, mode: LazyMode) -> Iterator[tuple[Any, LazyMode]]:
    """Each transform, with what the Composes around it say of laziness."""
    inner = transform
    if is_monais(transform) and type(transform).__name__ == "Compose":
        try:
            inner, mode = _opened(Settings(transform), mode)
        except Unmatched:
            inner = transform  # `_steps_of` gives the reason
    if isinstance(inner, list | tuple):
        for each in inner:
            yield from _flattened(each, mode)
    else:
        yield transform, mode


def _opened(compose: Settings, outer: LazyMode) -> tuple[list[Any], LazyMode]:
    """A Compose's transforms. An outer Compose's word on laziness holds inside it too."""
    compose.ignore("map_items unpack_items log_stats")
    is_lazy = compose.lazy if outer.is_lazy is None else outer.is_lazy
    mode = LazyMode(is_lazy, compose["overrides"], outer)
    transforms = list(compose["transforms"])
    compose.require_all_read()
    return transforms, mode


def _steps_of(transform: Any, sample: Sample) -> list[Step]:
    if not is_monais(transform):
        raise Unmatched("it is not one of MONAI's own")
    settings = Settings(transform)
    if settings.name == "Compose":
        _opened(settings, LazyMode())
    if settings.name not in CONVERTERS:
        raise Unmatched("there is no such step")
    steps = CONVERTERS[settings.name](settings, sample)
    settings.require_all_read()
    return steps


def convert(compose: Any, labels: list[str] | None) -> Conversion:
    """`labels` are those that the user named, or None to find them."""
    flat = list(_flattened(compose, LazyMode()))
    conversions = [_convert(flat, labels, Separate)]
    if any(mode.defers(transform) for transform, mode in flat):
        conversions.insert(0, _convert(flat, labels, Merging))
    return min(conversions, key=lambda conversion: len(conversion.refusals))


def _convert(
    flat: list[tuple[Any, LazyMode]], labels: list[str] | None, laziness: type[Separate]
) -> Conversion:
    sample, run = Sample([transform for transform, _ in flat], labels), laziness()
    parts: list[Step | Refusal] = []
    for number, (transform, mode) in enumerate(flat, start=1):
        sample.position = number
        before = copy.deepcopy(sample.keys)
        try:
            steps = _steps_of(transform, sample)
            run.add(transform, mode, steps, sample)
            for step in steps:
                sample.record(step)
            parts += steps
        except Unmatched as reason:
            sample.keys, run = before, laziness()
            parts.append(Refusal(number, transform, str(reason)))
    parts += sample.last_steps()
    return Conversion(
        parts, sample.labels, _monai_loading.load_section(sample), laziness is Merging
    )
