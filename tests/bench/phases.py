"""One job on every core.

Each row is one job that cannot be cut into independent parts, on the default pool of
single-threaded workers. The peer is our own single worker with a thread on each of the same cores.
The chain is an affine warp, a Gaussian blur and a normalisation.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import corelane

from .measure import Bench, agree

CORES = ("all",)


def compare(bench: Bench, name: str, work: Any, *inputs: np.ndarray, tolerance: float) -> None:
    def contender(pool: corelane.Pool) -> Callable[[], Any]:
        shared = [pool.array(values) for values in inputs]
        return lambda: pool.submit(work, *shared).result()

    with corelane.Pool() as narrow, corelane.Pool(1, bench.cores) as wide:
        peers = {"one wide worker": contender(wide)}
        bench.compare(name, contender(narrow), peers, agree(tolerance), at_least=0.8)


def solve(bench: Bench) -> None:
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((3000, 3000)), rng.standard_normal(3000)
    compare(bench, "one solve of 3000×3000, float64", "solve", a, b, tolerance=1e-9)


def chain(bench: Bench) -> None:
    volume = np.random.default_rng(0).random((1, 256, 256, 256), np.float32)
    warp = {"affine": {"rotate_params": [0.1, 0.2, 0.3], "scale_params": [1.1, 1.1, 1.1]}}
    pipeline = corelane.Pipeline([warp, {"gaussian_smooth": 1.5}, "normalize_intensity"])
    compare(bench, "one chain of affine, blur and normalise, 256³", pipeline, volume, tolerance=0)


ROWS = {"solve": solve, "chain": chain}
