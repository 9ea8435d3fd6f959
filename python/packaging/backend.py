"""The build backend that pip calls (PEP 517).

A wheel is a whole `meson install`, with its prefix at corelane/prefix. The extension, the command
and the helper programs then find each other as they do in any other prefix. meson-python would
scatter them, and Debian 12's cannot tag a wheel for the limited API.

Each `--config-settings setup-args=ARG` adds an argument to `meson setup`.
"""

import base64
import csv
import hashlib
import io
import os
import pathlib
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator

Settings = dict[str, str | list[str]] | None

ROOT = pathlib.Path(__file__).resolve().parents[2]
# What .gitignore lists, and git's own folder.
NOT_SOURCE = re.compile(r"(build[^/]*|dist|demo|\.git|PKG-INFO)$|(.*/)?(__pycache__|\.\w*cache)$")


def version() -> str:
    match = re.search(r"^\s*version: '(.+)'", (ROOT / "meson.build").read_text(), re.MULTILINE)
    assert match
    return match[1]


def _metadata() -> bytes:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {version()}",
        f"Summary: {project['description']}",
        f"License: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join(fields).encode() + b"\n\n" + (ROOT / project["readme"]).read_bytes()


def _works(tool: str, environment: dict[str, str]) -> bool:
    return bool(shutil.which(tool)) and not (
        subprocess.run([tool, "--version"], env=environment, capture_output=True).returncode
    )


def _tool_environment() -> dict[str, str]:
    """pip isolates a build through PYTHONPATH, which also hides the system's Meson from itself."""
    plain = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return plain if _works("meson", plain) and _works("ninja", plain) else dict(os.environ)


def install(site: pathlib.Path, setup_arguments: list[str]) -> None:
    """Builds the project, and installs the package with its prefix into the folder `site`."""
    # Beside the sources, the compiler's commands are those of build/, and ccache can serve them.
    parent = ROOT if os.access(ROOT, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="build-wheel-", dir=parent) as build:
        machine = pathlib.Path(build, "python.ini")
        machine.write_text(f"[binaries]\npython3 = {sys.executable!r}\n")
        setup = ["meson", "setup", build, ROOT, "--native-file", machine]
        setup += ["--prefix=/corelane/prefix", "--libdir=lib"]
        setup += ["-Dpython_dir=/", "-Dpython=enabled", "-Dtests=false"]
        setup += setup_arguments
        for command in setup, ["meson", "install", "-C", build, "--quiet", "--destdir", site]:
            subprocess.run(command, env=_tool_environment(), check=True)


def _remove_links(site: pathlib.Path) -> None:
    """A wheel holds no links: a library takes its soname, and the linker gets a script for it."""
    for link in sorted((site / "corelane/prefix/lib").glob("*.so")):
        soname = link.with_name(os.readlink(link))
        link.resolve().rename(soname)
        link.unlink()
        link.write_text(f"INPUT({soname.name})\n")


def _wheel_files(site: pathlib.Path, name: str, tag: str) -> Iterator[tuple[str, bytes, bool]]:
    """Each file's path, content and whether it is a program."""
    for path in sorted(site.rglob("*")):
        if path.is_file():
            yield str(path.relative_to(site)), path.read_bytes(), os.access(path, os.X_OK)
    launcher = pathlib.Path(__file__).with_name("launcher.py").read_bytes()
    yield f"{name}.data/scripts/corelane", b"#!python\n" + launcher, True
    wheel = f"Wheel-Version: 1.0\nGenerator: corelane\nRoot-Is-Purelib: false\nTag: {tag}\n"
    yield f"{name}.dist-info/WHEEL", wheel.encode(), False
    yield f"{name}.dist-info/METADATA", _metadata(), False
    yield f"{name}.dist-info/LICENSE", (ROOT / "LICENSE").read_bytes(), False


def _add(archive: zipfile.ZipFile, path: str, content: bytes, is_program: bool) -> None:
    entry = zipfile.ZipInfo(path)
    entry.external_attr = (0o100755 if is_program else 0o100644) << 16
    archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def write_wheel(site: pathlib.Path, folder: pathlib.Path, platform: str) -> pathlib.Path:
    """Packs what `install` made into a wheel in `folder`. It replaces the links in `site`."""
    name = f"corelane-{version()}"
    tag = "cp311-abi3-" + re.sub(r"[-.]", "_", platform)
    wheel = folder / f"{name}-{tag}.whl"
    _remove_links(site)
    with zipfile.ZipFile(wheel, "w") as archive:
        record = io.StringIO()
        rows = csv.writer(record, lineterminator="\n")
        for path, content, is_program in _wheel_files(site, name, tag):
            _add(archive, path, content, is_program)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
            rows.writerow([path, "sha256=" + digest.decode().rstrip("="), len(content)])
        rows.writerow([f"{name}.dist-info/RECORD", "", ""])
        _add(archive, f"{name}.dist-info/RECORD", record.getvalue().encode(), False)
    return wheel


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    """Only what the system lacks, so a machine with Meson needs no package index."""
    environment = _tool_environment()
    needs = {"meson": "meson>=1.0", "ninja": "ninja"}
    return [need for tool, need in needs.items() if not _works(tool, environment)]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    extra = (config_settings or {}).get("setup-args", [])
    with tempfile.TemporaryDirectory() as folder:
        site = pathlib.Path(folder)
        install(site, [extra] if isinstance(extra, str) else extra)
        return write_wheel(site, pathlib.Path(wheel_directory), sysconfig.get_platform()).name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    name = f"corelane-{version()}"
    path = pathlib.Path(sdist_directory, f"{name}.tar.gz")

    def keep(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if NOT_SOURCE.match(entry.name.removeprefix(f"{name}/")) else entry

    with tarfile.open(path, "w:gz") as archive:
        archive.add(ROOT, name, filter=keep)
        entry, metadata = tarfile.TarInfo(f"{name}/PKG-INFO"), _metadata()
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata))
    return path.name
