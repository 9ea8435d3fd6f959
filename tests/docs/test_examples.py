"""Runs the examples in README.md and docs/. docs/development.md says how blocks are marked."""

import contextlib
import importlib.util
import io
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import textwrap
from typing import NamedTuple

import dicom_files as dicom
import numpy as np
import pytest

import corelane

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(
    r"^(?: *<!-- (file|not run): ([^\n]+) -->\n+)?( *)```(\w*)\n(.*?)^\3```$",
    re.MULTILINE | re.DOTALL,
)
PROSE = {"", "text", "console", "diff", "json", "csv"}
BLOCK_SECONDS = 120
# What shows that a block uses an optional format module.
MODULE_SIGNS = {"dicom": r"\bstudies\b", "zarr": r"\bzarr\b"}


class Block(NamedTuple):
    page: pathlib.Path
    line: int
    language: str
    code: str
    file: str | None


def blocks(page):
    text = page.read_text()
    for match in BLOCK.finditer(text):
        mark, value, _, language, code = match.groups()
        if mark == "file" or (mark is None and language not in PROSE):
            line = text.count("\n", 0, match.start(5))
            yield Block(page, line, language, textwrap.dedent(code), value)


def write_series(folder, scan, uid, number):
    """A scan of (1, X, Y, Z) as axial slices, with voxels of 4 mm."""
    tags = {"SeriesInstanceUID": uid, "SeriesNumber": number, "PixelSpacing": (4, 4)}
    for z, pixels in enumerate(np.ascontiguousarray(scan[0].T, np.int16)):
        dicom.write(folder / f"{number}_{z}.dcm", dicom.image(pixels, 4.0 * z, **tags))


def write_segmentation(path, label, series_uid):
    """Classes 1 and 2 of a label, on the grid that write_series gives."""
    frames = [(z, n, plane == n) for n in (1, 2) for z, plane in enumerate(label[0].T)]
    frames = [frame for frame in frames if frame[2].any()]
    data_set = dicom.segmentation(
        [np.ascontiguousarray(mask, np.uint8) for _, _, mask in frames],
        [dicom.groups(4.0 * z, segment=n) for z, n, _ in frames],
        SeriesInstanceUID=f"{series_uid}.300",
        ReferencedSeriesSequence=[{"SeriesInstanceUID": series_uid}],
        shared={"PixelMeasuresSequence": [{"PixelSpacing": (4, 4)}]},
    )
    dicom.write(path, data_set)


def write_studies(folder, pool):
    """p1 has a folder for its one series. p2 has the series 2 and 3 side by side."""
    for index, (patient, place, numbers) in enumerate([("p1", "ct", [2]), ("p2", ".", [2, 3])]):
        study = folder / "studies" / patient
        scan, label = (
            pool.load(folder / name / f"phantom_{index}.nii.gz") for name in ("images", "labels")
        )
        for number in numbers:
            uid = f"1.2.3.{index + 1}.{number}"
            write_series(study / place, scan, uid, number)
        write_segmentation(study / "seg.dcm", label, uid)


@pytest.fixture(scope="module")
def starting_folder(tmp_path_factory, build, pool):
    """The files that the examples take for granted."""
    folder = tmp_path_factory.mktemp("start")
    shutil.copytree(ROOT / "examples", folder / "examples")
    subprocess.run([build / "examples/phantoms", folder, "2", "48"], check=True)
    for name, lone in ("images", "ct.nii.gz"), ("labels", "ct_seg.nii.gz"):
        shutil.copytree(folder / name, folder / f"{name}Tr")
        shutil.copy(folder / name / "phantom_0.nii.gz", folder / lone)
    write_studies(folder, pool)
    rng = np.random.default_rng(0)
    pool.save(rng.integers(0, 256, (3, 375, 500), np.uint8), folder / "photo.jpg")
    for name in "a.npy", "b.npy":
        np.save(folder / name, rng.random((10, 4, 4)) + 4 * np.eye(4))
    return folder


@pytest.fixture
def installed(tmp_path, build, monkeypatch):
    """The build folder, made to look like an installation."""
    tools = tmp_path / "tools"
    tools.mkdir()
    includes = " ".join(f"-I{folder}" for folder in ROOT.glob("*/include"))
    (tools / "corelane.pc").write_text(
        f"libdir={build}/client\nName: corelane\nDescription:\nVersion: {corelane.__version__}\n"
        f"Cflags: {includes}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} -lcorelane\n"
    )
    for folder in pathlib.Path(sys.executable).parent, build / "cli":
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tools))
    monkeypatch.setenv("PYTHONPATH", str(build / "python"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tools))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tools))


def run_shell(block, script):
    """Whatever the script leaves running, such as a server, ends with it."""
    print(f"{block.page.name}:{block.line}", flush=True)
    command = ["bash", "-euxo", "pipefail", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as shell:
        try:
            assert shell.wait(BLOCK_SECONDS) == 0, f"{block.page.name}:{block.line} failed"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)


def run_c(block):
    pathlib.Path("example.c").write_text(block.code)
    command = "cc -Wall -Werror example.c $(pkg-config --cflags corelane)"
    if re.search(r"\bmain\(", block.code):
        run_shell(block, f"{command} $(pkg-config --libs corelane) -lm -o example; ./example")
    else:
        run_shell(block, f"{command} -Wno-unused-function -fsyntax-only")


def run_python(block, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile("\n" * block.line + block.code, block.page, "exec"), namespace)
    for expected in re.findall(r"print\(.*\) +# (.*)", block.code):
        assert expected in printed.getvalue().splitlines(), f"{block.page.name}:{block.line}"


def check_pipeline(block, pool):
    if re.search(r"^steps:", block.code, re.MULTILINE):
        corelane.Pipeline.parse(block.code).check(pool)


def needs_peers(block):
    imported = re.findall(r"^(?:import|from) (torch|monai)\b", block.code, re.MULTILINE)
    return not all(map(importlib.util.find_spec, imported))


def missing_modules(block, build):
    needed = [name for name, sign in MODULE_SIGNS.items() if re.search(sign, block.code)]
    return [name for name in needed if not (build / f"worker/corelane-{name}.so").exists()]


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("page", [p for p in PAGES if any(blocks(p))], ids=lambda page: page.name)
def test_the_examples_work(page, starting_folder, tmp_path, monkeypatch, pool, build):
    monkeypatch.chdir(shutil.copytree(starting_folder, tmp_path / "work"))
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if needs_peers(block):
            pytest.skip("the rest of the page needs PyTorch or MONAI")
        elif missing := missing_modules(block, build):
            pytest.skip(f"the rest of the page needs a build with {' and '.join(missing)}")
        elif block.file:
            pathlib.Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            pathlib.Path(block.file).write_text(block.code)
        elif block.language == "sh":
            run_shell(block, block.code)
        elif block.language == "c":
            run_c(block)
        elif block.language == "python":
            run_python(block, namespace)
        else:
            assert block.language == "yaml", f"{page.name}:{block.line} is in no known language"
            check_pipeline(block, pool)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)", BLOCK.sub("", page.read_text()))
    for file, anchor in set(links):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
