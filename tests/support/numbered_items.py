"""Items for a loader that show which they are, in their number and in every voxel."""

import numpy as np


def volumes(count, shape=(1, 12, 10, 11), dtype=np.int16):
    return [{"image": np.full(shape, i, dtype), "number": i} for i in range(count)]


def numbers(batches):
    return [batch["number"].tolist() for batch in batches]
