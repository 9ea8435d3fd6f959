"""Single operations, each with its inputs, its peers and the least work that it takes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn.functional import interpolate

import corelane

from . import native
from .cells import counted
from .limits import Work
from .measure import Contender, Timed, agree

TORCH_MODES = {"nearest": "nearest", "linear": "trilinear", "area": "area"}
PREALLOCATED = "PyTorch, preallocated"
OPENBLAS = "plain OpenBLAS"


@dataclasses.dataclass
class Workload:
    name: str
    operation: str
    inputs: list[np.ndarray]
    peers: dict[str, Contender]
    check: Callable[[Any, Any], None]
    work: Work
    params: dict[str, Any] = dataclasses.field(default_factory=dict)

    def on(self, pool: corelane.Pool, *, in_worker: bool = False, shared: bool = True) -> Contender:
        """Our contender: from submit to result, or only the time inside the worker."""
        inputs = [_shared(pool, values) for values in self.inputs] if shared else self.inputs

        def run() -> Any:
            future = pool.submit(self.operation, *inputs, **self.params)
            output = future.result()
            return Timed(future.stats().run_seconds, output) if in_worker else output

        return run


def _shared(pool: corelane.Pool, values: np.ndarray) -> np.ndarray:
    """A copy in the pool's memory. Column-major matrices stay so."""
    return pool.array(values) if values.flags.c_contiguous else pool.array(values.mT).mT


