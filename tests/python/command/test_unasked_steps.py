"""A plug-in of version 1 may check or write something, so it runs though no output needs it."""

import numpy as np
import pytest


@pytest.mark.parametrize(
    "later",
    ["flip", "normalize_intensity", "rand_spatial_crop_samples: {roi_size: 2, num_samples: 2}"],
)
def test_a_plugin_of_version_1_runs_though_its_result_is_not_saved(cli, build, tmp_path, later):
    np.save(tmp_path / "a.npy", np.arange(28.0).reshape(1, 7, 4))
    (tmp_path / "open").touch()
    gate = f"test.gate: {{inputs: [image], output: count, folder: {tmp_path}}}"
    (tmp_path / "steps.yaml").write_text(f"- {gate}\n- {later}\n")
    plugin = build / "tests/cli/libgate.so"
    arguments = tmp_path / "steps.yaml", tmp_path / "a.npy", "-o", tmp_path / "out"
    cli("run", *arguments, "--keys", "image", "--plugin", plugin)
    assert (tmp_path / "reached").exists()
