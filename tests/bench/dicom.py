"""DICOM.

The series repeat the slices of a real 512×512 CT from `CORELANE_TEST_DATA`, or of a phantom where
that is absent. Our time is the whole command's, start-up included. dcm2niix compresses at level 1,
by itself and through pigz if that is installed, and the faster counts. MONAI reads with pydicom and
Pillow's OpenJPEG, in one process a core, already started and warm. The last row is
`corelane info` on folders of 100 files.
"""

import io
import json
import multiprocessing
import pathlib
import shutil
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import nibabel
import numpy as np
import pydicom
from fuzz import dicom_files
from PIL import Image

from . import preprocessing_peers as peers
from .measure import OURS, Bench, Timed, agree
from .preprocessing import DATA, PIPELINE, check_folders, folder_bytes, into_empty, our_command

CORES = ("all",)


def make_slices() -> tuple[str, list[np.ndarray]]:
    """Of 12 bits, with air at 24."""
    if paths := sorted((DATA / "dicom" / "ct_abdomen_j2k").glob("*.dcm")):
        return "real", [pydicom.dcmread(path).pixel_array for path in paths]
    x, y = np.ogrid[-1:1:512j, -1:1:512j]
    noise = np.random.default_rng(0).integers(-30, 30, (20, 512, 512))
    body = np.where(np.hypot(x / 0.6, y / 0.85) < 1, 1064 + noise, 24)
    return "phantom", list(body.astype(np.uint16))


def jpeg_2000(pixels: np.ndarray) -> list[bytes]:
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
    return [b"", stream.getvalue()]


def write_series(folders: list[pathlib.Path], count: int, syntax: str) -> str:
    kind, slices = make_slices()
    data = [jpeg_2000(s) if syntax == dicom_files.JPEG_2000 else s.tobytes() for s in slices]
    tags = {"BitsStored": 12, "RescaleIntercept": -1024, "RescaleSlope": 1, "SliceThickness": 1}
    for number, folder in enumerate(folders, start=1):
        tags |= {"SeriesInstanceUID": f"1.2.3.{number}", "PixelSpacing": (0.8, 0.8)}
        for z in range(count):
            tags |= {"InstanceNumber": z + 1, "PixelData": data[z % len(data)]}
            dicom_files.write(folder / f"{z}.dcm", dicom_files.image(slices[0], z, **tags), syntax)
    return kind


def check_conversions(ours: pathlib.Path, theirs: pathlib.Path) -> None:
    one, other = (
        nibabel.as_closest_canonical(nibabel.load(f / "ct.nii.gz")) for f in (ours, theirs)
    )
    agree(1e-5)(one.affine, other.affine)
    agree(0)(one.get_fdata(dtype=np.float32), other.get_fdata(dtype=np.float32))


def convert(bench: Bench) -> None:
    kind = write_series([series := bench.folder / "ct"], 400, dicom_files.EXPLICIT)
    peer = [peers.DCM2NIIX, "-1", "-b", "n", "-f", "ct", "-z"]
    settings = {"dcm2niix": "i"}
    if shutil.which("pigz"):
        settings |= {"dcm2niix with pigz": "y", "dcm2niix piped to pigz": "o"}
    out = {name: bench.folder / f"out{i}" for i, name in enumerate([OURS, *settings])}
    lines = {OURS: [bench.command, "convert", series, "-o", out[OURS] / "ct.nii.gz"]}
    lines |= {name: [*peer, way, "-o", out[name], series] for name, way in settings.items()}
    works = {name: partial(subprocess.check_output, line) for name, line in lines.items()}
    times = bench.race({n: partial(into_empty, out[n], works[n]) for n in works}, check_conversions)
    size = folder_bytes(out[OURS]) / folder_bytes(out["dcm2niix"])
    bench.record(
        f"400 {kind} slices to `.nii.gz`",
        times.pop(OURS),
        times,
        at_least=2.5,
        columns={"Size of our files": f"{size:.0%} of dcm2niix's own"},
    )


def preprocess(bench: Bench, name: str, syntax: str, count: int, target: float) -> None:
    series = [bench.folder / "studies" / f"image{i}" for i in range(bench.cores)]
    kind = write_series(series, count, syntax)
    folders = {name: bench.folder / name for name in (OURS, "MONAI")}
    line = our_command(bench, PIPELINE, bench.folder / "studies", "-o", folders[OURS])
    with ProcessPoolExecutor(bench.cores, multiprocessing.get_context("spawn")) as executor:
        in_monai = partial(peers.dicom_with_monai, folder=str(folders["MONAI"]))
        works = {
            OURS: partial(subprocess.check_call, line),
            "MONAI": lambda: list(executor.map(in_monai, map(str, series))),
        }
        contenders = {name: partial(into_empty, folders[name], works[name]) for name in works}
        times = bench.race(contenders, check_folders)
    title = f"`ct.yaml` on {len(series)} series of {count} {kind} slices, {name}"
    bench.record(title, times.pop(OURS), times, at_least=target)


def many_files(bench: Bench) -> None:
    for count in 10_000, 100_000:
        for number in range(count // 100):
            tags = {"SeriesInstanceUID": f"1.2.3.{number}", "SeriesNumber": number}
            data_set = dicom_files.image(np.zeros((8, 8), np.int16), **tags)
            first = dicom_files.write(bench.folder / f"{count}/{number}/0", data_set)
            for index in range(1, 100):
                first.with_name(str(index)).hardlink_to(first)

    def find(count: int) -> Timed:
        line = [bench.command, "info", "--json", bench.folder / str(count)]
        start = time.perf_counter()
        listing = subprocess.check_output(line)
        seconds = time.perf_counter() - start
        assert [entry["series"]["files"] for entry in json.loads(listing)] == [100] * (count // 100)
        return Timed(seconds / count)

    times = bench.race({"few": partial(find, 10_000), "many": partial(find, 100_000)}, None)
    bench.record(
        "finding the series in 100,000 files",
        times["many"],
        {"corelane on 10,000": times["few"]},
        at_least=0.91,
        per=(1, "files"),
    )


ROWS = {
    "convert": convert,
    "plain": partial(
        preprocess, name="uncompressed", syntax=dicom_files.EXPLICIT, count=300, target=8
    ),
    "jpeg_2000": partial(
        preprocess, name="JPEG 2000", syntax=dicom_files.JPEG_2000, count=100, target=1.2
    ),
    "many_files": many_files,
}
