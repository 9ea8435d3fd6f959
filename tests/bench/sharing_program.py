"""One of several programs that multiply at the same time. sharing.py starts it.

Its argument is the socket of a server, or empty for plain PyTorch.
For each line `START END` of monotonic times, it prints how many products ended between them.
"""

import collections
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

SHAPE = (4, 384, 384)
A, B = np.random.default_rng(0).integers(-4, 4, (2, *SHAPE)).astype(np.float32)


def our_products(pool: Any, a: Any, b: Any, end: float) -> Iterator[Any]:
    futures = collections.deque(pool.submit("bmm", a, b) for _ in range(2 * pool.workers))
    while futures:
        yield futures.popleft().result()
        if time.monotonic() < end:
            futures.append(pool.submit("bmm", a, b))


def their_products(torch: Any, a: Any, b: Any, end: float) -> Iterator[Any]:
    out = torch.empty(SHAPE)
    while time.monotonic() < end:
        yield torch.bmm(a, b, out=out)


def main() -> None:
    if not sys.argv[1]:
        import torch

        products, context = their_products, (torch, torch.from_numpy(A), torch.from_numpy(B))
    else:
        import corelane

        pool = corelane.Pool(socket=sys.argv[1])
        products, context = our_products, (pool, pool.array(A), pool.array(B))
    for product in products(*context, time.monotonic() + 0.01):
        assert np.array_equal(product, A @ B)
    print("ready", flush=True)
    for line in sys.stdin:
        start, end = map(float, line.split())
        print(sum(start <= time.monotonic() < end for _ in products(*context, end)), flush=True)


if __name__ == "__main__":
    main()
