"""Copies into an installation every library that it needs but glibc, each under a private name.

A process loads one library of each name, so a bundled libyaml under its usual name would also be
given to other packages, or theirs to us. The names are made as `auditwheel repair` makes them.
That command cannot do the job: it serves no archive, and it leaves zlib, expat and libstdc++ to the
system, which a bare container lacks.
"""

import hashlib
import os
import pathlib
import re
import shutil
import subprocess

GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d+")


def _patchelf(*arguments: str | pathlib.Path) -> str:
    return subprocess.check_output(["patchelf", *arguments], text=True)


def _is_binary(path: pathlib.Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def binaries(folder: pathlib.Path) -> list[pathlib.Path]:
    return [path for path in sorted(folder.rglob("*")) if _is_binary(path)]


def _private_copy(library: pathlib.Path, folder: pathlib.Path) -> pathlib.Path:
    stem, suffixes = library.name.split(".so", 1)
    digest = hashlib.sha256(library.read_bytes()).hexdigest()[:8]
    copy = folder / f"{stem}-corelane-{digest}.so{suffixes}"
    shutil.copyfile(library, copy)
    _patchelf("--set-soname", copy.name, copy)
    return copy


def add_libraries(
    site: pathlib.Path, source: pathlib.Path, destination: pathlib.Path
) -> list[pathlib.Path]:
    """Serves the binaries under `site` from the folder `source`. Returns the files it copied."""
    waiting = binaries(site)
    ours = {path.name: path for path in site.rglob("*.so.*")}
    copies: dict[pathlib.Path, pathlib.Path] = {}
    destination.mkdir()
    while waiting:
        binary = waiting.pop()
        folders = set()
        for name in _patchelf("--print-needed", binary).split():
            if name in ours:
                folders.add(ours[name].parent)
            elif not GLIBC.fullmatch(name):
                library = (source / name).resolve(strict=True)
                if library not in copies:
                    copies[library] = _private_copy(library, destination)
                    waiting.append(copies[library])
                _patchelf("--replace-needed", name, copies[library].name, binary)
                folders.add(destination)
        paths = [f"$ORIGIN/{os.path.relpath(folder, binary.parent)}" for folder in sorted(folders)]
        _patchelf("--remove-rpath", binary)
        if paths:
            _patchelf("--set-rpath", ":".join(paths), binary)
    return sorted(copies)
