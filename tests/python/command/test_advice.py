"""Each piece of advice in a message is tested by following it."""

import os
import pathlib
import re
import shlex
import sys

import numpy as np
import pytest
from messages import refusal

import corelane
from corelane import Pipeline


def quoted_step(message):
    return re.search(r"`([^`]*)`", message)[1]


def run(pool, steps, sample, **options):
    """`steps` is a whole pipeline if it has several lines, and else the inside of a list."""
    text = steps if "\n" in steps else f"[{steps}]"
    return pool.submit(Pipeline.parse(text), sample, **options).result()


# ---- Pictures ----


def ramp(white, dtype):
    """From black at the left to white at the right."""
    return np.broadcast_to(np.linspace(0, white, 64), (1, 16, 64)).astype(dtype)


def assert_shows_a_ramp(picture):
    brightness = np.asarray(picture)[0].mean(axis=0) / np.iinfo(picture.dtype).max
    np.testing.assert_allclose(brightness, np.linspace(0, 1, len(brightness)), atol=0.03)


@pytest.mark.parametrize(
    ("dtypes", "step", "suffix", "advice"),
    [
        (["uint16"], "resize: {spatial_size: [8, 32]}", "png", "cast: uint16"),
        (["uint8"], "resize: {spatial_size: [8, 32]}", "png", "cast: uint8"),
        (["uint8", "uint16"], "resize: {spatial_size: [8, 32]}", "png", "scale_"),
        (["uint16"], "resize: {spatial_size: [8, 32]}", "jpg", "scale_"),
        (["uint8"], "normalize_intensity", "png", "scale_"),
    ],
)
def test_runs_advice_for_floats_keeps_the_picture(cli, pool, dtypes, step, suffix, advice):
    for dtype in dtypes:
        pool.save(ramp(np.iinfo(dtype).max, dtype), f"in/{dtype}.png")
    pathlib.Path("p.yaml").write_text(f"- {step}\n")
    words = "run", "p.yaml", "in", "-o", "out", "--format"
    message = cli(*words, suffix, status=2)
    assert "add --format npy" in message
    cli(*words, "npy")
    pathlib.Path("p.yaml").write_text(f"- {step}\n- {quoted_step(message)}\n")
    cli(*words, suffix)
    for dtype in dtypes:
        assert_shows_a_ramp(pool.load(f"out/{dtype}.{suffix}"))
    assert quoted_step(message).startswith(advice)


@pytest.mark.parametrize(
    ("white", "dtype", "name"),
    [
        (65535, "float32", "a.png"),
        (1, "float64", "a.png"),
        (3000, "int16", "a.png"),
        (65535, "uint16", "a.jpg"),
        (1, "float32", "a.jpg"),
    ],
)
def test_a_writers_advice_keeps_the_picture(cli, pool, white, dtype, name):
    sample, out = {"image": ramp(white, dtype)}, {"image": name}
    message = refusal(run, pool, "flip: 0", sample, out=out)
    run(pool, f"flip: 0, {quoted_step(message)}", sample, out=out)
    assert_shows_a_ramp(pool.load(name))
    pool.save(sample["image"], "b.png" if "save it as PNG" in message else "b.npy")


def test_a_resampled_picture_keeps_its_values_in_its_own_dtype(cli, pool):
    sample, out = {"image": ramp(65535, "uint16")}, {"image": "a.png"}
    assert "that picture's dtype" in refusal(
        run, pool, "resize: {spatial_size: [8, 32]}", sample, out=out
    )
    run(pool, "resize: {spatial_size: [8, 32], dtype: uint16}", sample, out=out)
    assert_shows_a_ramp(pool.load("a.png"))


def test_advice_for_a_label_keeps_its_classes(cli, pool):
    classes = np.array([[[0, 300], [7, 1]]], np.float32)
    sample = {"label": classes}
    assert "save it as PNG" in refusal(run, pool, "flip", sample, out={"label": "a.jpg"})
    message = refusal(
        run, pool, "cast: {dtype: int32, keys: [label]}", sample, out={"label": "a.png"}
    )
    run(pool, quoted_step(message).replace("KEY", "label"), sample, out={"label": "a.png"})
    np.testing.assert_array_equal(pool.load("a.png"), classes)

    np.save("b.npy", classes)
    words = "run", "copy.yaml", "b.npy", "--label", "--format", "png", "-o", "out"
    pathlib.Path("copy.yaml").write_text(f"- {quoted_step(cli(*words, status=2))}")
    cli(*words)
    np.testing.assert_array_equal(pool.load("out/b.png"), classes)


