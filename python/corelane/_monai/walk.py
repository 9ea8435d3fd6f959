"""Goes through a Compose, and makes steps of each transform or else a Python step."""

import copy
import dataclasses
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._conversion import Params, Step, Unmatched, refuse
from .._steps import PythonStep, name_of
from .composes import Flat, inverted_keys, takes_dicts, transforms_in
from .converters import steps_of
from .forms import Form, Removal
from .items import leave_missing_keys_to_python
from .lazy import LazyMode, Merging, Separate
from .loading import load_section
from .python_step import ITEM_KEY, Adapter
from .sample import Sample
from .selecting import split_selection
from .settings import is_monais, within

# These call the user's code or act on the world, so a cache may not take their place unasked.
_NEVER_CACHED = ("Lambda", "Torch", "CuCIM", "Save", "DataStats", "SimulateDelay", "WriteFile")
_NO_WORK = {"cast", "delete_items", "select_items"}


class Options(NamedTuple):
    labels: list[str] | None = None  # that the user named; None to find them
    is_strict: bool = False
    # For corelane.monai, which delivers MONAI's own types, axes and records.
    is_exact: bool = False
    cached_count: int | None = None  # of the first transforms, which a dataset caches
    unreadable: str | None = None  # a file that only MONAI's readers take
    may_draw: bool = True  # or else MONAI's own random transforms run
    records: Mapping[str, Params] = types.MappingProxyType({})  # by key; see `only_record`


class Span(NamedTuple):
    """Transforms that run in Python, by their places in the flattened Compose."""

    begin: int
    end: int
    reason: str


@dataclasses.dataclass
class Conversion:
    steps: list[Step | PythonStep]
    spans: list[Span]
    labels: list[str]
    load: dict[str, Any]
    is_lazy: bool
    is_dictionary: bool
    taken: frozenset[str]  # the keys that kernels get before any Python step
    read: frozenset[str]  # those of them that are files
    forms: dict[str, Form]  # at the end
    devices: dict[str, str]
    removals: tuple[Removal, ...]  # since the last Python step
    stated_channels: dict[str, bool]  # see `with_channels_first`

    @property
    def has_work(self) -> bool:
        """For kernels, beyond a change of type or of keys."""
        kernels = (step for step in self.steps if not isinstance(step, PythonStep))
        return bool(self.read) or any(step.keys() - _NO_WORK for step in kernels)


def flattened(transform: Any, mode: LazyMode | None = None) -> Flat:
    """A Compose stays closed if it hands a Python step anything but single samples."""
    flat = list(transforms_in(transform, mode or LazyMode(), opens_all=True))
    careful = list(transforms_in(transform, mode or LazyMode(), opens_all=False))
    is_same = [id(each) for each, _ in flat] == [id(each) for each, _ in careful]
    return flat if is_same or not convert(flat, Options()).spans else careful


def convert(flat: Flat, options: Options) -> Conversion:
    conversions = [_convert(flat, options, Separate)]
    if any(mode.defers(transform) for transform, mode in flat):
        conversions.insert(0, _convert(flat, options, Merging))
    best = min(conversions, key=lambda each: sum(end - begin for begin, end, _ in each.spans))
    if options.is_strict and best.spans:
        refuse((begin, flat[begin][0], reason) for begin, _, reason in best.spans)
    return best


def _convert(flat: Flat, options: Options, laziness: type[Separate]) -> Conversion:
    """A refusal can take earlier transforms to Python with it, and the walk then starts again."""
    forced: dict[int, Span] = {}
    while True:
        walk = _Walk(flat, options, laziness)
        if (span := walk.go(forced)) is None:
            return walk.conversion()
        forced[span.begin] = span


def _joins(flat: Flat, place: int) -> bool:
    """Whether MONAI samples once for this transform and the one before it."""
    if not 0 < place < len(flat):
        return False
    (earlier, outer), (transform, mode) = flat[place - 1], flat[place]
    is_run = outer.defers(earlier) and mode.defers(transform) and mode.lies_inside(outer)
    return is_run and not getattr(transform, "requires_current_data", False)


