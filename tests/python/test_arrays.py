"""Arrays on their way in and out: shared memory, views, affines and other libraries' tensors."""

import copy
import gc
import pickle

import numpy as np
import pytest

import corelane

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
AFFINE = np.array([[0, 2, 0, 10], [-1, 0, 0, 20], [0, 0.5, 3, 30], [0, 0, 0, 1]])
VIEWS = {
    "whole": lambda x: x,
    "crop": lambda x: x[:, 3:20, 5:, :7],
    "flip": lambda x: np.flip(x, (1, 3)),
    "steps": lambda x: x[1:, ::2, 20:2:-3],
    "transpose": lambda x: x.transpose(0, 3, 1, 2),
    "turn": lambda x: np.rot90(x, axes=(1, 2)),
    "slice": lambda x: x[:, :, 4:5],
    "one channel": lambda x: x[1][None],
}


def echo(pool, values):
    """What a worker sees."""
    return pool.submit(corelane.Pipeline(), values).result()


@pytest.fixture
def volume(pool):
    """Each voxel holds its own flat index."""
    return pool.array(np.arange(2 * 30 * 40 * 50).reshape(2, 30, 40, 50), affine=AFFINE)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (3,), (40, 500)])
def test_every_type_and_size_makes_the_round_trip(pool, rng, dtype, shape):
    values = np.asarray(rng.integers(0, 100, shape), dtype)
    for given in values, pool.array(values):
        result = echo(pool, given)
        assert (result.shape, result.dtype) == (values.shape, values.dtype)
        assert np.array_equal(result, values)


def test_foreign_byte_order_and_unaligned_data_are_converted(pool):
    swapped = np.arange(5, dtype=">f4")
    unaligned = np.frombuffer(b"\0" + np.arange(5.0).tobytes(), offset=1)
    for values in swapped, unaligned:
        assert echo(pool, values).tolist() == [0, 1, 2, 3, 4]
        assert pool.array(values).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.zeros(2, complex), "complex128"),
        (np.zeros((1,) * 9), "9 axes"),
        (np.ma.masked_all(3), "mask"),
        ([[1, 2], [3]], "list"),
        (None, "NoneType"),
    ],
)
def test_what_cannot_be_a_tensor_is_named(pool, values, words):
    with pytest.raises(corelane.InvalidError, match=words):
        echo(pool, values)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_has_the_affine_that_keeps_its_voxels_in_place(pool, volume, view):
    part = view(volume)
    original = np.stack([*np.unravel_index(part[0].ravel(), volume.shape)[1:]])
    own = np.indices(part.shape[1:]).reshape(3, -1)
    world = AFFINE[:3, :3] @ original + AFFINE[:3, 3:]
    assert np.allclose(part.affine[:3, :3] @ own + part.affine[:3, 3:], world)
    seen = echo(pool, part)
    assert np.array_equal(seen, part)
    assert np.array_equal(seen.affine, part.affine)


def test_an_affine_set_on_a_view_follows_into_its_own_views(volume):
    flipped = volume[:, ::-1]
    flipped.affine = np.eye(4)
    assert flipped[:, 2:, 3:, 4:].affine[:3, 3].tolist() == [2, 3, 4]
    assert np.array_equal(volume.affine, AFFINE)


def test_copies_and_arithmetic_keep_the_affine(volume):
    kept = [volume.copy(), volume.astype("f4"), volume * 2, volume > 5, copy.deepcopy(volume)]
    for array in [*kept, pickle.loads(pickle.dumps(volume))]:
        assert np.array_equal(array.affine, AFFINE)
    assert np.isscalar(volume.sum())
    volume.label, out = True, volume.copy()
    out.affine = np.eye(4)
    assert np.add(volume, 1, out=out) is out
    assert np.array_equal(out.affine, np.eye(4))
    assert not (volume / 2).label


def test_an_affine_that_would_be_wrong_is_dropped(volume):
    shuffled = volume[:, np.arange(30)[::-1]]
    for array in [
        shuffled,
        np.roll(volume, 1, 1),
        volume[0],
        volume.T,
        volume.reshape(2, 40, 30, 50),
    ]:
        assert getattr(array, "affine", None) is None


