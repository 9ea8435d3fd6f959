"""Python steps that use PyTorch and MONAI."""

import os

import monai.transforms as mt
import numpy as np
import pytest
import torch
from monai.data import MetaTensor

import corelane

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(scope="module")
def pool():
    with corelane.Pool(threads_per_worker=1) as pool:
        yield pool


def test_tensors_of_any_kind_come_back_equal(pool):
    big = torch.arange(120000.0).reshape(300, 400)
    tensors = [big, big.T, big.bfloat16(), big > 9, big[0, 0], big[:0], big.to(torch.complex64)]
    tensors += [big[:2].to_sparse(), torch.nn.Parameter(big[:2]), (1j * big).conj()]
    for given, together in zip(tensors, pool.submit(list, tensors).result(), strict=True):
        for got in together, pool.submit(lambda x: x, given).result():
            assert isinstance(got, torch.Tensor)
            torch.testing.assert_close(got, given, rtol=0, atol=0)


def test_a_metatensor_crosses_kernels_with_its_metadata_and_their_affine(pool):
    affine = torch.diag(torch.tensor([2.0, 3, 4, 1], dtype=torch.float64))
    image = MetaTensor(torch.rand(1, 4, 5, 6), affine=affine, meta={"site": "a"})

    def check(sample):
        got, expected = sample["image"], mt.Flip(0)(image)
        assert (type(got), got.meta["site"]) == (MetaTensor, "a")
        torch.testing.assert_close((got, got.affine), (expected, expected.affine))
        return {"image": mt.Flip(0)(got)}

    pipeline = corelane.Pipeline([lambda _: {"image": image}, {"flip": 0}, check])
    result = pool.submit(pipeline, np.zeros(1)).result()
    np.testing.assert_array_equal(result, image)
    np.testing.assert_array_equal(result.affine, affine)


def test_draws_of_pytorch_and_monai_are_the_same_for_any_number_of_workers():
    shared, own = mt.RandShiftIntensity(1.0, prob=1.0), mt.RandShiftIntensity(1.0, prob=1.0)
    own.set_random_state(0)

    def draw(sample):
        zero = torch.zeros(1, 1)
        return {"draws": torch.cat([torch.rand(1, 1), shared(zero), own(zero)]).as_tensor()}

    steps = [draw, mt.Compose([mt.RandGaussianNoised("noise", 1.0, allow_missing_keys=True)])]
    steps.insert(1, lambda sample: {**sample, "noise": torch.zeros(1, 1)})
    runs = []
    for count in 1, 2, 8:
        with corelane.DataLoader(
            range(8), corelane.Pipeline(steps), 8, num_workers=count
        ) as loader:
            runs.append(torch.stack([torch.cat([*b.values()], 1) for _ in "12" for b in loader]))
    assert torch.equal(runs[0], runs[1])
    assert torch.equal(runs[0], runs[2])
    assert len(runs[0].unique()) == 2 * 8 * 4


@pytest.mark.parametrize("threads", [1, 2])
def test_a_worker_has_its_lanes_threads_even_after_the_host_has_used_openmp(
    two_torch_threads, threads
):
    def work():
        total = (torch.ones(2000, 2000) + 1).sum().item()
        return total, torch.get_num_threads(), os.environ["OMP_NUM_THREADS"]

    work_in_the_host = (torch.ones(2000, 2000) + 1).sum().item()
    with corelane.Pool(1, threads, oversubscribe=True) as pool:
        assert pool.submit(work).result(timeout=60) == (work_in_the_host, threads, str(threads))
    assert torch.get_num_threads() == 2