class _Walk:
    def __init__(self, flat: Flat, options: Options, laziness: type[Separate]) -> None:
        self._flat, self._options, self._laziness = flat, options, laziness
        self._sample = Sample(
            [transform for transform, _ in flat], options.labels, options.is_exact
        )
        self._sample.records = options.records if options.is_exact else None
        self._run = laziness()
        self._steps: list[Step | PythonStep] = []
        self._spans: list[Span] = []
        self._taken: frozenset[str] | None = None
        self._placed: set[str] = set()  # whose affine a step before the last Python step read
        # The user's own transforms take dicts too, unless only MONAI's array ones are beside them.
        transforms = [transform for transform, _ in flat]
        has_keys = any(map(takes_dicts, within(transforms)))
        self._is_dictionary = has_keys or not any(map(is_monais, transforms))

    def go(self, forced: dict[int, Span]) -> Span | None:
        """Gives a span to force, if it finds one that begins before its place."""
        place = 0
        while place < len(self._flat):
            span = forced.get(place) or self._try_kernels(place, self._flat[place][0])
            if span is not None and not self._options.is_strict:
                if (earlier := self._owing_keys(place)) or span.begin < place:
                    return earlier or span
                if place in forced or not self._try_selection(span):
                    self._add_python(span, self._flat[span.begin : span.end])
            self._spans += [span] if span else []
            place = span.end if span else place + 1
        return None

    def _try_selection(self, span: Span) -> bool:
        """Of a CropForegroundd, only the select_fn need run in Python."""
        transform, mode = self._flat[span.begin]
        is_alone = self._laziness is Separate and not mode.defers(transform)
        if not is_alone or not (parts := split_selection(transform)):
            return False
        selection, (crop, deletion) = parts
        try:
            steps_of(crop, Sample([crop], self._options.labels, self._options.is_exact))
        except Unmatched:
            return False
        self._add_python(span, [(selection, mode)])
        for each in crop, deletion:
            self._try_kernels(span.begin, each)
        return True

    def _try_kernels(self, place: int, transform: Any) -> Span | None:
        mode, sample = self._flat[place][1], self._sample
        sample.position = place + 1
        before = copy.deepcopy(sample.keys), sample.removals
        try:
            self._check_fit(transform)
            steps = steps_of(transform, sample)
            self._run.add(transform, mode, steps, sample)
            for step in steps:
                sample.record(step, transform)
        except Unmatched as reason:
            (sample.keys, sample.removals), self._run = before, self._laziness()
            return self._span_around(place, str(reason))
        self._steps += steps
        used = [name for name, key in sample.keys.items() if key.is_used or key.inverts]
        for name in inverted_keys(transform, used):
            sample.keys[name].inverts += (type(transform).__name__,)
        return None

    def _check_fit(self, transform: Any) -> None:
        name, options = type(transform).__name__, self._options
        if not is_monais(transform):
            return
        if not options.may_draw and _is_random(transform):
            raise Unmatched("it must draw what it does in MONAI")
        if name.startswith("LoadImage") and options.unreadable:
            raise Unmatched(f"corelane does not read {options.unreadable}")
        has_python = self._sample.has_been_in_python or options.is_exact
        if name == "LoadImage" and has_python and not transform.image_only:
            raise Unmatched("image_only=False")
        is_for_arrays = not any(map(takes_dicts, within([transform])))
        if self._is_dictionary and is_for_arrays and has_python:
            raise Unmatched("it takes an array, and other transforms take dicts")

    def _span_around(self, place: int, reason: str) -> Span:
        begin, end = place, place + 1
        while not self._options.is_strict and _joins(self._flat, begin):
            begin -= 1
        while not self._options.is_strict and _joins(self._flat, end):
            end += 1
        if end - begin > 1:
            reason = (
                f"{name_of(self._flat[place][0])}: {reason}; lazy=True joins it with the others"
            )
        return Span(begin, end, reason)

    def _owing_keys(self, place: int) -> Span | None:
        """Kernels do not make the keys of these transforms, which a Python step may want."""
        if any(key.indices for key in self._sample.keys.values()):
            maker, reason = "ToIndicesd", "comes before the crop that reads its keys"
        elif any(key.owes_meta_keys for key in self._sample.keys.values()):
            maker, reason = "FromMetaTensord", "may read its keys"
        else:
            return None
        in_python = {each for begin, end, _ in self._spans for each in range(begin, end)}
        names = {at: type(self._flat[at][0]).__name__ for at in set(range(place)) - in_python}
        begin = max(at for at, name in names.items() if name.endswith(maker))
        return Span(begin, begin + 1, f"a Python step {reason}")

    # ---- Python steps ----

    def _restarted_keys(self, transforms: list[Any]) -> set[str]:
        """A way back ends where a transform inverts itself. One that has no steps yet may begin
        again after a change that is known to move nothing, such as a new channel axis."""
        if not self._options.is_exact:
            return set()
        sample = self._sample
        names = {name: sample.keys[name] for name in sample.all_keys | set(sample.keys)}
        restarted = {name for each in transforms for name in inverted_keys(each, names)}
        for name, key in names.items():
            is_as_stored = key.is_as_stored or (key.reader and key.reader.first_axis is None)
            if not key.inverts and (is_as_stored or all(map(is_monais, transforms))):
                restarted.add(name)
        return restarted

    def _end_kernels(self) -> None:
        """Tells the last Python step what the kernels after it need."""
        placed = self._sample.take_placed()
        used = frozenset(name for name, key in self._sample.keys.items() if key.is_used)
        if self._taken is None:
            self._taken = used
        else:
            at, step = [(i, s) for i, s in enumerate(self._steps) if isinstance(s, PythonStep)][-1]
            adapter: Any = step.function
            keys = self._sample.keys
            changes = {
                "typed": frozenset(name for name in used if keys[name].container),
                "placed": frozenset(placed),
                "is_before_kernels": at < len(self._steps) - 1,
            }
            adapter = dataclasses.replace(adapter, **changes)
            self._steps[at] = dataclasses.replace(step, function=adapter)
        self._placed |= placed | (used if self._options.is_exact else set())

    def _add_python(self, span: Span, called: Flat) -> None:
        """`called` is the span's transforms, or the part of them that must run in Python."""
        flat, sample = tuple(called), self._sample
        transforms, is_first = [transform for transform, _ in flat], not sample.has_been_in_python
        self._end_kernels()
        restarted, cached_count = self._restarted_keys(transforms), self._options.cached_count
        if cached_count is None:
            is_cached = all(_draws_nothing(each) for each, _ in self._flat[span.begin : span.end])
        else:
            is_cached = span.end <= cached_count
        adapter = Adapter(
            flat,
            tuple(map(id, transforms)),
            sample.removals,
            sample.hand_over(restarted),
            ITEM_KEY if self._is_dictionary else "image",
            frozenset(restarted),
            typed=frozenset(),
            placed=frozenset(),
            is_first=is_first,
            is_before_kernels=False,
            is_cached=is_cached,
        )
        name = "+".join(map(name_of, transforms))
        self._steps.append(PythonStep(adapter, name, span.reason, is_cached))
        self._run = self._laziness()

    def conversion(self) -> Conversion:
        sample = self._sample
        read = frozenset(name for name, key in sample.given().items() if key.reader)
        if self._options.is_exact:
            for key in sample.keys.values():
                key.owes_float32 |= key.is_float32
        self._steps += sample.last_steps()
        self._end_kernels()
        if sample.meets_python:
            leave_missing_keys_to_python(self._steps)
        for name in self._placed:
            sample.keys[name].first.needs_affine = True
        removals, labels = sample.removals, sample.labels
        if self._options.is_exact:
            forms = sample.hand_over(set(sample.keys))
            # With no channel axis yet, a label's shape says nothing of its image's grid.
            labels = [name for name in labels if not sample.keys[name].is_as_stored]
        else:
            forms = {name: key.form(False) for name, key in sample.keys.items() if key.is_used}
        return Conversion(
            self._steps,
            self._spans,
            labels,
            load_section(sample),
            self._laziness is Merging,
            self._is_dictionary,
            self._taken or frozenset(),
            read,
            forms,
            {name: key.device for name, key in sample.keys.items() if key.device},
            removals,
            {name: s for name, key in sample.given().items() if (s := key.is_strict) is not None},
        )


def _is_random(transform: Any) -> bool:
    return any(kind.__name__ == "RandomizableTrait" for kind in type(transform).__mro__)


def _draws_nothing(transform: Any) -> bool:
    if isinstance(transform, PythonStep):
        return transform.cacheable
    is_pure = not type(transform).__name__.startswith(_NEVER_CACHED)
    return is_monais(transform) and is_pure and not _is_random(transform)
