"""Gathers the licences of what the wheel and the archive hold, with an index of the packages."""

import json
import pathlib
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

import backend

# Code that becomes part of our own binaries.
BUILT_IN = ["include/dlpack/dlpack.h", "include/xxhash.h", "lib/libopenjp2.a"]
FROM_DEBIAN = {
    "libcsv-dev": "LGPL-2.1-or-later",
    "libgdcm-dev": "BSD-3-Clause",
    "librandom123-dev": "BSD-3-Clause",
}
# The notices of libcsv and of GCC's libraries refer to these texts without holding them.
COMMON_TEXTS = ["GPL-3", "LGPL-2.1"]


class Package(NamedTuple):
    name: str
    version: str
    origin: str
    licence: str
    texts: list[pathlib.Path]


def _conda_packages(environment: pathlib.Path, files: set[str]) -> Iterator[Package]:
    """The packages that own `files`. Most keep their licences in micromamba's cache alone."""
    for path in sorted(environment.glob("conda-meta/*.json")):
        record = json.loads(path.read_text())
        if files.isdisjoint(record["files"]):
            continue
        texts = list(pathlib.Path(record["extracted_package_dir"]).glob("info/licenses/*"))
        texts += [environment / f for f in record["files"] if f.startswith("share/licenses/")]
        if not texts:
            sys.exit(f"{record['name']} has no licence text; remove {environment} and try again")
        yield Package(record["name"], record["version"], "conda-forge", record["license"], texts)


def _debian_packages() -> Iterator[Package]:
    for name, licence in FROM_DEBIAN.items():
        version = subprocess.check_output(["dpkg-query", "-Wf", "${Version}", name], text=True)
        text = pathlib.Path("/usr/share/doc", name, "copyright")
        yield Package(name.removesuffix("-dev"), version, "Debian", licence, [text])


def collect(environment: pathlib.Path, libraries: list[pathlib.Path], folder: pathlib.Path) -> None:
    files = {str(path.relative_to(environment.resolve())) for path in libraries} | set(BUILT_IN)
    index = [
        "corelane's own licence is in LICENSE. It comes with the packages below, whose licences",
        "are in the folders of their names. Each one's source is available from its distributor.",
        "",
    ]
    for package in [*_conda_packages(environment, files), *_debian_packages()]:
        index.append(f"{package.name} {package.version}, from {package.origin}: {package.licence}")
        (folder / package.name).mkdir(parents=True)
        for text in package.texts:
            copy = shutil.copytree if text.is_dir() else shutil.copyfile
            copy(text, folder / package.name / text.name)
    index += ["", "This software is based in part on the work of the Independent JPEG Group."]
    for name in COMMON_TEXTS:
        shutil.copyfile(f"/usr/share/common-licenses/{name}", folder / name)
    shutil.copyfile(backend.ROOT / "LICENSE", folder / "LICENSE")
    (folder / "README").write_text("\n".join(index) + "\n")
