"""Only what is asked for.

A chain computes just the part of each step that its output needs, a tile at a time. A chain that
ends in a crop is set beside the same work on a volume of the crop's size, which is the least that
it could cost, or beside the chain without its crop. The resize and argmax run as one job, beside
the same steps as two jobs that hold all the scores. MONAI resamples in float32. Scratch is the
memory that a job needs besides its input and output. The bytes read are those that the worker's
system calls returned.

The last rows are the whole of `corelane run` on a float32 file of 1024³, which is in the page
cache: a flip, `spacing` from 0.8 × 0.8 × 1 mm to 1.5 mm, and `normalize_intensity`. With
`--memory 256M` it must write the same bytes as with 16G. In the last row, a rotation that exchanges
the file's fastest and slowest axes takes the place of the flip.
"""

import filecmp
import pathlib
import re
import subprocess
from functools import partial
from typing import Any

import monai.transforms
import nibabel
import numpy as np
import torch
from torch.nn.functional import interpolate

import corelane

from .measure import OURS, Bench, Contender, agree, family
from .preprocessing import into_empty, our_command
from .workloads import normal

CORES = ("one",)

MIB = 1 << 20
PATCH = {"center_spatial_crop": 96}
TILT = {"prob": 1, "rotate_range": [[0.3, 0.3]] * 3, "scale_range": [[0.1, 0.1]] * 3}
SCAN_AFFINE = np.diag([0.8, 0.8, 1.0, 1.0])


def job(pool: corelane.Pool, steps: list[Any], value: Any) -> Contender:
    pipeline = corelane.Pipeline(steps)
    return lambda: pool.submit(pipeline, value).result()


def scratch_cell(pool: corelane.Pool, steps: list[Any], value: Any) -> str:
    scratch = pool.submit(corelane.Pipeline(steps), value).stats().scratch_bytes
    return f"{scratch / MIB:.1f} MiB" + (", **over 32**" if scratch > 32 * MIB else "")


def warp_then_crop(bench: Bench) -> None:
    volume, warp = normal(0, 1, 256, 256, 256), {"rand_affine": TILT | {"padding_mode": "border"}}
    affine = monai.transforms.RandAffine(**warp["rand_affine"])
    overrides = {"mode": "bilinear", "padding_mode": "border", "dtype": torch.float32}
    lazy = monai.transforms.Compose(
        [affine, monai.transforms.CenterSpatialCrop(96)], lazy=True, overrides=overrides
    )
    tensor, small = monai.data.MetaTensor(volume), "warping 96³"
    with corelane.Pool(1, 1) as pool:
        contenders = {
            OURS: job(pool, [warp, PATCH], pool.array(volume)),
            "MONAI's lazy mode": lambda: lazy(tensor),
        }
        agree(1e-3)(*(contender() for contender in contenders.values()))
        contenders[small] = job(pool, [warp], pool.array(normal(1, 1, 96, 96, 96)))
        times = bench.race(contenders, None)
    name = "`rand_affine` of 256³, then a 96³ crop"
    ours, alone = times.pop(OURS), times.pop(small)
    bench.record(name, ours, times, at_least=25)
    bench.record(f"{name}, beside {small}", ours, {f"corelane, {small}": alone}, at_least=0.67)


def blur_then_crop(bench: Bench) -> None:
    volume, blur = normal(0, 1, 256, 256, 256), {"gaussian_smooth": 1}
    with corelane.Pool(1, 1) as pool:
        ours = job(pool, [blur, PATCH], pool.array(volume))
        agree(1e-5)(ours(), monai.transforms.GaussianSmooth(1)(volume)[:, 80:176, 80:176, 80:176])
        small = job(pool, [blur], pool.array(normal(1, 1, 96, 96, 96)))
        times = bench.race({OURS: ours, "corelane, blurring 96³": small}, None)
    name = "`gaussian_smooth` of 256³, then a 96³ crop"
    bench.record(name, times.pop(OURS), times, at_least=0.5)


def write_scan(path: pathlib.Path, shape: tuple[int, int, int], dtype: type) -> None:
    """A noisy body in air, written a plane at a time."""
    header = nibabel.Nifti1Image(np.zeros((1, 1, 1), dtype), SCAN_AFFINE).header
    header.set_data_shape(shape)
    header.set_slope_inter(1, 0)
    header.set_data_offset(352)
    y, x = np.ogrid[-1 : 1 : shape[1] * 1j, -1 : 1 : shape[0] * 1j]
    noise = np.random.default_rng(0).integers(0, 100, (2 * shape[1], shape[0]))
    with path.open("wb") as file:
        header.write_to(file)
        for z in range(shape[2]):
            body = noise[z % shape[1] :][: shape[1]] + z % 200
            np.where(np.hypot(x / 0.85, y / 0.6) < 1, body, -1000).astype(dtype).tofile(file)


