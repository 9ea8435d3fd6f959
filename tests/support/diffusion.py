"""A diffusion scan with known tensors, and the fit of examples/tensor_fit.c in NumPy."""

import pathlib

import numpy as np


def make_scan(folder: pathlib.Path, shape: tuple[int, ...], directions: int) -> np.ndarray:
    """Writes dwi.bval and dwi.bvec, and gives a noisy int16 (N, X, Y, Z) with an empty face."""
    rng = np.random.default_rng(0)
    g = rng.standard_normal((3, directions + 1))
    g /= np.linalg.norm(g, axis=0)
    b = np.array([0] + [1000] * directions)
    np.savetxt(folder / "dwi.bval", b[None], "%d")
    np.savetxt(folder / "dwi.bvec", g)
    fibre = rng.standard_normal((3, *shape), np.float32) * 0.02
    volumes = np.empty((len(b), *shape), np.int16)
    for volume, weight, direction in zip(volumes, b, g.T, strict=True):
        along = np.tensordot(direction.astype(np.float32), fibre, 1)
        noise = rng.standard_normal(shape, np.float32) * 10
        volume[...] = 1500 * np.exp(-np.float32(weight) * (4e-4 + along**2)) + noise
    volumes[:, 0] = 0
    return volumes


def fit(volumes: np.ndarray, folder: pathlib.Path, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """FA and MD, each in the shape of one of the volumes (N, ...)."""
    b, g = np.loadtxt(folder / "dwi.bval") / 1000, np.loadtxt(folder / "dwi.bvec")
    rows, columns = np.tril_indices(3)
    terms = -b * g[rows] * g[columns] * np.where(rows == columns, 1, 2)[:, None]
    inverse = np.linalg.pinv(np.vstack([terms, np.ones_like(b)]).T)[:6].astype(dtype)
    signal = volumes.reshape(len(b), -1)
    tensors = np.zeros((signal.shape[1], 3, 3), dtype)
    tensors[:, rows, columns] = (inverse @ np.log(np.maximum(signal, 1), dtype=dtype)).T
    values = np.maximum(np.linalg.eigvalsh(tensors), 1e-6).T.copy()
    fa = np.sqrt(1.5 * values.var(0) / (values**2).mean(0))
    return fa.reshape(volumes.shape[1:]), values.mean(0).reshape(volumes.shape[1:]) / 1000
