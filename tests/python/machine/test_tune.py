import json
import os
import signal
import time
from xml.etree import ElementTree

import numpy as np
import pytest

import corelane

QUICK = "--seconds", 0.02, "--rounds", 1


@pytest.fixture
def work(tmp_path):
    """A pipeline and a folder of three volumes."""
    (tmp_path / "in").mkdir()
    for index in range(3):
        np.save(tmp_path / "in" / f"{index}.npy", np.full((1, 40, 40, 40), index, np.float32))
    (tmp_path / "zoom.yaml").write_text("steps: [{zoom: {zoom: 1.5, keep_size: false}}]")
    return tmp_path / "zoom.yaml", tmp_path / "in"


def write_profile(path, **members):
    path.write_text(json.dumps({"format": "corelane-profile", "version": 1, **members}))
    return path


def test_every_layout_is_measured_and_the_choice_is_saved(
    command, cpus, work, tmp_path, is_portable
):
    profile, plot = tmp_path / "profile.json", tmp_path / "plot.svg"
    two = "--cpus", f"{cpus[0]},{cpus[1]}"
    outputs = "--format", "nii.gz", "--save", profile, "--plot", plot
    result = command.json("tune", *work, *QUICK, *two, *outputs)
    layouts = result["layouts"]
    assert sorted((layout["cores"], layout["workers"]) for layout in layouts) == [
        (1, 1),
        (2, 1),
        (2, 2),
    ]
    assert [layout["workers"] for layout in layouts if layout["default"]] == [2]
    for layout in layouts:
        assert 0 < layout["latency_seconds"] <= layout["latency_p95_seconds"]
        assert layout["cpu_cores"] > 0
        assert layout["memory_bytes"] == 0 if is_portable else layout["memory_bytes"] > 4 * 60**3
    rates, chosen = [layout["jobs_per_second"] for layout in layouts], layouts[result["chosen"]]
    assert rates[result["fastest"]] == max(rates)
    assert chosen["jobs_per_second"] >= 0.97 * max(rates)
    assert len(ElementTree.parse(plot).findall("{*}rect")) == 1 + 4 * len(layouts)
    assert sorted(os.listdir(tmp_path)) == ["in", "plot.svg", "profile.json", "zoom.yaml"]
    with corelane.Pool(cpus=cpus[:2], profile=profile) as pool:
        assert (pool.threads, pool.workers) == (chosen["cores"], chosen["workers"])


def test_an_operation_takes_its_own_parameters(command, work):
    volume = work[1] / "1.npy"
    text = command(
        "tune", "zoom", volume, "--zoom", 2, "--keep-size", "false", "--cores", 1, *QUICK
    )
    assert "Chosen: 1 worker x 1 thread." in text
    assert "zoom" in command("tune", "zoom", volume, "--zoom", -1, *QUICK, status=2)
    assert "did you mean --zoom" in command("tune", "zoom", volume, "--zom", 2, status=2)
    assert "bmm takes 2 inputs" in command("tune", "bmm", volume, status=2)
    for flag in "--files-from", "--include", "--exclude", "--root":
        assert "goes with a pipeline" in command("tune", "flip", volume, flag, "x", status=2)


def test_only_an_earlier_profile_or_plot_is_replaced(command, work, tmp_path):
    pipeline, volume = work[0], work[1] / "0.npy"
    before = pipeline.read_bytes(), volume.read_bytes()
    assert "not replaced" in command("tune", *work, "--save", pipeline, status=2)
    assert "not replaced" in command("tune", *work, "--plot", volume, status=2)
    assert (pipeline.read_bytes(), volume.read_bytes()) == before
    one, other = tmp_path / "one", tmp_path / "other"
    assert "both name" in command("tune", *work, "--save", one, "--plot", one, status=2)
    for _ in range(2):
        command("tune", *work, *QUICK, "--cores", 1, "--save", one, "--plot", other)


@pytest.mark.needs_linux_back_end("reports on idle CPUs")
def test_a_busy_machine_gets_a_warning(command, work):
    cpu = min(os.sched_getaffinity(0))
    command.start("exec", "--cpus", cpu, "sh", "-c", "while :; do :; done")
    command("tune", *work, "--cpus", cpu, "--seconds", 0.6, "--rounds", 1, cpus=[cpu])
    assert "other programs left only 0." in command.messages


def test_an_interrupt_leaves_no_files(command, work, tmp_path):
    process = command.start("tune", *work, "--format", "npy", "--seconds", 600)
    deadline = time.monotonic() + 30
    while not list(tmp_path.glob("corelane-*/*.npy")) and time.monotonic() < deadline:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 130
    assert sorted(os.listdir(tmp_path)) == ["in", "zoom.yaml"]


def test_run_and_the_loader_follow_a_profile_but_options_come_first(command, cpus, work, tmp_path):
    profile = write_profile(tmp_path / "wide.json", cores=2, threads_per_worker=2)
    words = "run", *work, "-o", tmp_path / "out", "--force", "--profile", profile
    command(*words)
    assert "on 1 worker, 2 threads" in command.messages
    command(*words, "--workers", 2, "--threads", 1)
    assert "on 2 workers, 2 threads" in command.messages
    items = [{"image": path} for path in work[1].iterdir()]
    with corelane.DataLoader(items, profile=profile, output="numpy") as loader:
        assert (loader.pool.workers, loader.pool.threads) == (1, 2)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"format": "other"}, "is not a profile"),
        ({"workers": "4"}, "workers must be a whole number"),
    ],
)
def test_a_wrong_profile_is_named(tmp_path, members, message):
    with pytest.raises(corelane.InvalidError, match=f"wrong.json.*{message}"):
        corelane.Pool(profile=write_profile(tmp_path / "wrong.json", **members))