def test_a_wrong_affine_is_refused(volume):
    with pytest.raises(corelane.InvalidError, match=r"4x4, not of shape \(3, 4\)"):
        volume.affine = AFFINE[:3]
    with pytest.raises(corelane.InvalidError, match="finite"):
        volume.affine = AFFINE * np.nan


def test_views_of_shared_arrays_take_no_more_shared_memory():
    with corelane.Pool(workers=1, memory="64M") as pool:
        large = pool.empty((1, 4000, 3000))
        large[...] = np.arange(3000)
        wide = np.broadcast_to(large[:, :1], (1, 100_000, 3000))
        corner = {"roi_start": [0, 0], "roi_end": [2, 2]}
        for view in large[:, ::-1, 1:], large.transpose(0, 2, 1), np.asarray(large), wide:
            assert np.array_equal(
                pool.submit("spatial_crop", view, **corner).result(), view[:, :2, :2]
            )
        with pytest.raises(corelane.NoMemoryError):
            pool.submit("spatial_crop", large.copy(), **corner).result()


def test_an_ordinary_array_may_change_as_soon_as_submit_returns(pool):
    values = np.ones(1_000_000, np.float32)
    future = pool.submit("add", values, values)
    values[:] = 5
    assert (future.result() == 2).all()


def test_a_view_keeps_its_memory_after_the_future_and_the_pool_are_gone(pool):
    with corelane.Pool(workers=1) as other:
        tail = other.submit("add", np.arange(100_000.0), np.ones(1)).result()[-2:]
        for _ in range(5):
            other.submit("add", np.zeros(100_000), np.zeros(1)).result()
    del other
    gc.collect()
    assert tail.tolist() == [99_999, 100_000]
    assert echo(pool, tail).tolist() == [99_999, 100_000]


def test_a_result_is_written_into_the_array_given_as_out(pool):
    batch = pool.array(np.zeros((3, 5000), np.float32))
    pool.submit("sigmoid", np.zeros(5000, np.float32), out=batch[1]).result()
    assert batch.mean(axis=1).tolist() == [0, 0.5, 0]
    with pytest.raises(corelane.InvalidError, match="shared"):
        pool.submit("sigmoid", batch[0], out=np.zeros(5000, np.float32)).result()


def test_a_saved_scan_loads_with_its_values_and_affine(pool, volume, tmp_path):
    path = tmp_path / "naïve scan.nii.gz"
    pool.save(volume[:, 2:].astype(np.int32), path)
    scan = pool.load(path, label=True)
    assert np.array_equal(scan, volume[:, 2:])
    assert np.allclose(scan.affine, volume[:, 2:].affine)
    assert scan.label
    pool.save(pool.submit("flip", scan, spatial_axis=0), path, affine=np.diag([2, 2, 2, 1]))
    assert np.array_equal(pool.load([path, path]).affine, np.diag([2, 2, 2, 1]))


def test_a_label_is_never_blended(pool):
    label = pool.array([[0, 10]], np.uint8, label=True)
    zoomed = pool.submit("zoom", label, zoom=2, keep_size=False).result()
    assert (zoomed.tolist(), zoomed.dtype, zoomed.label) == ([[0, 0, 10, 10]], np.uint8, True)


def test_anything_with_dlpack_is_an_input_and_results_export_it(pool):
    class Foreign:
        def __dlpack__(self, **options):
            return np.arange(6.0)[::2].__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    result = echo(pool, Foreign())
    assert result.tolist() == [0, 2, 4]
    assert np.shares_memory(np.from_dlpack(result), result)


def test_torch_tensors_are_inputs(pool):
    torch = pytest.importorskip("torch")
    weights = torch.arange(6.0, requires_grad=True).reshape(2, 3).T
    assert echo(pool, weights).tolist() == weights.tolist()
    assert echo(pool, weights > 2).dtype == bool
    with pytest.raises(corelane.InvalidError, match="BFloat16"):
        echo(pool, weights.bfloat16())


def test_a_metatensor_brings_its_affine(pool):
    monai = pytest.importorskip("monai")
    scan = monai.data.MetaTensor(np.zeros((1, 2, 3, 4)), affine=AFFINE)
    assert np.array_equal(echo(pool, scan).affine, AFFINE)
