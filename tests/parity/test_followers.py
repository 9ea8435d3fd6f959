"""Points and boxes stay on the same part of their image, through every spatial step."""

import itertools

import numpy as np
import pytest
import torch
from compare import meta, random_affine
from monai.apps.detection.transforms import dictionary as detection

import corelane

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")

SHAPE = (24, 28, 22)
FOLLOW = {"points": {"marks": "image"}, "boxes": {"box": "image"}}
LINEAR = {"mode": "linear"}
FOR_PICTURES = {"pad", "rand_augment", "random_affine", "random_crop", "random_resized_crop"}
FOR_PICTURES |= {"random_rotation", "trivial_augment_wide"}
SMOOTH = {"interpolation": "bilinear"}
# Each leaves the middle of its output inside its input, and blends linearly if at all.
STEPS = [
    ("affine", {"rotate_params": [0.4], "translate_params": [1.5, -2], "scale_params": [1.2]}),
    ("border_pad", {"spatial_border": 3, "mode": "mean"}),
    ("center_crop", {"size": [9, 14]}),
    ("center_spatial_crop", {"roi_size": 11}),
    ("crop_foreground", {"source_key": "label", "margin": 5}),
    ("divisible_pad", {"k": 9}),
    ("flip", {"spatial_axis": [0, -1]}),
    ("grid_split", {"grid": [2, 3]}),
    ("orientation", {"as_closest_canonical": True}),
    ("pad", {"padding": [1, 2, -3, 4], "fill": [5, 6]}),
    ("rand_augment", {"ops": ["ShearX", "TranslateY", "Rotate"], "num_ops": 1, **SMOOTH}),
    ("rand_affine", {"prob": 1, "rotate_range": [0.5], "shear_range": [0.2], "spatial_size": 15}),
    ("rand_axis_flip", {"prob": 0.7}),
    ("rand_crop_by_label_classes", {"spatial_size": 9, "num_classes": 2, "num_samples": 3}),
    ("rand_crop_by_pos_neg_label", {"spatial_size": 9, "num_samples": 3}),
    ("rand_flip", {"prob": 0.7}),
    ("rand_foreground_crop", {"spatial_size": 12, "overhang": 2}),
    ("rand_rotate", {"prob": 1, "range_x": 1, "range_z": 0.5, "keep_size": False}),
    ("rand_rotate90", {"prob": 1}),
    ("rand_spatial_crop", {"roi_size": 8, "random_size": True}),
    ("rand_spatial_crop_samples", {"roi_size": 8, "num_samples": 2}),
    ("rand_zoom", {"prob": 1, "min_zoom": 0.7, "max_zoom": 1.4, **LINEAR}),
    ("random_affine", {"degrees": 40, "translate": [0.1, 0.2], "shear": 9, "fill": 1, **SMOOTH}),
    ("random_crop", {"size": [26, 20], "padding": 2}),
    ("random_horizontal_flip", {"p": 0.7}),
    ("random_rotation", {"degrees": 90, "expand": True, **SMOOTH}),
    ("random_vertical_flip", {"p": 0.7}),
    ("random_resized_crop", {"size": 31, "scale": [0.4, 1], "antialias": False}),
    ("resample_to_match", {"key_dst": "other", "keys": ["image"], "padding_mode": "border"}),
    ("resize", {"spatial_size": 17, **LINEAR}),
    ("resize", {"spatial_size": 35, "align_corners": True, **LINEAR}),
    ("resize_with_pad_or_crop", {"spatial_size": 25}),
    ("rotate", {"angle": 0.3}),
    ("rotate90", {"k": 3}),
    ("spacing", {"pixdim": 1.3}),
    ("spatial_crop", {"roi_center": 10, "roi_size": 9}),
    ("spatial_pad", {"spatial_size": 31}),
    ("trivial_augment_wide", {"ops": "Rotate", "backend": "pillow", **SMOOTH}),
    ("zoom", {"zoom": 1.5, "keep_size": False, **LINEAR}),
    ("zoom", {"zoom": 0.77, **LINEAR}),
    ("zoom", {"zoom": 1.31, **LINEAR}),
]


