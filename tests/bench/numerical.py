"""Numerical programs.

The batches are in memory for both sides, and the peer is the faster of PyTorch and NumPy. The
tensor fit is `examples/tensor_fit.c` as a whole process, beside the same fit in NumPy and nibabel
in a process that is already running. The tiled Cholesky is `examples/tiled_cholesky.c` from its
first submit to its last result, beside `dpotrf` in the workers' own OpenBLAS on as many threads.
"""

import functools
import pathlib
import subprocess
import tempfile
from typing import Any

import nibabel
import numpy as np
import torch
from support import diffusion

import corelane

from . import native
from .measure import Bench, Timed, agree

CORES = ("all",)
EXAMPLES = native.BUILD / "examples"


def batch(name: str, side: int, dtype: type, bench: Bench) -> None:
    x = np.random.default_rng(0).standard_normal((100_000, side, side))
    a = (x @ x.mT + side * np.eye(side)).astype(dtype)

    def check(ours: Any, theirs: Any) -> None:
        if name == "eigh":  # whose vectors have either sign
            ours, theirs = (np.asarray(v * w[..., None, :] @ v.mT) for w, v in (ours, theirs))
        agree(1e-5)(ours, theirs)

    with corelane.Pool() as pool:
        shared, tensor = pool.array(a), torch.from_numpy(a)
        peers = {
            "PyTorch": lambda: getattr(torch.linalg, name)(tensor),
            "NumPy": lambda: getattr(np.linalg, name)(a),
        }
        title = f"`{name}` of 100,000 {side}×{side}, {a.dtype}"
        bench.compare(title, lambda: pool.submit(name, shared).result(), peers, check, at_least=5)


def tensor_fit(suffix: str, bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        volumes = diffusion.make_scan(folder, (112, 112, 60), 64)
        scan = folder / f"dwi{suffix}"
        nibabel.save(nibabel.Nifti1Image(np.moveaxis(volumes, 0, -1), np.diag([2, 2, 2, 1])), scan)

        def ours() -> list[pathlib.Path]:
            maps = [folder / f"fa{suffix}", folder / f"md{suffix}"]
            command = [EXAMPLES / "tensor_fit", scan, "dwi.bval", "dwi.bvec", *maps]
            subprocess.run(command, cwd=folder, check=True)
            return maps

        def theirs() -> list[pathlib.Path]:
            maps = [folder / f"their_fa{suffix}", folder / f"their_md{suffix}"]
            image = nibabel.load(scan)
            fitted = diffusion.fit(np.asarray(image.dataobj).T, folder, np.float32)
            for values, path in zip(fitted, maps, strict=True):
                nibabel.save(nibabel.Nifti1Image(values.T, image.affine), path)
            return maps

        def check(*sides: list[pathlib.Path]) -> None:
            for pair in zip(*sides, strict=True):
                agree(1e-3)(*(nibabel.load(path).get_fdata() for path in pair))

        title = f"the tensor fit of 65 volumes of 112×112×60, from and to `{suffix}`"
        bench.compare(title, ours, {"NumPy": theirs}, check, at_least=5)


def cholesky(bench: Bench) -> None:
    x = np.random.default_rng(0).standard_normal((4000, 4000))
    a = x + x.T + 400 * np.eye(4000)

    def theirs() -> Timed:
        factor = a.copy()
        return Timed(native.call("plain_cholesky", factor, len(a), bench.cores), np.tril(factor.T))

    with tempfile.TemporaryDirectory() as folder, corelane.Pool() as pool:
        np.save(f"{folder}/a.npy", a)

        def tiled() -> Timed:
            said = subprocess.check_output(
                [EXAMPLES / "tiled_cholesky", "a.npy", "l.npy"], cwd=folder
            )
            return Timed(float(said.split()[2]), np.load(f"{folder}/l.npy"))

        peers, shared = {"OpenBLAS": theirs}, pool.array(a)
        title = "the tiled Cholesky of 4000×4000, float64"
        bench.compare(title, tiled, peers, agree(1e-12), at_least=0.8)
        title = "the same as one `cholesky` job"
        bench.compare(title, lambda: pool.submit("cholesky", shared).result(), peers, agree(1e-12))


ROWS = {
    f"{name}_{dtype.__name__}": functools.partial(batch, name, side, dtype)
    for name, side in [("eigh", 3), ("cholesky", 6), ("inv", 6)]
    for dtype in (np.float32, np.float64)
} | {
    "tensor_fit_gzip": functools.partial(tensor_fit, ".nii.gz"),
    "tensor_fit_plain": functools.partial(tensor_fit, ".nii"),
    "tiled_cholesky": cholesky,
}
