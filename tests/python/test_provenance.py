"""What a file's header said stays with a result, for as long as its view is the worker's."""

import numpy as np
import pytest

import corelane

NOTE = b"second run"
NOTE_AT = slice(148, 148 + len(NOTE))  # a NIfTI-1 header's description


@pytest.fixture(params=[4, 40], ids=["in the frame", "in shared memory"])
def scan(request, pool, tmp_path):
    path = tmp_path / "scan.nii"
    pool.save(np.ones((1, *[request.param] * 3), np.float32), path, affine=np.diag([2, 2, 2, 1]))
    content = bytearray(path.read_bytes())
    content[NOTE_AT] = NOTE
    path.write_bytes(content)
    return path


@pytest.fixture
def has_note(pool, tmp_path):
    def check(values):
        pool.save(values, tmp_path / "saved.nii")
        return (tmp_path / "saved.nii").read_bytes()[NOTE_AT] == NOTE

    return check


def test_it_goes_from_job_to_job_in_a_future_or_an_array(pool, scan, has_note):
    assert has_note(pool.submit("flip", pool.submit("flip", scan)))
    assert has_note(pool.submit("flip", pool.load(scan)).result()[...])


def test_another_view_or_affine_forgets_it(pool, scan, has_note):
    array = pool.load(scan)
    for view in array[:, 1:], array[:, ::-1], array.transpose(0, 2, 1, 3), array.view(np.int32):
        assert not has_note(view)
    assert has_note(array)
    array.affine = np.eye(4)
    assert not has_note(array)


@pytest.mark.parametrize("scan", [40], indirect=True)
def test_an_array_that_a_job_has_written_into_forgets_it(pool, scan, has_note):
    array = pool.load(scan)
    pool.submit("flip", np.zeros(array.shape, np.float32), out=array).result()
    assert not array.any() and not has_note(array)


def test_a_loaders_item_starts_its_history_as_it_is(pool, scan):
    item = pool.submit("center_spatial_crop", scan, roi_size=3).result()
    with corelane.DataLoader([item], pool=pool, output="numpy") as loader:
        (batch,) = loader
    assert batch.meta["image"]["original_shape"] == [(1, 3, 3, 3)]
