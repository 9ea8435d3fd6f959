"""Walks a tree of folders."""

import os
import pathlib
import warnings

from ._errors import FileError, PoolWarning


def folders_with_files(top: str) -> list[str]:
    """In the order of their names, without hidden ones. Links are followed, unless they lead back
    to a folder that the walk came through, or to one above that."""
    found: list[str] = []
    failures: list[OSError] = []
    # For each folder that is yet to come, the real paths of those that lead to it, and its own.
    routes: dict[str, tuple[pathlib.Path, ...]] = {top: (pathlib.Path(os.path.realpath(top)),)}
    for parent, folders, files in os.walk(top, onerror=failures.append, followlinks=True):
        route, names = routes.pop(parent), sorted(name for name in folders if name[0] != ".")
        folders.clear()
        for name in names:
            path = os.path.join(parent, name)
            real = pathlib.Path(path).resolve() if os.path.islink(path) else route[-1] / name
            if not any(earlier.is_relative_to(real) for earlier in route):
                routes[path] = (*route, real)
                folders.append(name)
        if files:
            found.append(parent)
    for error in failures:
        message = f"cannot list {error.filename}: {error.strerror}"
        if error.filename == top:
            raise FileError(message)
        warnings.warn(message, PoolWarning, stacklevel=3)
    return found