def random_sample(rng, ndim):
    """Each element of the image holds its own index, so an output shows where it was taken."""
    shape, affine = SHAPE[:ndim], random_affine(rng) if ndim == 3 else np.diag([-2, 1.5, 1, 1])
    image = np.indices(shape, np.float32).view(corelane.Array)
    label = np.zeros((1, *shape), np.uint8).view(corelane.Array)
    label[(0, *[slice(3, 14)] * ndim)] = 1
    image.affine = label.affine = affine
    low = rng.uniform(0, 10, (4, ndim))
    boxes = np.hstack([low, low + rng.uniform(1, 12, low.shape)])
    return {"image": image, "label": label, "marks": rng.uniform(-3, 25, (5, ndim)), "box": boxes}


def shown_map(image):
    """From an index of the input to one of `image`, as the elements in its middle show it."""
    middle = np.array(image.shape[1:]) // 2
    start = np.array(image[:, *middle], float)
    ends = [image[:, *(middle + unit)] for unit in np.eye(len(middle), dtype=int)]
    back = np.linalg.inv(np.array(ends, float) - start)
    return lambda points: (points - start) @ back + middle


def assert_follow(given, got, move, tolerance):
    ndim = given["marks"].shape[1]
    np.testing.assert_allclose(got["marks"], move(given["marks"]), atol=tolerance)
    for box, moved in zip(given["box"], got["box"], strict=True):
        # Element i has the edges i and i + 1.
        corners = np.array(list(itertools.product(*box.reshape(2, ndim).T)))
        corners = move(corners - 0.5) + 0.5
        np.testing.assert_allclose(moved, [*corners.min(0), *corners.max(0)], atol=tolerance)


def test_the_steps_here_are_all_the_spatial_ones(pool):
    spatial = {op["name"] for op in pool.operations() if op["kind"] == "spatial"}
    bending = {"grid_distortion", "rand_2d_elastic", "rand_3d_elastic", "rand_grid_distortion"}
    on_axes = {"ensure_channel_first", "split_dim", "squeeze_dim", "transpose"}
    tested_apart = bending | on_axes | {"invert", "save_image"}
    assert {name for name, _ in STEPS} == spatial - tested_apart


def test_points_follow_axes_that_are_moved_or_split_but_not_added_or_dropped(pool):
    def run(step):
        sample = {"image": np.zeros((1, 2, 1, 6)), "marks": np.array([[1.0, 0, 3]])}
        return pool.submit(corelane.Pipeline([step], points={"marks": "image"}), sample).result()

    assert run({"transpose": [0, 3, 1, 2]})["marks"].tolist() == [[3, 1, 0]]
    parts = run({"split_dim": {"dim": 1, "list_output": True}})
    assert [part["marks"].tolist() for part in parts] == [[[1, 0, 3]], [[0, 0, 3]]]
    for step in {"squeeze_dim": 2}, "ensure_channel_first", {"transpose": [1, 0, 2, 3]}:
        with pytest.raises(corelane.InvalidError, match="'marks' cannot follow 'image'"):
            run(step)


@pytest.mark.parametrize(
    ("name", "params", "ndim"),
    [
        (*step, ndim)
        for step in STEPS
        for ndim in (2, 3)
        if ndim == 2 or step[0] not in FOR_PICTURES
    ],
)
def test_they_move_as_the_images_elements_do(pool, rng, name, params, ndim):
    pipeline = corelane.Pipeline([{name: params}], **FOLLOW)
    for seed in range(4):
        sample = random_sample(rng, ndim)
        if name == "resample_to_match":
            sample["other"] = sample["image"][:, 2:20:2, :3:-1]
        result = pool.submit(pipeline, sample, seed=seed).result()
        for patch in result if isinstance(result, list) else [result]:
            assert_follow(sample, patch, shown_map(patch["image"]), 2e-3)


