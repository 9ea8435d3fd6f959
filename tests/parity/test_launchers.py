"""Two real ranks, under torchrun, Lightning and `mp.spawn`, that talk by gloo on loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist

import corelane

REPORT = """
import json, os, sys, warnings, numpy as np, torch, torch.distributed as dist, corelane
warnings.simplefilter("error", corelane.PoolWarning)
ITEMS = [np.full((1, 40, 40), i, np.float32) for i in range(22)]

def report(rank, pool, **seen):
    pids = [worker["pid"] for worker in pool.status()["workers"]]
    cpus = [cpu for pid in pids for cpu in os.sched_getaffinity(pid)]
    with open(f"rank{rank}.json", "w") as file:
        json.dump({"cpus": cpus, "memory": pool.plan()["memory"]["bytes"], **seen}, file)
"""

# torchrun's own store would listen on every address. It takes over one that is open in its process.
TORCHRUN = """
if "RANK" in os.environ:
    dist.init_process_group("gloo")
    with corelane.DataLoader(ITEMS, batch_size=4, shuffle=True, seed=3) as loader:
        epochs = [[i for batch in loader for i in batch.meta["image"]["index"]] for _ in range(2)]
        report(dist.get_rank(), loader.pool, epochs=epochs)
    dist.barrier()
    dist.destroy_process_group()
else:
    import socket, torch.distributed.run as torchrun
    listener = socket.create_server(("127.0.0.1", 0))
    (host, port), descriptor = listener.getsockname(), listener.detach()
    store = dist.TCPStore(host, port, 1, True, multi_tenant=True, master_listen_fd=descriptor)
    meeting = [f"--master-addr={host}", f"--master-port={port}"]
    torchrun.main(["--nproc-per-node=2", *meeting, __file__])
"""

LIGHTNING = """
import lightning

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.epochs, self.validated = [[], []], []

    def training_step(self, batch):
        indices = batch.meta["image"]["index"]
        assert indices == batch["image"][:, 0, 0, 0].tolist()
        assert batch["image"].dtype == torch.float64
        self.epochs[self.current_epoch] += indices
        return (batch["image"] * self.weight).mean()

    def validation_step(self, batch):
        self.validated += batch.meta["image"]["index"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

training = corelane.DataLoader(ITEMS, batch_size=4, shuffle=True, seed=3)
validation = corelane.DataLoader(ITEMS[:6], pool=training.pool)
length_before_fit, model = len(training), Model()
trainer = lightning.Trainer(
    accelerator="cpu", devices=2, strategy="ddp", precision="64-true", max_epochs=2,
    num_sanity_val_steps=0, check_val_every_n_epoch=2, logger=False, enable_progress_bar=False,
)
trainer.fit(model, training, validation)
report(trainer.global_rank, training.pool, epochs=model.epochs, validated=model.validated,
       length_before_fit=length_before_fit)
trainer.strategy.barrier()
"""

# Lightning makes each loader anew, from its attributes, with a DistributedSampler.
DROP_IN = """
import lightning
from corelane.torch import DataLoader

class Items(torch.utils.data.Dataset):
    def __len__(self):
        return 22

    def __getitem__(self, index):
        return {"image": ITEMS[index], "index": index, "cpu": min(os.sched_getaffinity(0))}

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.epochs, self.cpus = [[], []], set()

    def training_step(self, batch):
        assert isinstance(self.trainer.train_dataloader, DataLoader)
        self.epochs[self.current_epoch] += batch["index"].tolist()
        self.cpus.update(batch["cpu"].tolist())
        return (batch["image"] * self.weight).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

model = Model()
trainer = lightning.Trainer(
    accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, logger=False,
    enable_progress_bar=False,
)
trainer.fit(model, DataLoader(Items(), batch_size=4, shuffle=True, num_workers=3))
pool = corelane._shared_pool.shared_pool()
report(trainer.global_rank, pool, epochs=model.epochs, cpus=list(model.cpus))
trainer.strategy.barrier()
"""

SPAWN = """
def main(rank):
    loader = corelane.DataLoader(ITEMS, batch_size=4, shuffle=True, seed=3)
    dist.init_process_group("gloo", INIT_METHOD, rank=rank, world_size=2)
    epochs = [[i for batch in loader for i in batch.meta["image"]["index"]] for _ in range(2)]
    with corelane.Pool() as other:
        assert other.plan()["share"] == {"index": rank, "count": 2}
    report(rank, loader.pool, epochs=epochs)
    dist.barrier()
    dist.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.start_processes(main, nprocs=2, start_method=START_METHOD)
"""


@pytest.fixture
def launch(tmp_path):
    """Runs a script, and gives what its two ranks report.

    A rank's own store would listen on every address, so they join this one, as under torchrun.
    """
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = dist.TCPStore(
        "127.0.0.1", port, None, True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    variables = {
        "MASTER_ADDR": store.host,
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "TORCHELASTIC_RESTART_COUNT": "0",
    }

    def run(script):
        (tmp_path / "train.py").write_text(REPORT + script)
        environment = {**os.environ, **variables}
        subprocess.run(
            [sys.executable, "train.py"], cwd=tmp_path, env=environment, check=True, timeout=300
        )
        return [json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(2)]

    yield run  # and the store lives until here


def assert_divided(first, second, pool):
    for ours, theirs in zip(first["epochs"], second["epochs"], strict=True):
        assert sorted(ours + theirs) == list(range(22))
    assert set(first["epochs"][0]) != set(first["epochs"][1])
    assert first["memory"] == second["memory"] == pool.plan()["memory"]["bytes"] // 2
    if len(os.sched_getaffinity(0)) > 1:
        assert not set(first["cpus"]) & set(second["cpus"])


def test_torchruns_ranks_see_each_item_once_an_epoch_on_their_own_cores(launch, pool):
    assert_divided(*launch(TORCHRUN), pool)


def test_lightnings_ranks_see_each_item_once_an_epoch_on_their_own_cores(launch, pool):
    first, second = launch(LIGHTNING)
    assert_divided(first, second, pool)
    assert (first["validated"], second["validated"]) == ([0, 2, 4], [1, 3, 5])
    assert first["length_before_fit"] == second["length_before_fit"] == 6


def test_lightning_needs_only_the_changed_import(launch, pool):
    assert_divided(*launch(DROP_IN), pool)


@pytest.mark.parametrize(("start", "meeting"), [("spawn", "env://"), ("fork", "file://{}/store")])
def test_spawned_ranks_see_each_item_once_an_epoch_on_their_own_cores(
    launch, pool, tmp_path, start, meeting
):
    choices = f"START_METHOD, INIT_METHOD = {start!r}, {meeting.format(tmp_path)!r}"
    assert_divided(*launch(choices + SPAWN), pool)


def test_spawned_ranks_on_two_machines_each_keep_all_of_their_cores(launch, tmp_path):
    script = f"""
import socket

def main(rank):
    socket.gethostname = lambda: f"machine{{rank}}"
    dist.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=2)
    with corelane.DataLoader(ITEMS) as loader:
        report(rank, loader.pool, share=loader.pool.plan()["share"], length=len(loader))
    dist.barrier()

