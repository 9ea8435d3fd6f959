"""corelane.worker_init, in PyTorch's and MONAI's own loaders."""

import os
import pickle

import monai
import numpy as np
import pytest
import threadpoolctl
import torch

import corelane

pytestmark = [
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:This DataLoader"),
]


class Surroundings(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        blas = [entry for entry in threadpoolctl.threadpool_info() if entry["user_api"] == "blas"]
        threads = {torch.get_num_threads(), *(entry["num_threads"] for entry in blas)}
        return os.sched_getaffinity(0), threads, os.environ.get("SEEN_BY")


def surroundings(workers, init):
    loader = torch.utils.data.DataLoader(
        Surroundings(), None, num_workers=workers, worker_init_fn=init, timeout=60
    )
    return list(zip(*loader, strict=True))


@pytest.mark.needs_linux_back_end("pinning")
def test_workers_get_cores_of_their_own_and_the_host_keeps_its_settings(two_torch_threads):
    before = Surroundings()[0]
    cpus, threads, _ = surroundings(2, pickle.loads(pickle.dumps(corelane.worker_init())))
    assert cpus[0].isdisjoint(cpus[1])
    assert cpus[0] | cpus[1] <= before[0]
    assert threads == ({1}, {1})
    assert Surroundings()[0] == before


def test_a_wide_worker_gets_its_budget_and_then_the_users_function_runs():
    init = corelane.worker_init(2, then=lambda worker: os.environ.update(SEEN_BY=str(worker)))
    cpus, threads, seen_by = surroundings(1, init)
    assert (len(cpus[0]) >= 2, threads[0], seen_by[0]) == (True, {2}, "0")


def test_monais_random_transforms_still_differ_between_workers():
    noise = monai.transforms.Compose([monai.transforms.RandGaussianNoise(prob=1)])
    dataset = monai.data.Dataset([np.zeros(8, np.float32)] * 2, noise)
    first, second = monai.data.DataLoader(dataset, 2, worker_init_fn=corelane.worker_init())
    assert not torch.equal(first, second)