@pytest.mark.parametrize("lazy", [False, True])
def test_points_keep_their_place_in_the_world_through_a_chain(pool, rng, lazy):
    # The others need a second key, or a least size.
    others = {"crop_foreground", "resample_to_match", "spatial_crop", *FOR_PICTURES}
    others |= {"rand_crop_by_pos_neg_label", "rand_spatial_crop"}
    others |= {"grid_split", "rand_crop_by_label_classes", "rand_spatial_crop_samples"}
    usable = [{name: params} for name, params in STEPS if name not in others]
    for seed in range(25):
        steps = [usable[i] for i in rng.integers(len(usable), size=4)]
        sample = random_sample(rng, 3)
        pipeline = corelane.Pipeline([*steps, "normalize_intensity"], lazy=lazy, **FOLLOW)
        got = pool.submit(pipeline, sample, seed=seed).result()
        to = np.linalg.inv(got["image"].affine) @ sample["image"].affine
        expected = sample["marks"] @ to[:3, :3].T + to[:3, 3]
        np.testing.assert_allclose(got["marks"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("step", "marks", "box"),
    [
        ({"flip": 0}, [[7, 1]], [[5, 0, 9, 2]]),
        ({"spatial_crop": {"roi_start": [3, 1], "roi_end": [8, 4]}}, [[-1, 0]], [[-2, -1, 2, 1]]),
        ({"resize": {"spatial_size": [20, 2]}}, [[4.5, 0.25]], [[2, 0, 10, 1]]),
        ({"rotate90": 1}, [[2, 2]], [[2, 1, 4, 5]]),
    ],
)
def test_whole_numbers_give_exact_places_and_nothing_is_clipped(pool, step, marks, box):
    sample = {"image": np.zeros((1, 10, 4)), "marks": [[2, 1]], "box": [[1, 0, 5, 2]]}
    got = pool.submit(corelane.Pipeline([step], **FOLLOW), sample).result()
    assert (got["marks"].tolist(), got["box"].tolist()) == (marks, box)


@pytest.mark.parametrize(
    ("step", "theirs"),
    [
        ({"flip": [0, 2]}, detection.FlipBoxd("image", "box", "image", [0, 2])),
        (
            {"rotate90": {"k": 1, "spatial_axes": [1, 2]}},
            detection.RotateBox90d("image", "box", "image", 1, (1, 2)),
        ),
        (
            {"zoom": {"zoom": 1.5, "keep_size": False}},
            detection.ZoomBoxd("image", "box", "image", [1.5] * 3, keep_size=False),
        ),
    ],
)
def test_boxes_are_monais(pool, rng, step, theirs):
    sample = random_sample(rng, 3)
    expected = theirs({"image": meta(sample["image"]), "box": torch.tensor(sample["box"])})
    got = pool.submit(corelane.Pipeline([step], **FOLLOW), sample).result()
    np.testing.assert_allclose(got["box"], expected["box"], atol=1e-4)


def test_they_follow_their_own_image_only(pool):
    sample = {"ct": np.zeros((1, 10, 4)), "pet": np.zeros((1, 5, 2)), "a": [[1, 1]], "b": [[1, 1]]}
    steps = [{"flip": {"spatial_axis": 0, "keys": ["pet"]}}]
    got = pool.submit(corelane.Pipeline(steps, points={"a": "ct", "b": "pet"}), sample).result()
    assert (got["a"].tolist(), got["b"].tolist()) == ([[1, 1]], [[3, 1]])


@pytest.mark.parametrize("cache", [None, "memory", "folder"])
def test_a_loader_moves_them_from_files_and_through_its_cache(pool, rng, tmp_path, cache):
    samples = [random_sample(rng, 3) for _ in range(3)]
    for count, sample in enumerate(samples):
        sample["box"] = sample["box"][:count]
        np.save(tmp_path / f"{count}.npy", sample["marks"])
    items = [{**sample, "marks": tmp_path / f"{i}.npy"} for i, sample in enumerate(samples)]
    steps = [{"spacing": 1.3}, {"rand_spatial_crop": 7}, {"rand_flip": 0.5}]
    options = {"cache": tmp_path / "cache" if cache == "folder" else cache, "unequal": "list"}
    pipeline = corelane.Pipeline(steps, **FOLLOW)
    with corelane.DataLoader(items, pipeline, 3, pool=pool, output="numpy", **options) as loader:
        for (batch,) in [loader] * 4:
            for row, sample in enumerate(samples):
                got = {key: rows[row] for key, rows in batch.items()}
                assert_follow(sample, got, shown_map(got["image"]), 2e-3)


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ({"marks": np.zeros((2, 2))}, "marks"),
        ({"marks": np.zeros((2, 6))}, "marks"),
        ({"box": np.zeros((2, 3))}, "box"),
        ({"box": np.zeros((2, 6)), "image": None}, "box: .*no key 'image'"),
    ],
)
def test_what_does_not_fit_its_image_is_refused_by_name(pool, sample, words):
    sample = {"image": np.zeros((1, 4, 4, 4)), "ct": np.zeros((1, 4, 4, 4)), **sample}
    sample = {key: value for key, value in sample.items() if value is not None}
    with pytest.raises(corelane.InvalidError, match=words):
        pool.submit(corelane.Pipeline(["flip"], **FOLLOW), sample).result()
