"""Compares whole samples and batches. It needs only PyTorch and NumPy."""

from collections.abc import Mapping

import numpy as np
import torch

# What MONAI's transforms note of their own work, and our steps do not.
_PRIVATE_META = {"crop_center"}


def assert_alike(ours, theirs, tolerance=0.0, where="the value"):
    """In nesting, types and values, and in a MetaTensor's metadata."""
    assert type(ours) is type(theirs), where
    if isinstance(theirs, Mapping):
        assert ours.keys() == theirs.keys(), where
        for key in theirs:
            assert_alike(ours[key], theirs[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), where
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_alike(*pair, tolerance, f"{where}[{place}]")
    elif isinstance(theirs, torch.Tensor | np.ndarray | float):
        _assert_same_values(ours, theirs, tolerance, where)
        if hasattr(theirs, "meta"):
            meta = {name: v for name, v in theirs.meta.items() if name not in _PRIVATE_META}
            assert_alike(ours.meta, meta, 1e-5, f"{where}.meta")
            assert ours.is_batch == theirs.is_batch, where
    elif hasattr(theirs, "getbands"):
        assert ours.mode == theirs.mode, where
        _assert_same_values(np.asarray(ours), np.asarray(theirs), tolerance, where)
    else:
        assert ours == theirs, where


def _assert_same_values(ours, theirs, tolerance, where):
    assert getattr(ours, "dtype", None) == getattr(theirs, "dtype", None), where
    ours, theirs = (
        np.asarray(each.double() if isinstance(each, torch.Tensor) else each, np.float64)
        for each in (ours, theirs)
    )
    assert ours.shape == theirs.shape, where
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale, err_msg=where)