# ---- Steps ----

BYTES = np.array([[[0, 255]]], np.uint8)
TWICE = 2 * np.eye(2)
SHIFTED = np.eye(4) + np.eye(4, k=3)
CUBE = np.ones((1, 2, 2, 2), np.float32)
PAIR = "{inputs: [a, b], output: image"


def placed_cube(affine):
    cube = CUBE.view(corelane.Array)
    cube.affine = affine
    return cube


# The sample, the steps, the advice, the steps after following it, and the result's "image".
STEPS = [
    (
        {"image": BYTES},
        "normalize: {mean: 0.5, std: 0.5}",
        "put `to_dtype: {dtype: float32, scale: true}` before",
        "to_dtype: {dtype: float32, scale: true}, normalize: {mean: 0.5, std: 0.5}",
        [[[-1, 1]]],
    ),
    (
        {"image": BYTES > 0},
        "to_dtype: {dtype: uint8, scale: true}",
        "go through float32",
        "to_dtype: {dtype: float32, scale: true}, to_dtype: {dtype: uint8, scale: true}",
        BYTES,
    ),
    ({"image": BYTES}, "sigmoid", "use cast", "cast: float32, sigmoid", [[[0.5, 1]]]),
    ({"image": BYTES}, "clamp", "give min, max or both", "clamp: {max: 9}", [[[0, 9]]]),
    (
        {"image": np.eye(300, dtype=np.float32)[:, 299:]},
        "as_discrete: {argmax: true, dtype: uint8}",
        "give a dtype that can",
        "as_discrete: {argmax: true, dtype: int16}",
        [[299]],
    ),
    (
        {"image": BYTES},
        "map_label_value: {orig_labels: [255], target_labels: [-1], dtype: uint8, keys: [image]}",
        "give a dtype that can",
        "map_label_value: {orig_labels: [255], target_labels: [-1], dtype: int8, keys: [image]}",
        [[[0, -1]]],
    ),
    (
        {"image": np.ones((2, 1), np.float32)},
        "normalize_intensity: {subtrahend: [1, 2], divisor: 1}",
        "needs channel_wise",
        "normalize_intensity: {subtrahend: [1, 2], divisor: 1, channel_wise: true}",
        [[0], [-1]],
    ),
    (
        {"image": BYTES},
        "spatial_pad: {spatial_size: [1, 3], value: -1}",
        "cast it to a type that can",
        "cast: int16, spatial_pad: {spatial_size: [1, 3], value: -1}",
        [[[0, 255, -1]]],
    ),
    (
        {"image": BYTES.astype(np.int16), "label": BYTES},
        "spatial_pad: {spatial_size: [1, 3], value: -1, keys: [image, label]}",
        "give a value for each",
        "spatial_pad: {spatial_size: [1, 3], value: [-1, 0], keys: [image, label]}",
        [[[0, 255, -1]]],
    ),
    (
        {"image": BYTES, "label": BYTES},
        "zoom: {zoom: 1, keys: [image, label], mode: [area, bilinear]}",
        "use a nearest mode",
        "zoom: {zoom: 1, keys: [image, label], mode: [area, nearest]}",
        BYTES,
    ),
    (
        {"image": placed_cube(np.eye(4))},
        "orientation",
        "give axcodes, such as RAS",
        "orientation: {axcodes: RAS}",
        CUBE,
    ),
    (
        {"image": placed_cube(np.eye(4)), "label": placed_cube(SHIFTED)},
        "crop_foreground: {source_key: label}",
        "resample_to_match puts one on the other's",
        "resample_to_match: {keys: [label], key_dst: image, padding_mode: zeros}, "
        "crop_foreground: {source_key: label}",
        CUBE[:, :1],
    ),
    (
        {"a": TWICE.astype(np.int32), "b": TWICE},
        f"bmm: {PAIR}}}",
        "use cast to make it float32 or float64",
        f"cast: float64, bmm: {PAIR}}}",
        2 * TWICE,
    ),
    (
        {"a": TWICE.astype(np.float32), "b": TWICE},
        f"bmm: {PAIR}}}",
        "use cast to give them one type",
        f"cast: float32, bmm: {PAIR}}}",
        2 * TWICE,
    ),
    (
        {"a": BYTES > 0, "b": BYTES > 0},
        f"subtract: {PAIR}}}",
        "cast one first",
        f"cast: {{dtype: int8, keys: [a]}}, subtract: {PAIR}}}",
        [[[0, 0]]],
    ),
    (
        {"a": TWICE, "b": np.full((3, 2), 4.0)},
        f"solve: {PAIR}}}",
        "set vector to true",
        f"solve: {PAIR}, vector: true}}",
        np.full((3, 2), 2),
    ),
    (
        {"a": np.stack([TWICE, 0 * TWICE]), "b": np.full(2, 4.0)},
        f"solve: {PAIR}}}",
        "set on_singular to nan",
        f"solve: {PAIR}, on_singular: nan}}",
        [[2, 2], [np.nan, np.nan]],
    ),
    ({"image": BYTES}, "float_volumes: 1", "write just `float_volumes`", "float_volumes", BYTES),
    ({"image": BYTES}, "clamp: 9", "as in `clamp: {min: VALUE}`", "clamp: {min: 9}", [[[9, 255]]]),
    ({"image": BYTES}, "Flipd: 1", "did you mean 'flip'", "flip: 1", [[[255, 0]]]),
    (
        {"image": BYTES},
        "load: {channel_dim: 0}",
        "go in `load:` beside `steps:`",
        "load: {channel_dim: 0}\nsteps: []",
        BYTES,
    ),
]


