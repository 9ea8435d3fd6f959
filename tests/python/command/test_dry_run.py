"""The plan that a dry run shows."""

import json
import pathlib
import re

import pytest


@pytest.fixture
def dry_run(cli, scans):
    scans("in/small.npy", shape=(1, 20, 20, 20))
    scans("in/wide.npy", shape=(1, 128, 128, 128))
    crop = "spatial_crop: {roi_start: [0, 0, 0], roi_end: [16, 128, 128]}"
    steps = f"- {crop}\n- flip: 1\n- normalize_intensity\n- gaussian_smooth\n"
    pathlib.Path("p.yaml").write_text(steps)
    return "p.yaml", "in", "-o", "out", "--dry-run"


def test_a_dry_run_gives_each_samples_passes_as_json(cli, dry_run):
    plan = cli.items(*dry_run)[1]["plan"]
    passes = plan["passes"]
    assert [each["purpose"] for each in passes if each["purpose"] != "keep"] == ["survey", "save"]
    assert {step["step"] for each in passes for step in each["steps"]} == {1, 2, 3, 4}
    assert {"step": 4, "operation": "gaussian_smooth"} in passes[-1]["steps"]
    assert (passes[-1]["key"], passes[-1]["shape"]) == ("image", [1, 16, 128, 128])
    assert [pathlib.Path(path).name for path in passes[0]["files"]] == ["wide.npy"]
    assert (passes[0]["read_bytes"], passes[0]["file_bytes"]) == (2 * 16 * 128**2, 2 * 128**3)
    peak = json.loads(cli.out)["summary"]["sample_memory_bytes"]
    assert plan["scratch_bytes"] + plan["block_bytes"] == peak > 0
    assert "plan" not in cli.items(*dry_run[:-1])[1]


def test_a_dry_run_shows_the_passes_of_the_sample_that_needs_the_most(cli, dry_run):
    cli("run", *dry_run)
    assert "Passes over in/wide.npy, which needs the most memory:\n" in cli.out
    assert "reads 512.0 KiB of 4.0 MiB from in/wide.npy\n" in cli.out
    assert re.search(r"image: .*normalize_intensity, gaussian_smooth; writes 1 x 16 x 128", cli.out)
    assert re.search(r"Peak: (.*)\n(.*\n)*Memory: up to \1 for a sample", cli.out)
