"""The command with steps that make, join and drop keys."""

import json
import pathlib

import numpy as np
import pytest


def test_run_writes_the_keys_that_are_left(cli, scans, outputs):
    scans("a.npy", "b.npy", "extra.npy")
    items = [{"image": "a.npy"}, {"image": "b.npy", "extra": "extra.npy"}]
    pathlib.Path("m.json").write_text(json.dumps(items))
    steps = "[copy_items: {keys: [image], names: kept}, select_items: kept]"
    pathlib.Path("p.yaml").write_text(steps)
    cli("run", "p.yaml", "m.json", "-o", "out")
    assert outputs() == {"a_kept.npy": 1, "b_kept.npy": 2}


def test_the_command_joins_files_and_splits_them_again(cli, scans, outputs):
    scans("a.npy", "b.npy", "c.npy")
    cli("concat_items", "c.npy", "a.npy", "b.npy", "-o", "all.npy")
    assert np.load("all.npy")[:, 0, 0].tolist() == [3, 1, 2]
    cli("split_dim", "all.npy", "-o", "out/part.npy", "--list-output")
    assert [value for _, value in sorted(outputs().items())] == [3, 1, 2]
    assert "step for a pipeline" in cli("split_dim", "all.npy", "-o", "same.npy", status=2)


@pytest.mark.parametrize("count", [16, 40])
def test_too_many_inputs_are_refused_with_their_true_number(cli, count):
    words = *["a.npy"] * count, "-o", "many.npy"
    assert f"given {count} inputs, but takes at most 15" in cli("concat_items", *words, status=2)
    assert f"given {count} inputs, but its form is" in cli("flip", *words, status=2)


def test_a_dry_run_knows_the_type_that_a_measuring_step_gives(cli, scans):
    scans("a.npy")
    for step in "scale_intensity", "normalize_intensity", "rand_histogram_shift":
        pathlib.Path("p.yaml").write_text(f"[{step}: {{dtype: float64}}]")
        cli("run", "p.yaml", "a.npy", "-o", "out", "--dry-run")
        assert "1 x 2 x 2 float64" in cli.out
