"""`corelane stats` and the operation `value_counts`, beside NumPy."""

import json
import pathlib

import numpy as np
import pytest

import corelane

PAIRED = "--input", "image=images", "--input", "label=labels"
PERCENTS = [0, 0.5, 33.3, 50, 99.5, 100]


@pytest.fixture
def stats(cli):
    def run(*words, status=0):
        cli("stats", "--json", *words, status=status)
        return json.loads(cli.out)

    return run


def assert_describes(channel, values):
    values = np.concatenate(values, dtype=np.float32, casting="unsafe").astype(np.float64)
    values = values[np.isfinite(values)]
    exact = [channel["voxels"], channel["min"], channel["max"]]
    assert exact == [values.size, values.min(), values.max()]
    assert [channel["mean"], channel["std"]] == pytest.approx([values.mean(), values.std()], 1e-5)
    expected = np.percentile(values, PERCENTS).tolist()
    assert list(channel["percentiles"]) == list(map(str, PERCENTS))
    assert list(channel["percentiles"].values()) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("dtypes", ["i2 i1", "u1 u2 ?", "f4 f8 i2", "i4 f2"])
def test_intensities_and_classes_are_numpys(cli, stats, pool, rng, dtypes):
    images, labels = [], []
    for number, dtype in enumerate(dtypes.split()):
        image = rng.normal(20, 60, (2, 41, 50 + number, 37))
        image[0] = np.round(image[0]) * (700 if dtype in ("i4", "u2") else 1)
        image[1, :20] = np.round(image[1, :20])
        images.append((image if dtype[0] == "f" else image.astype(np.int64)).astype(dtype))
        labels.append(rng.choice([0, 0, 1, 300 + number], (1, *image.shape[1:])).astype(np.uint16))
        labels[-1][:, :, :, :9] = 0
        pool.save(images[-1], f"images/{number}.npy")
        pool.save(labels[-1].astype(np.float32 if number else np.uint16), f"labels/{number}.nii.gz")
    percentiles = "--percentiles", ",".join(map(str, PERCENTS))
    keys = stats(*PAIRED, *percentiles)["keys"]
    for c, channel in enumerate(keys["image"]["intensities"]):
        assert_describes(channel, [x[c][y[0] > 0] for x, y in zip(images, labels, strict=True)])
    values, counts = np.unique(np.concatenate(labels, axis=None), return_counts=True)
    assert [(c["value"], c["voxels"], c["samples"]) for c in keys["label"]["classes"]] == [
        (value, count, sum(value in label for label in labels))
        for value, count in zip(values, counts, strict=True)
    ]
    for c, channel in enumerate(stats("images", *percentiles)["keys"]["image"]["intensities"]):
        assert_describes(channel, [image[c][image[c] != 0] for image in images])
    assert c == 1


@pytest.fixture
def odd(cli, pool, rng):
    """Twelve cases, of which eight have one fault each."""
    for number in range(12):
        shape = (1, 20 + number % 3, 20, 90 if number == 1 else 10)
        affine = np.diag([-1 if number == 2 else 1, 1 + number / 100, 8 if number == 3 else 2, 1])
        image = rng.normal(1000 if number == 4 else 0, 10, shape).astype(np.float32)
        label = np.full(shape, number != 5, np.uint8)
        image[0, 0, 0, :2] = [np.nan, np.inf] if number == 6 else 0
        pool.save(pool.array(image, affine=affine), f"images/{number}.nii")
        affine[0, 3] += number == 7
        pool.save(pool.array(label, affine=affine), f"labels/{number}.nii")
    pathlib.Path("images/8.nii").write_bytes(b"damaged")