def normal(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def zoom_up(mode: str) -> Workload:
    volume = normal(0, 1, 200, 200, 200)
    batch = torch.from_numpy(volume)[None]
    return Workload(
        f"zoom 200³ × 1.5, {mode}",
        "zoom",
        [volume],
        {"PyTorch": lambda: interpolate(batch, scale_factor=1.5, mode=TORCH_MODES[mode])[0]},
        agree(0 if mode == "nearest" else 1e-4),
        Work(volume.nbytes, 4 * 300**3),
        {"zoom": 1.5, "mode": mode, "keep_size": False},
    )


def zoom_preallocated(workload: Workload) -> Contender:
    """The operators beneath `interpolate`, which take an output."""
    batch, size = torch.from_numpy(workload.inputs[0])[None], [300] * 3
    out, aten = torch.zeros(1, 1, *size), torch.ops.aten
    return {
        "nearest": lambda: aten.upsample_nearest3d.out(batch, size, out=out)[0],
        "linear": lambda: aten.upsample_trilinear3d.out(batch, size, False, out=out)[0],
        "area": lambda: aten.adaptive_avg_pool3d.out(batch, size, out=out)[0],
    }[workload.params["mode"]]


def zoom_down() -> Workload:
    scan = np.random.default_rng(0).integers(-1024, 3072, (1, 512, 512, 300), np.int16)
    batch = torch.from_numpy(scan)[None]
    return Workload(
        "zoom 512×512×300 int16 × 0.5, linear",
        "zoom",
        [scan],
        {"PyTorch": lambda: interpolate(batch.float(), scale_factor=0.5, mode="trilinear")[0]},
        agree(1e-4),
        Work(scan.nbytes, scan.size // 8 * 4),
        {"zoom": 0.5, "mode": "linear", "keep_size": False},
    )


def _count(batch: int) -> str:
    return "one" if batch == 1 else f"{batch:,} of"


def product(name: str, a: np.ndarray, b: np.ndarray) -> Workload:
    out = np.empty((*a.shape[:-1], b.shape[-1]), a.dtype)
    torch_a, torch_b, torch_out = map(torch.from_numpy, (a, b, out))
    return Workload(
        name,
        "bmm",
        [a, b],
        {
            "PyTorch": lambda: torch.bmm(torch_a, torch_b, out=torch_out),
            "NumPy": lambda: np.matmul(a, b, out=out),
        },
        agree(1e-5),
        Work(a.nbytes + b.nbytes, out.nbytes, 2 * out.size * a.shape[-1]),
    )


def bmm(batch: int, n: int) -> Workload:
    return product(f"bmm {_count(batch)} {n}×{n}", normal(1, batch, n, n), normal(2, batch, n, n))


def bmm_by_columns(batch: int, n: int) -> Workload:
    a, b = normal(1, batch, n, n).mT, normal(2, batch, n, n).mT
    return product(f"bmm {_count(batch)} {n}×{n}, column-major", a, b)


def dots(batch: int, n: int) -> Workload:
    a, b = normal(1, batch, 1, n), normal(2, batch, n, 1)
    return product(f"bmm {batch:,} dot products of {n}", a, b)


def plain_bmm(workload: Workload, threads: int) -> Contender:
    a, b = workload.inputs
    out = np.ones_like(a)
    return lambda: Timed(native.call("plain_bmm", a, b, out, *a.shape[:2], threads), out)


def solve(batch: int, n: int, columns: int) -> Workload:
    a, b = normal(3, batch, n, n), normal(4, batch, n, columns)
    torch_a, torch_b = torch.from_numpy(a), torch.from_numpy(b)
    torch_out = torch.empty(batch, columns, n).mT  # LAPACK's layout

    def check(*solutions: Any) -> None:
        """Random matrices can be ill-conditioned, so it is the backward errors that are small."""
        for x in map(np.asarray, solutions):
            residual = np.abs(a.astype(np.float64) @ x - b).max(axis=(1, 2))
            scale = np.abs(a).sum(axis=2).max(axis=1) * np.abs(x).max(axis=(1, 2))
            assert (residual / scale).max() < 2e-5, f"backward error {(residual / scale).max()}"

    return Workload(
        f"solve {_count(batch)} {n}×{n}, {counted(columns, 'column')}",
        "solve",
        [a, b],
        {
            "PyTorch": lambda: torch.linalg.solve(torch_a, torch_b, out=torch_out),
            "NumPy": lambda: np.linalg.solve(a, b),
        },
        check,
        Work(a.nbytes + b.nbytes, b.nbytes, batch * (2 / 3 * n**3 + 2 * n * n * columns)),
    )


def plain_solve(workload: Workload, threads: int) -> Contender:
    """The copies into LAPACK's layout, which it overwrites, are not timed."""
    a, b = (np.asfortranarray(values[0]) for values in workload.inputs)
    lu, x, pivots = a.copy("F"), b.copy("F"), np.empty(len(a), np.int32)

    def run() -> Timed:
        lu[...], x[...] = a, b
        return Timed(native.call("plain_solve", lu, x, pivots, *b.shape, threads), x[None])

    return run


def sigmoid(columns: int) -> Workload:
    x = normal(5, 128, columns)
    out = np.empty_like(x)
    torch_x, torch_out = torch.from_numpy(x), torch.from_numpy(out)

    def with_numpy() -> np.ndarray:
        np.exp(np.negative(x, out=out), out=out)
        return np.reciprocal(np.add(out, 1, out=out), out=out)

    return Workload(
        f"sigmoid (128, {columns})",
        "sigmoid",
        [x],
        {"PyTorch": lambda: torch.sigmoid(torch_x, out=torch_out), "NumPy": with_numpy},
        agree(1e-6),
        Work(x.nbytes, x.nbytes),
    )


def sigmoid_backward(columns: int) -> Workload:
    grad, y = normal(6, 128, columns), 1 / (1 + np.exp(-normal(5, 128, columns)))
    out = np.empty_like(y)
    torch_grad, torch_y, torch_out = map(torch.from_numpy, (grad, y, out))
    backward = torch.ops.aten.sigmoid_backward.grad_input

    def with_numpy() -> np.ndarray:
        np.multiply(np.subtract(1, y, out=out), y, out=out)
        return np.multiply(out, grad, out=out)

    return Workload(
        f"sigmoid_backward (128, {columns})",
        "sigmoid_backward",
        [grad, y],
        {
            "PyTorch": lambda: backward(torch_grad, torch_y, grad_input=torch_out),
            "NumPy": with_numpy,
        },
        agree(1e-6),
        Work(2 * y.nbytes, y.nbytes),
    )
