"""corelane.DataLoader in a PyTorch program: beside its loader, and training."""

import pathlib
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from compare import assert_same

import corelane

ITEMS = [
    {"image": np.full((1, 12, 10, 11), i, np.float32), "class": i, "w": i / 2} for i in range(7)
]


def test_batches_are_those_of_a_stock_loader_that_runs_beside_ours(two_torch_threads):
    stock = torch.utils.data.DataLoader(ITEMS, batch_size=3, num_workers=1)
    with corelane.DataLoader(ITEMS, batch_size=3, cache="memory") as loader:
        assert len(loader) == len(stock)
        for _ in range(2):  # the second pass forks while our batches are under way
            for ours, theirs in zip(loader, stock, strict=True):
                assert list(ours) == list(theirs)
                for key in theirs:
                    assert isinstance(ours[key], torch.Tensor)
                    assert_same(ours[key], theirs[key])
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("count", [2, 10, 12])
def test_shards_are_distributed_samplers(pool, count, drop_last):
    for rank in range(5):
        sharding = "drop" if drop_last else "pad"
        loader = corelane.DataLoader(
            range(count), pool=pool, rank=rank, world_size=5, sharding=sharding
        )
        sampler = torch.utils.data.DistributedSampler(range(count), 5, rank, False, 0, drop_last)
        assert [batch["image"].item() for batch in loader] == list(sampler)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_pinned_batches_reach_the_gpu(pool):
    with corelane.DataLoader(ITEMS, batch_size=7, pool=pool, pin_memory=True) as loader:
        (batch,) = loader
    assert all(rows.is_pinned() for rows in batch.values())
    assert batch["image"].to("cuda", non_blocking=True).mean().item() == pytest.approx(3)


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine with no GPU")
def test_pinning_without_a_gpu_is_a_warning_as_in_pytorch(pool):
    with pytest.warns(UserWarning, match="no accelerator"):
        loader = corelane.DataLoader(ITEMS, batch_size=7, pool=pool, pin_memory=True)
    assert next(iter(loader))["class"].tolist() == list(range(7))


@pytest.mark.filterwarnings("ignore:pin_memory is set")
def test_pinning_works_with_the_output_that_its_refusal_names(pool):
    options = {"batch_size": 7, "pool": pool, "pin_memory": True}
    with pytest.raises(corelane.InvalidError, match='needs output="torch"'):
        corelane.DataLoader(ITEMS, output="numpy", **options)
    (batch,) = corelane.DataLoader(ITEMS, output="torch", **options)
    assert batch["class"].tolist() == list(range(7))
    assert batch["class"].is_pinned() == torch.accelerator.is_available()


def test_the_unet_example_learns(build, tmp_path):
    subprocess.run([build / "examples/phantoms", tmp_path, "5", "64"], check=True)
    example = pathlib.Path(__file__).parents[2] / "examples/train_unet.py"
    output = subprocess.check_output([sys.executable, example, tmp_path, "--epochs=30"], text=True)
    assert float(re.findall(r"Dice ([\d.]+)", output)[-1]) > 0.8