def test_the_report_gives_spreads_and_names_each_odd_case(stats, odd):
    found = stats(*PAIRED, status=1)
    image = found["keys"]["image"]
    assert (found["samples"], image["samples"], image["dtypes"]) == (12, 11, {"float32": 11})
    assert image["orientations"] == {"RAS": 10, "LAS": 1}
    assert image["shape"] == {"min": [20, 20, 10], "median": [21, 20, 10], "max": [22, 20, 90]}
    assert image["spacing"]["median"] == pytest.approx([1, 1.05, 2])
    assert image["spacing"]["max"] == pytest.approx([1, 1.11, 8])
    assert sorted((outlier["path"], outlier["what"]) for outlier in found["outliers"]) == [
        ("images/1.nii", "length of axis 2"),
        ("images/2.nii", "orientation"),
        ("images/3.nii", "spacing of axis 2"),
        ("images/4.nii", "mean of channel 0"),
        ("images/6.nii", "values of channel 0 that are not finite"),
        ("labels/5.nii", "classes"),
    ]
    assert [fault["path"] for fault in found["failed"]] == ["images/8.nii"]
    assert ["(labels/7.nii) are on different grids" in f["error"] for f in found["off_grid"]] == [1]
    assert found["keys"]["label"]["classes"][1]["samples"] == 10


def test_the_table_has_the_same_findings(cli, odd):
    cli("stats", *PAIRED, "--exclude", "8.nii")
    lines = [" ".join(line.split()) for line in cli.out.splitlines()]
    for line in (
        "image: 11 images",
        "orientation RAS (10), LAS (1)",
        "median 21 x 20 x 10",
        f"0 4400 {4400 / 79600:.3%} 1",
        "images/3.nii: spacing of axis 2: 8, usually 2",
        "Labels that are not on their image's grid:",
    ):
        assert line in lines


def test_arrays_of_other_shapes_are_off_grid_and_blended_labels_are_named(stats, scans):
    scans("images/a.npy", "images/b.npy")
    scans("labels/a.npy", shape=(1, 2, 3))
    np.save("labels/b.npy", np.full((1, 2, 2), 0.5))
    found = stats(*PAIRED)
    assert "1 x 2 x 2 and 1 x 2 x 3" in found["off_grid"][0]["error"]
    assert [(o["path"], o["value"][:9]) for o in found["outliers"]] == [
        ("labels/b.npy", "not whole")
    ]
    assert found["keys"]["image"]["intensities"][0]["mean"] == 2
    assert stats("labels/a.npy", "--label")["keys"]["image"]["classes"][0]["voxels"] == 6


def test_a_volume_larger_than_the_budget_is_counted(cli, stats):
    volume = np.lib.format.open_memmap("a.npy", "w+", np.float32, (1, 64, 512, 512))
    volume[0, 63, 7, :3] = [0.25, 0.5, 1.5]
    volume.flush()
    (channel,) = stats("a.npy", "--memory", "32M")["keys"]["image"]["intensities"]
    assert (channel["voxels"], channel["percentiles"]["50"]) == (3, 0.5)


def test_stats_is_offered_and_refuses_bad_flags(cli):
    cli("complete", "--", "stats", "--perc")
    assert cli.out == "--percentiles\n"
    assert "needs inputs" in cli("stats", status=2)
    assert "--percentiles" in cli("stats", "a.npy", "--percentiles", "5,101", status=2)


def test_value_counts_cuts_floats_to_their_bins_and_within_tells_them_apart(wide_pool):
    image = np.array([[[1, 1.001, 1.001, -3, np.nan, 9]], [[2, 2, -7, 0, 2, 9]]], np.float32)
    mask = np.array([[[1, 0, 1, 0, 1, 0]], [[0, -1, -1, 2, 0, 0]]], np.int8)
    counts, summary = wide_pool.submit("value_counts", image, mask, summary=True).result()
    assert counts.tolist() == [[0, -3, 1], [0, 1, 3], [1, -7, 1], [1, 0, 1], [1, 2, 3]]
    assert summary[:, [0, 1, 4, 6]].tolist() == [[4, 1, -3, 0], [5, 0, -7, 1]]
    finer = wide_pool.submit("value_counts", image, within=[[1], [5]]).result()
    assert finer.tolist() == [[0, 1, 1], [0, np.float32(1.001), 2]]
    with pytest.raises(corelane.InvalidError, match="the mask's shape"):
        wide_pool.submit("value_counts", image, mask[..., 1:]).result()
