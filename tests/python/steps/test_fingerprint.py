"""A cache folder's key covers a cacheable step's code and state."""

import pytest

from corelane._fingerprint import fingerprint

SOURCE = """
import dataclasses, enum, functools, pathlib, re
import numpy as np

OFFSET = 1
TABLE = np.arange(100000)
NAMES = {"a", "b", "c"}
unused = 1

class Mode(enum.Enum):
    FAST = 1
    SLOW = 2

@functools.lru_cache
def helper(x):
    import math
    return math.floor(x) + OFFSET if x < 9 else helper(x - 1)

class Base:
    limit = 5
    @property
    def scale(self):
        return 2
    @staticmethod
    def shift():
        return 3

@dataclasses.dataclass
class Step(Base):
    size: int = 4
    mode: Mode = Mode.FAST
    pattern: object = re.compile("x+")
    def __call__(self, sample, power=1):
        return [helper(x) for x in TABLE if x in NAMES] + [np.sqrt(self.size), pathlib.Path()]

def wrap(inner, factor):
    return lambda sample: inner(sample) * factor

step = functools.partial(wrap(Step(), 7), name=np.float32(8))
"""


def digest_of(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return fingerprint(scope["step"])


@pytest.mark.parametrize(
    "change",
    [
        ("OFFSET = 1", "OFFSET = 2"),
        ("arange(100000)", "arange(100000) % 50000"),
        ('"c"', '"d"'),
        ("floor", "ceil"),
        ("x - 1", "x + 1"),
        ("limit = 5", "limit = 6"),
        ("return 2", "return 4"),
        ("return 3", "return 4"),
        ("Step()", "Step(5)"),
        ("Step()", "Step(mode=Mode.SLOW)"),
        ('"x+"', '"x*"'),
        ("power=1", "power=2"),
        ("sqrt", "cbrt"),
        ("7", "7.0"),
        ("float32", "float64"),
    ],
    ids=lambda change: change[1],
)
def test_any_change_to_what_a_step_reaches_changes_it(change):
    assert digest_of(SOURCE.replace(*change)) != digest_of(SOURCE)


def test_comments_places_and_unused_names_do_not_change_it():
    assert digest_of("\n# moved\n" + SOURCE.replace("unused = 1", "unused = 2")) == digest_of(
        SOURCE
    )


def test_a_later_run_finds_the_entries_until_the_users_module_changes(program, tmp_path):
    source = """
        import sys
        import numpy as np
        import corelane

        KEYS = frozenset({"image", "other", "third"})

        def step(sample):
            import helpers
            return {key: helpers.change(array) for key, array in sample.items() if key in KEYS}

        pipeline = corelane.Pipeline([corelane.cacheable(step)])
        items = [np.zeros((1, 2, 2))]
        with corelane.DataLoader(items, pipeline, cache=sys.argv[1], output="numpy") as loader:
            for _ in range(4):
                (batch,) = loader
            print(batch["image"].max(), loader.stats()["cache"]["misses"])
    """
    outputs = []
    for seed, amount in enumerate([1, 1, 20]):
        (tmp_path / "helpers.py").write_text(f"def change(x):\n    return x + {amount}\n")
        outputs += program(source, tmp_path / "cache", PYTHONHASHSEED=str(seed)).communicate()
    assert outputs == ["1.0 1\n", "", "1.0 0\n", "", "20.0 1\n", ""]