torch.multiprocessing.start_processes(main, nprocs=2, start_method="fork")
"""
    assert [(rank["share"], rank["length"]) for rank in launch(script)] == [(None, 11)] * 2


@pytest.mark.filterwarnings("ignore")
def test_a_resumed_lightning_run_that_names_its_epochs_goes_on_with_the_next(pool, tmp_path):
    import lightning

    def make_loader():
        return corelane.DataLoader(range(12), batch_size=4, shuffle=True, pool=pool)

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def on_train_epoch_start(self):
            self.trainer.train_dataloader.set_epoch(self.current_epoch)

        def training_step(self, batch):
            seen.append(batch["image"].tolist())
            return self.weight.sum()

        def configure_optimizers(self):
            assert self.trainer.estimated_stepping_batches == 3 * self.trainer.max_epochs
            return torch.optim.SGD(self.parameters(), 0.1)

    seen, checkpoint = [], None
    for epochs in 2, 4:
        options = {"logger": False, "enable_progress_bar": False, "default_root_dir": tmp_path}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=epochs, **options)
        with make_loader() as loader:
            trainer.fit(Model(), loader, ckpt_path=checkpoint)
        checkpoint = trainer.checkpoint_callback.best_model_path
    with make_loader() as loader:
        assert seen == [batch["image"].tolist() for _ in range(4) for batch in loader]


def test_meta_survives_the_moves_of_lightning_and_distributed_data_parallel(pool):
    from lightning.fabric.utilities import move_data_to_device
    from torch.distributed.utils import _recursive_to

    with corelane.DataLoader(range(4), batch_size=2, pool=pool) as loader:
        _, batch = loader
    device = torch.device("meta")
    for moved in move_data_to_device(batch, device), _recursive_to(batch, device, False)[0]:
        assert moved["image"].device == device
        assert moved.meta["image"]["index"] == [2, 3]
