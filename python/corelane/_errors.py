"""One exception for each way in which a call or a job can fail."""


class Error(Exception):
    """The base of everything that corelane raises."""


class InvalidError(Error, ValueError):
    """A wrong argument, parameter, shape, type or pipeline."""


class FileError(Error, OSError):
    """A file could not be opened, read or written."""


class FormatError(Error, ValueError):
    """A file is damaged, or in a format that is not supported."""


class DataError(Error, ValueError):
    """The values have no result: a singular matrix, a volume with no foreground."""


class NoMemoryError(Error, MemoryError):
    """The memory budget or the system has no room."""


class WaitTimeoutError(Error, TimeoutError):
    """A wait ran out of time. The work goes on."""


class BusyError(Error):
    """The queue is full, and the caller asked not to block."""


class CancelledError(Error):
    """The job was cancelled, or its pool closed first."""


class JobTimeoutError(Error):
    """The job ran past its time limit on every attempt."""


class CrashedError(Error):
    """The job's worker died on every attempt."""


class ClosedError(Error):
    """The pool is closed, has lost its coordinator, or belongs to a parent process."""


class ResourceError(Error, OSError):
    """The system refused a process, a thread or a descriptor."""


class PoolWarning(RuntimeWarning):
    """A pool carried on in a way that you may not expect: a layout cut back, a worker replaced."""


# After these, the code that kernels stood in for may yet succeed, or raise what its caller expects.
KERNEL_FAULTS = InvalidError, FileError, FormatError, DataError