@pytest.mark.parametrize(
    ("sample", "steps", "advice", "followed", "expected"), STEPS, ids=[row[2] for row in STEPS]
)
def test_a_steps_advice_gives_the_right_result(pool, sample, steps, advice, followed, expected):
    assert advice in refusal(run, pool, steps, sample)
    np.testing.assert_allclose(run(pool, followed, sample)["image"], expected, atol=1e-6)


def test_patches_fit_after_the_advised_padding(pool):
    sample, crop = (
        {"image": BYTES, "label": BYTES},
        "rand_crop_by_pos_neg_label: {spatial_size: 3, label_key: label}",
    )
    assert "pad it first with spatial_pad" in refusal(run, pool, crop, sample)
    (patch,) = run(pool, f"spatial_pad: {{spatial_size: 3}}, {crop}", sample)
    assert patch["image"].shape == (1, 3, 3) and patch["image"].sum() == 255


def test_advice_about_affines_and_formats_works(cli, pool):
    message = refusal(run, pool, "spacing: {pixdim: 0.5}", {"image": CUBE})
    assert "load a file that states one, or give the array one" in message
    pool.save(CUBE, "cube.nii")
    for image in "cube.nii", placed_cube(np.eye(4)):
        assert run(pool, "spacing: {pixdim: 0.5}", {"image": image})["image"].shape == (1, 3, 3, 3)
    assert "save it as .npy" in refusal(pool.save, CUBE[None], "five.nii")
    pool.save(CUBE[None], "five.npy")
    assert np.load("five.npy").shape == (1, 1, 2, 2, 2)


def test_patches_can_be_written_in_every_format_that_the_advice_lists(cli, scans):
    scans("a.npy")
    words = "rand_crop_by_pos_neg_label", "a.npy", "a.npy", "--spatial-size", "1", "-o"
    assert ".npy.gz" in cli(*words, "patch.raw", status=2)
    cli(*words, "patch.npy.gz")
    assert os.path.exists("patch_0.npy.gz")


# ---- Names ----


@pytest.mark.parametrize(
    "name",
    [
        "cumsum",
        "median",
        "tan",
        "adjust_gamma",
        "rand_gibbs_noise",
    ],
)
def test_an_operation_that_we_lack_suggests_no_other(cli, pool, name):
    assert "(see `corelane ops`)" in refusal(run, pool, name, {"image": BYTES})
    assert "(see `corelane ops`)" in cli(name, "a.npy", "-o", "b.npy", status=2)


@pytest.mark.parametrize(
    ("slip", "name"),
    [("zomo", "zoom"), ("Spacingd", "spacing"), ("normalise_intesity", "normalize_intensity")],
)
def test_a_slip_suggests_the_name(cli, pool, slip, name):
    assert f"did you mean '{name}'?" in refusal(run, pool, slip, {"image": BYTES})
    assert f"did you mean {name}?" in cli(slip, status=2)
    cli("ops", name)


# ---- The command ----


