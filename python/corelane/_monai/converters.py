"""The steps for one transform.

Each transform that converts has one function in `CONVERTERS`, which reads the settings that it
understands and gives steps. A setting that it did not read refuses the transform, which then
becomes a Python step.

A step draws by its position in the pipeline. So a transform must keep giving the number of steps
that it gave in a release, or the same seed would give other samples.
"""

from collections.abc import Callable
from typing import Any

from .._conversion import Step, Unmatched
from . import compound, crops, intensity, items, loading, post, spatial, wrappers
from .composes import is_compose, opened, transforms_in
from .lazy import LazyMode
from .sample import Sample
from .settings import Settings, is_monais

# By the name of the array transform. Its dictionary form has the same function.
CONVERTERS: dict[str, Callable[[Settings, Sample], list[Step]]] = {
    **crops.CONVERTERS,
    **intensity.CONVERTERS,
    **items.CONVERTERS,
    **loading.CONVERTERS,
    **post.CONVERTERS,
    **spatial.CONVERTERS,
    **wrappers.CONVERTERS,
}


def steps_of(transform: Any, sample: Sample) -> list[Step]:
    if is_compose(transform):
        opened(Settings(transform), LazyMode())
        raise Unmatched("its map_items or unpack_items changes what its Python steps get")
    if not is_monais(transform):
        raise Unmatched("it is not one of MONAI's own")
    settings = Settings(transform)
    if settings.name not in CONVERTERS:
        raise Unmatched("there is no such step")
    steps = CONVERTERS[settings.name](settings, sample)
    settings.require_all_read()
    return steps


def _steps_of_member(transform: Any, sample: Sample) -> list[Step]:
    steps = []
    for each, _ in transforms_in(transform, LazyMode(), opens_all=True):
        for step in steps_of(each, sample):
            sample.record(step, each)
            steps.append(step)
    return steps


CONVERTERS.update(compound.converters(_steps_of_member))
