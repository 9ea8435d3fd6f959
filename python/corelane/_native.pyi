from typing import Any, Literal, final

import numpy.typing as npt

version: str

@final
class Tensor:
    def describe(self) -> tuple[int, tuple[int, ...], bool, bytes | None, int, bool] | None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Job:
    def wait(self, seconds: float, /) -> tuple[int, bytes] | Literal[False] | None: ...
    def output(self, key: str | None, /) -> Tensor: ...
    def outputs(self) -> list[tuple[str, int, Tensor]]: ...
    def stats(self) -> tuple[float, float, int, int, int, int, int] | None: ...
    def cancel(self) -> None: ...
    def id(self) -> int: ...

@final
class Pipeline:
    def __init__(self, text: str | None, name: bytes, /) -> None: ...
    def text(self) -> str: ...
    def check(self, pool: Pool, /) -> None: ...

@final
class Pool:
    def __init__(
        self,
        workers: int,
        threads_per_worker: int,
        cores: int,
        spare_cores: int,
        cpus: str | None,
        share_index: int,
        share_count: int,
        memory: int,
        queue_limit: int,
        max_attempts: int,
        plugins: list[bytes],
        trace: bytes | None,
        socket: bytes | None,
        oversubscribe: bool,
    ) -> None: ...
    def close(self) -> None: ...
    def size(self) -> tuple[int, int]: ...
    def report(self, report: int, /) -> str: ...
    def warning(self) -> str | None: ...
    def next(self, timeout_ms: int, /) -> int | None: ...
    def allocate(self, dtype: int, shape: bytes, /) -> Tensor: ...
    def submit(
        self,
        work: str | Pipeline | None,
        inputs: list[Tensor] | dict[str, Tensor],
        params: dict[str, Any],
        destinations: dict[str | None, Tensor] | None,
        priority: int,
        timeout_ms: int,
        seed: int,
        epoch: int,
        sample: int,
        block: bool,
        /,
    ) -> Job: ...

def borrow(
    pool: Pool | None,
    array: npt.NDArray[Any],
    dtype: int,
    affine: bytes | None,
    space: int,
    is_label: bool,
    /,
) -> Tensor: ...
def file(paths: list[bytes], params: dict[str, Any], is_label: bool, /) -> Tensor: ...
