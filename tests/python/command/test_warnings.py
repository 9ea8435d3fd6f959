"""How the commands show a job's warnings."""

import json
import pathlib

import numpy as np
import pytest


@pytest.mark.parametrize("flags", [[], ["--slurm", "2"]])
def test_the_summary_and_the_report_name_a_file_with_a_warning(cli, scans, slurm, flags):
    scans("in/a.npy", "in/c.npy")
    np.save("in/b.npy", np.array([[[1, np.nan]]], np.float32))
    pathlib.Path("p.yaml").write_text("- normalize_intensity\n")
    message = cli("run", "p.yaml", "in", "-o", "out", "--json", *flags)
    assert message.count("NaN") == 1 and "warning: in/b.npy: " in message
    assert "(1 with warnings)" in message
    warnings = [item.get("warnings") for item in json.loads(cli.out)["items"]]
    assert warnings[0] is warnings[2] is None and warnings[1][0].startswith("in/b.npy: ")


def test_every_command_shows_a_jobs_warning_once(cli, pool):
    pool.save(np.ones((1, 4, 4, 4), np.float32), "scan.nii", affine=np.eye(4))
    with open("scan.nii", "r+b") as file:
        file.seek(280)  # the sform
        file.write(bytes(48))
    for words in [
        ["info", "scan.nii"],
        ["convert", "scan.nii", "-o", "a.nii"],
        ["flip", "scan.nii", "-o", "b.nii"],
        ["preview", "copy.yaml", "scan.nii", "-o", "c.png"],
        ["run", "copy.yaml", "scan.nii", "-o", "out"],
        ["run", "copy.yaml", "scan.nii", "-o", "dry", "--dry-run"],
    ]:
        message = cli(*words)
        assert message.count("singular") == 1 and "warning: scan.nii: " in message, words