def bytes_read() -> int:
    texts = (pathlib.Path("/proc", pid, "io").read_text() for pid in family()[1:])
    return sum(int(count) for text in texts for count in re.findall(r"rchar: (\d+)", text))


def crop_of_a_file(bench: Bench) -> None:
    path, steps = bench.folder / "scan.nii", [{"spacing": 1.5}, PATCH]
    write_scan(path, (512, 512, 600), np.int16)
    with corelane.Pool(1, 1) as pool:
        ours, whole = job(pool, steps, path), job(pool, steps[:1], path)
        times = bench.race(
            {OURS: ours, "corelane, uncropped": whole},
            lambda part, full: agree(0)(part, full[:, 89:185, 89:185, 152:248]),
        )
        before = bytes_read()
        ours()
        share = (bytes_read() - before) / path.stat().st_size
        columns = {
            "Scratch": scratch_cell(pool, steps, path),
            "Read": f"{share:.1%} of the file" + (", **over 25%**" if share > 0.25 else ""),
        }
    name = "512×512×600 `.nii`, `spacing` to 1.5 mm, then a 96³ crop"
    bench.record(name, times.pop(OURS), times, columns=columns)


def resize_then_argmax(bench: Bench) -> None:
    scores = normal(0, 14, 128, 128, 128)
    steps = [{"resize": {"spatial_size": 256, "mode": "linear"}}, {"as_discrete": {"argmax": True}}]
    batch = torch.from_numpy(scores)[None]

    def check(ours: Any, theirs: Any) -> None:
        assert np.mean(np.asarray(ours) != np.asarray(theirs)) < 1e-5, "the classes differ"

    with corelane.Pool(1, 1) as pool:
        shared, apart = pool.array(scores), "corelane, as two jobs"
        resize = corelane.Pipeline(steps[:1])
        contenders = {
            OURS: job(pool, steps, shared),
            apart: lambda: job(pool, steps[1:], pool.submit(resize, shared))(),
            "PyTorch": lambda: interpolate(batch, 256, mode="trilinear").max(1).indices,
        }
        times = bench.race(contenders, check)
        columns = {"Scratch": scratch_cell(pool, steps, shared)}
    name = "14×128³ scores, resized to 256³, then argmax"
    ours, two_jobs = times.pop(OURS), times.pop(apart)
    bench.record(name, ours, times, columns=columns)
    bench.record(f"{name}, beside holding them whole", ours, {apart: two_jobs}, at_least=1.5)


def stream(name: str, suffix: str, first: str, at_least: float | None, bench: Bench) -> None:
    source, pipeline = bench.folder / "scan.nii", bench.folder / "steps.yaml"
    write_scan(source, (1024, 1024, 1024), np.float32)
    if suffix:
        plain, source = source, source.with_name(source.name + suffix)
        subprocess.check_output([bench.command, "convert", plain, "-o", source])
        plain.unlink()
    pipeline.write_text(f"- {first}\n- spacing: 1.5\n- normalize_intensity\n")

    def within(memory: str) -> Contender:
        folder = bench.folder / memory
        line = our_command(bench, pipeline, source, "-o", folder, "--memory", memory)
        return partial(into_empty, folder, partial(subprocess.check_call, line))

    def check(ours: pathlib.Path, theirs: pathlib.Path) -> None:
        assert filecmp.cmp(ours / source.name, theirs / source.name, False), "the files differ"

    ample = {"corelane, in 16 GiB": within("16G")}
    bench.compare(f"{name}, in 256 MiB", within("256M"), ample, check, at_least=at_least)


ROWS = {
    "warp_then_crop": warp_then_crop,
    "blur_then_crop": blur_then_crop,
    "crop_of_a_file": crop_of_a_file,
    "resize_then_argmax": resize_then_argmax,
    "stream_plain": partial(stream, "a 4 GiB `.nii`", "", "flip", 0.5),
    "stream_gzip": partial(stream, "the same from and to `.nii.gz`", ".gz", "flip", None),
    "stream_turned": partial(
        stream,
        "the `.nii` with a rotation for the flip",
        "",
        "rotate90: {spatial_axes: [0, 2]}",
        None,
    ),
}