def test_a_folder_of_photos_is_sent_to_run(cli, pool):
    pool.save(ramp(255, "uint8"), "my photos/a.png")
    assert "DICOM" not in cli("info", "my photos", status=1) + refusal(pool.load, "my photos")
    pathlib.Path("flip.yaml").write_text("- flip: 0")
    for name, pipeline in ("flip", "flip.yaml"), ("convert", "copy.yaml"):
        message = cli(name, "my photos", "-o", "out", status=1)
        line = re.search(r"`corelane (run .*)`", message)[1].replace("PIPELINE", pipeline)
        cli(*shlex.split(line.replace("DIR", name).replace("FORMAT", "png")))
        assert "DICOM" not in message
        assert_shows_a_ramp(pool.load(f"{name}/a.png"))


PAIRED = "--input image=in --input label=masks"


@pytest.mark.parametrize(
    ("line", "advice", "followed"),
    [
        ("copy.yaml in", "corelane run copy.yaml INPUT... -o DIR", "run copy.yaml in -o out"),
        ("--json info in/a.npy", "the command comes first", "info --json in/a.npy"),
        ("load in/a.npy", "use convert", "convert in/a.npy -o b.npy"),
        ("zoom in/a.npy -o b.npy", "INPUT -o OUTPUT --zoom X", "zoom in/a.npy -o b.npy --zoom 2"),
        ("info in/a.npy --js", "did you mean --json", "info in/a.npy --json"),
        ("run in/a.npy copy.yaml -o out", "pipeline file comes first", "run copy.yaml in -o out"),
        ("run copy.yaml in in/a.npy -o out", "name it once", "run copy.yaml in -o out"),
        ("run copy.yaml in", "-o DIR", "run copy.yaml in -o out"),
        ("run copy.yaml in -o in", "another folder with -o", "run copy.yaml in -o out"),
        ("run copy.yaml --input in -o out", "KEY=PATH", "run copy.yaml --input image=in -o out"),
        (
            f"run copy.yaml {PAIRED} --label -o out",
            "leave it out",
            f"run copy.yaml {PAIRED} -o out",
        ),
        (
            "run copy.yaml --input image=in --input image=masks -o out",
            "use image.0, image.1",
            "run copy.yaml --input image.0=in --input image.1=masks -o out",
        ),
        ("preview copy.yaml in", "-o FILE.png", "preview copy.yaml in -o a.png"),
    ],
)
def test_advice_on_a_command_line_works(cli, scans, line, advice, followed):
    scans("in/a.npy", "masks/a.npy")
    assert advice in cli(*line.split(), status=2)
    assert "warning" not in cli(*followed.split())


@pytest.mark.parametrize(
    ("line", "advice", "followed"),
    [
        ("masks", "add --label", "masks --label"),
        ("in masks", "--input image=DIR --input label=DIR", PAIRED),
        ("in --cores 1 --threads 2", "oversubscribe allows", "in --threads 2 --oversubscribe"),
    ],
)
def test_advice_in_a_warning_ends_it(cli, scans, line, advice, followed):
    scans("in/a.npy", "masks/a.npy")
    assert advice in cli("run", "copy.yaml", "-o", "first", *line.split())
    assert advice not in cli("run", "copy.yaml", "-o", "second", *followed.split())


def test_zooms_note_gives_the_zoomed_size(cli, scans):
    scans("a.npy")
    words = "zoom", "a.npy", "-o", "b.npy", "--zoom", "2"
    cli(*words, *re.search(r"(--keep-size \w+) gives", cli(*words))[1].split())
    assert np.load("b.npy").shape == (1, 4, 4)


@pytest.mark.parametrize(
    ("text", "advice", "followed"),
    [
        ("a.npy,b.npy", "such as image,label", "image,label\na.npy,b.npy"),
        ('image,note\na.npy,"5" x"', 'write ""', 'image,note\na.npy,"5"" x"'),
        ("PK\3\4\0\0", "save the manifest as CSV", "image\na.npy"),
    ],
)
def test_advice_on_a_table_works(cli, scans, text, advice, followed):
    scans("a.npy", "b.npy")
    pathlib.Path("m.csv").write_text(text)
    assert advice in cli("run", "copy.yaml", "m.csv", "-o", "out", status=2)
    pathlib.Path("m.csv").write_text(followed)
    cli("run", "copy.yaml", "m.csv", "-o", "out")


