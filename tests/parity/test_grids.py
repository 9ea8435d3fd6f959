"""Keys on different grids, and one key read from a file or from a cache."""

import nibabel
import numpy as np
import pytest
from compare import assert_close, assert_same, assert_same_affine, meta, random_affine, random_array
from monai import transforms as mt

import corelane


@pytest.mark.parametrize(
    ("step", "theirs"),
    [
        ({"spacing": [2, 2, 3]}, mt.Spacingd(["ct", "pet"], (2, 2, 3), ensure_same_shape=False)),
        ({"resize": {"spatial_size": [9, 8, 7]}}, mt.Resized(["ct", "pet"], (9, 8, 7))),
        ({"orientation": "LPS"}, mt.Orientationd(["ct", "pet"], "LPS", labels=None)),
    ],
)
def test_one_step_takes_a_pet_and_a_ct_on_different_grids(pool, rng, step, theirs):
    sample = {
        "ct": pool.array(random_array(rng, (1, 30, 28, 20)), affine=np.diag([1, 1, 2, 1])),
        "pet": pool.array(random_array(rng, (1, 9, 8, 12)), affine=np.diag([-4, 4, 3.3, 1])),
    }
    ours = pool.submit(corelane.Pipeline([step]), sample).result()
    for key, expected in theirs({key: meta(array) for key, array in sample.items()}).items():
        assert_close(ours[key], expected)
        assert_same_affine(ours[key], expected)


def test_a_step_that_cuts_one_box_from_all_keys_refuses_different_grids(pool):
    sample = {"ct": np.ones((1, 30, 28, 20)), "pet": np.ones((1, 9, 8, 12))}
    pipeline = corelane.Pipeline([{"crop_foreground": "ct"}])
    with pytest.raises(corelane.InvalidError, match=r"crop_foreground.*pet"):
        pool.submit(pipeline, sample).result()


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("before", [[], [{"orientation": "RAS"}, {"spacing": 1.1}]], ids=len)
def test_a_cache_changes_no_label_and_only_the_rounding_of_an_image(
    pool, rng, tmp_path, before, lazy
):
    item, affine = {key: tmp_path / f"{key}.nii" for key in ("image", "label")}, random_affine(rng)
    nibabel.save(nibabel.Nifti1Image(rng.random((70, 64, 50), np.float32), affine), item["image"])
    labels = rng.integers(0, 200, (70, 64, 50), np.uint8)
    nibabel.save(nibabel.Nifti1Image(labels, affine), item["label"])
    warp = {"prob": 1, "rotate_range": [0.5] * 3, "scale_range": [0.2] * 3, "spatial_size": 64}
    pipeline = corelane.Pipeline([*before, {"rand_affine": warp}], lazy=lazy)

    def epochs(**cache):
        with corelane.DataLoader([item], pipeline, pool=pool, output="numpy", **cache) as loader:
            return [batch for _ in range(4) for batch in loader]

    uncached, in_memory = epochs(), epochs(cache="memory")
    for batches in (
        epochs(cache=tmp_path / "cache"),
        epochs(cache="memory", cache_limit=1),
        uncached,
    ):
        for batch, other in zip(batches, in_memory, strict=True):
            assert_same(batch["label"], other["label"])
            assert_close(batch["image"], other["image"], 4 * np.finfo(np.float32).eps)
