"""examples/pipelines/nnunet_3d.yaml, beside batchgeneratorsv2."""

import nnunet
import numpy as np
import pytest
import torch
import yaml
from compare import assert_close, assert_same, random_array, strided
from scipy import stats

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::corelane.PoolWarning")

STEPS = yaml.safe_load(nnunet.PIPELINE.read_text())["steps"]
DRAWS = 1500


@pytest.fixture(autouse=True)
def seeded_reference():
    np.random.seed(0)
    torch.manual_seed(0)


def changed(step, **params):
    ((name, own),) = step.items()
    return {name: own | params}


def ours_drawn(pool, steps, sample, count=DRAWS):
    return list(pool.map(Pipeline(steps), [sample] * count, seed=3))


def assert_same_distribution(ours, theirs):
    """Each has a row of measures for each draw."""
    ours, theirs = (np.reshape(each, (len(each), -1)).round(3) for each in (ours, theirs))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-3 / ours.shape[1]


def test_with_fixed_draws_a_real_scan_gives_the_references_patch(pool, data):
    image = pool.load(data / "nifti/ts_ct.nii.gz")[:, 20:100, 10:90, 20:100]
    label = pool.load(data / "nifti/ts_ct_label.nii.gz")[:, 20:100, 10:90, 20:100]
    image = np.concatenate([image / 300, np.abs(image) / 100], dtype=np.float32)
    label = np.array(label, np.int16)
    steps, transforms = nnunet.with_fixed_draws(48)
    ours = pool.submit(Pipeline(steps), {"image": image, "label": label}).result()
    assert len(np.unique(ours["label"])) > 14
    nnunet.assert_same_patch(
        ours, nnunet.apply(transforms, torch.tensor(image), torch.tensor(label))
    )


def test_a_loader_gives_patches_with_their_smaller_labels(pool, data):
    item = {"image": data / "nifti/ts_ct_sm.nii.gz", "label": data / "nifti/ts_ct_sm_label.nii.gz"}
    pipeline, epochs = Pipeline.load(nnunet.PIPELINE), []
    for cache in None, "memory":
        with corelane.DataLoader(
            [item] * 2, pipeline, batch_size=2, cache=cache, pool=pool, seed=1
        ) as loader:
            epochs.append(
                [{k: v.clone() for k, v in batch.items()} for _ in range(3) for batch in loader]
            )
    for batch, cached in zip(*epochs, strict=True):
        assert (
            batch["image"].shape == (2, 1, 128, 128, 128) and batch["image"].dtype == torch.float32
        )
        assert_close(cached["image"], batch["image"])
        for level, key in enumerate(nnunet.LABEL_KEYS):
            taken = slice(2**level // 2, None, 2**level)
            assert_same(cached[key], batch["label"][..., taken, taken, taken])


@pytest.mark.parametrize("has_foreground", [True, False])
def test_patches_are_placed_by_nnunets_rule(pool, has_foreground):
    label = np.zeros((1, 30, 9, 41), np.uint8)
    label[0, 27:, :2, :3], label[0, 1, 8, 20] = 3 * has_foreground, 9 * has_foreground
    crop = changed(STEPS[0], spatial_size=20, overhang=4)
    patches = ours_drawn(pool, [crop], {"label": pool.array(label, affine=np.eye(4))})
    ours = np.array([patch["label"].affine[:3, 3] for patch in patches], int)
    locations = [np.argwhere(label[0] == each) for each in np.unique(label)[1:]]
    theirs = np.array([nnunet.patch_start(label.shape[1:], 20, 12, locations) for _ in patches])
    assert_same_distribution(ours, theirs)
    assert_same([ours.min(0), ours.max(0)], [theirs.min(0), theirs.max(0)])
    for patch, start in zip(patches[:50], ours, strict=False):
        assert_same(patch["label"], nnunet.padded_crop(torch.tensor(label), start, 20))


def test_rotation_and_scaling_are_drawn_as_by_the_reference(pool):
    volume = pool.array(np.zeros((1, 2, 2, 2), np.float32), affine=np.eye(4))
    patches = ours_drawn(
        pool, [changed(STEPS[1], spatial_size=2)], {"image": volume, "label": volume}
    )
    drawn = (nnunet.warp(2).get_parameters(image=volume)["affine"] for _ in patches)
    sides = (
        [patch["image"].affine[:3, :3] for patch in patches],
        [np.eye(3) if m is None else m.T for m in drawn],
    )
    assert_same_distribution(
        *(
            [[*m.flat, np.linalg.det(m), abs(m[0, 1]) * abs(np.linalg.det(m) - 1)] for m in side]
            for side in sides
        )
    )


@pytest.mark.parametrize("number", range(7))
def test_each_intensity_step_is_drawn_as_by_the_reference(pool, rng, number):
    image = rng.gamma(2, 1, (2, 9, 10, 11)).astype(np.float32)
    reference, step = nnunet.intensity_steps()[number], STEPS[2 + number]
    assert next(iter(step.values()))["prob"] == reference.apply_probability
    ours = ours_drawn(pool, [changed(step, prob=1)], pool.array(image), 400)
    theirs = [reference.transform(image=torch.tensor(image))["image"].numpy() for _ in ours]

    def measures(result):
        change = np.asarray(result) - image
        first, second = change.std((1, 2, 3))
        extremes = [change[0].max(), change[1].min(), change[0, 0, 0, 0], change[1, 4, 5, 6]]
        return [first, second, *extremes, *([] if number == 0 else [first - second])]

    assert_same_distribution(*([measures(each) for each in side] for side in (ours, theirs)))


def test_each_axis_is_mirrored_by_a_draw_of_its_own(pool):
    image = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)
    ours = ours_drawn(pool, STEPS[9:12], image, 400)
    assert_same_distribution(
        ours, [nnunet.mirror()(image=torch.tensor(image))["image"].numpy() for _ in ours]
    )


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_blur_and_low_resolution_match_in_any_region_and_layout(pool, rng, axes):
    for _ in range(8):
        image = random_array(rng, (3, *rng.integers(9, 60, axes)))
        sigma, zoom = float(rng.uniform(0.2, 2.5)), float(np.float32(rng.uniform(0.1, 1)))
        for step, reference in [
            (
                {"rand_gaussian_blur": {"prob": 1, "sigma_range": [sigma] * 2}},
                nnunet.GaussianBlurTransform(sigma),
            ),
            (
                {"rand_low_resolution": {"prob": 1, "zoom_range": [zoom] * 2}},
                nnunet.SimulateLowResolutionTransform(zoom, False, True, ()),
            ),
        ]:
            shared = strided(pool, rng, image)
            whole = pool.submit(Pipeline([step]), shared).result()
            assert_close(whole, reference(image=torch.tensor(image))["image"])
            ends = [sorted(rng.choice(n + 1, 2, replace=False)) for n in image.shape[1:]]
            part = pool.submit(Pipeline([step, {"spatial_crop": {"roi_slices": ends}}]), shared)
            assert_same(part.result(), whole[:, *(slice(*each) for each in ends)])
