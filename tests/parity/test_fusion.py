"""A pipeline gives the bytes of its steps run as separate jobs, whatever it fuses or skips."""

import pytest
from compare import ALL_TYPES, assert_same, random_array, random_shape, strided

import corelane


def random_step(rng, values):
    """A step that suits `values`, and whose draws, if it has any, are fixed."""
    channels, shape = len(values), values.shape[1:]
    by_channel = bool(rng.integers(2))
    window = {"b_min": 0, "b_max": 100, "clip": True}
    start = [int(rng.integers(n // 3 + 1)) for n in shape]
    steps = [
        ("flip", {"spatial_axis": int(rng.integers(len(shape)))}),
        ("rotate90", {"k": int(rng.integers(1, 4))}),
        ("spatial_crop", {"roi_start": start, "roi_end": list(shape)}),
        ("spatial_pad", {"spatial_size": [n + 3 for n in shape]}),
        # Not a blending mode, whose rounding follows the order of the axes in memory.
        ("zoom", {"zoom": 1.3, "mode": "nearest", "keep_size": False}),
        ("cast", {"dtype": str(rng.choice(ALL_TYPES))}),
        ("to_dtype", {"dtype": "float32", "scale": True}),
        ("clamp", {"min": 1, "max": float(rng.choice([90, 50.5]))}),
        ("scale_intensity_range", {"a_min": -2, "a_max": 300, **window}),
        ("scale_intensity_range_percentiles", {"lower": 5, "upper": 90, **window}),
        ("rand_shift_intensity", {"offsets": [3, 3], "prob": 1, "channel_wise": by_channel}),
        ("as_discrete", {"threshold": 2}),
        ("map_label_value", {"orig_labels": [0, 1], "target_labels": [1, 0]}),
    ]
    if channels <= 4:
        steps.append(("rgb", {}))
    if values.dtype.kind == "f":
        means = rng.uniform(0, 9, channels).tolist()
        steps += [("sigmoid", {}), ("normalize", {"mean": means, "std": 0.3})]
    return steps[rng.integers(len(steps))]


def stored(pool, rng, values, folder):
    """The same sample for every job: in memory at any strides, or in a file of any format."""
    suffixes = [None, None, "npy", "nii", "nii.gz"]
    if values.dtype == "uint8" and values.ndim == 3 and len(values) in (1, 3):
        suffixes = ["png", "jpg"]
    suffix = suffixes[rng.integers(len(suffixes))]
    if suffix is None:
        return strided(pool, rng, values)
    pool.save(values, folder / f"sample.{suffix}")
    return folder / f"sample.{suffix}"


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32", "float64"])
def test_a_random_chain_equals_its_steps(pool, rng, tmp_path, dtype):
    for _ in range(30):
        shape = (rng.choice([1, 3, 20]), *random_shape(rng, rng.integers(2, 4), 3, 25))
        sample = stored(pool, rng, random_array(rng, shape, dtype), tmp_path)
        steps, values = [], pool.submit(corelane.Pipeline(), sample).result()
        while len(steps) < 6:
            name, params = random_step(rng, values)
            if values.label and name not in ("flip", "rotate90", "spatial_crop", "spatial_pad"):
                break
            steps.append({name: params})
            values = pool.submit(corelane.Pipeline(steps[-1:]), values).result()
        try:
            assert_same(pool.submit(corelane.Pipeline(steps), sample).result(), values)
        except (AssertionError, corelane.Error) as error:
            error.add_note(f"{shape} from {type(sample).__name__} through {steps}")
            raise