@pytest.mark.parametrize(
    ("text", "advice", "followed"),
    [
        ("- flip:\n  spatial_axis: 1", "indent it further", "- flip:\n    spatial_axis: 1"),
        ("- flip:\n  sigmoid:", "start it with '- '", "- flip:\n- sigmoid:"),
        ("steps:\n  flip: 1", "start each with '- '", "steps:\n  - flip: 1"),
        ("- flip: (0, 1)", "square brackets", "- flip: [0, 1]"),
        ("- flip: {spatial_axis:[0]}", "a space after the colon", "- flip: {spatial_axis: [0]}"),
        ('// mine\n{"steps": []}', "start it with #", '# mine\n{"steps": []}'),
    ],
)
def test_advice_on_yaml_works(pool, text, advice, followed):
    assert advice in refusal(Pipeline.parse, text)
    Pipeline.parse(followed).check(pool)


# ---- Python ----


def test_advice_on_pythons_arguments_works(pool):
    masked = np.ma.masked_equal(BYTES, 255, copy=True)
    assert "pass its filled()" in refusal(pool.submit, "flip", masked)
    assert pool.submit("flip", masked.filled(7)).result().max() == 7

    flip = Pipeline(["flip"])
    assert "use a dict" in refusal(pool.submit, flip, BYTES, BYTES)
    future = pool.submit(flip, {"image": BYTES, "label": BYTES})
    assert '{"image": future["image"], ...} or its result()' in refusal(pool.submit, flip, future)
    for sample in {"image": future["image"]}, future.result():
        np.testing.assert_array_equal(pool.submit(flip, sample).result()["image"], BYTES)

    assert "is it cores=1?" in refusal(corelane.Pool, cpus=1)
    with corelane.Pool(cores=1) as other:
        assert "pass its result()" in refusal(other.submit, "flip", future["image"])
        np.testing.assert_array_equal(
            other.submit("flip", future["image"].result()).result(), BYTES
        )

    text = "steps:\n- flip\n"
    assert "call parse in place of load" in refusal(Pipeline.load, text)
    assert "Pipeline.load, .parse" in refusal(Pipeline, text)
    assert Pipeline.parse(text) == flip


def test_advice_on_a_loader_works(pool):
    def batch(items, steps=(), **options):
        options = {"batch_size": 2, "pool": pool, "output": "numpy", **options}
        return next(iter(corelane.DataLoader(items, Pipeline(steps), **options)))

    items = [{"image": np.ones((1, length), np.float32)} for length in (2, 3)]
    assert 'crop, pad or cast them to be alike, or pass unequal="list"' in refusal(batch, items)
    assert batch(items, [{"spatial_pad": {"spatial_size": 3}}])["image"].shape == (2, 1, 3)
    assert len(batch(items, unequal="list")["image"]) == 2
    assert "leave out num_workers" in refusal(batch, items[:1], num_workers=1)
    assert batch(items[:1])["image"].shape == (1, 1, 2)

    assert '{"image": path, "label": 3}' in refusal(batch, [("a.npy", 3)])
    assert batch([{"image": BYTES, "label": 3}])["label"].tolist() == [3]
    assert "world_size=1 for no sharding" in refusal(batch, items[:1], rank=1)
    assert len(batch(items[:1] * 2, world_size=1)["image"]) == 2


def test_the_loader_does_without_pytorch_as_advised(pool, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pass output="numpy"' in refusal(corelane.DataLoader, [BYTES], pool=pool)
    (batch,) = corelane.DataLoader([BYTES], pool=pool, output="numpy")
    np.testing.assert_array_equal(batch["image"], [BYTES])


def test_advice_on_a_full_budget_works():
    large = np.ones((1, 1024, 1536), np.float32)  # 6 MiB
    with corelane.Pool(workers=1, memory="16M") as pool:
        shared, kept = pool.array(large), [pool.array(large)]
        message = refusal(lambda: pool.submit("sigmoid", shared).result())
        assert "release some or raise the budget" in message
        kept.clear()
        assert pool.submit("sigmoid", shared).result().shape == large.shape
    with corelane.Pool(workers=1, memory="32M") as pool:
        shared, kept = pool.array(large), [pool.array(large)]
        assert pool.submit("sigmoid", shared).result().shape == large.shape


def test_advice_on_a_missing_server_works(cli, monkeypatch):
    monkeypatch.setenv("CORELANE_SOCKET", "absent")
    assert "unset CORELANE_SOCKET" in refusal(corelane.Pool)
    monkeypatch.delenv("CORELANE_SOCKET")
    corelane.Pool(workers=1).close()
