"""The records that `corelane run` keeps in its output folder still hold in later releases."""

import json
import os
import pathlib
import shutil
import subprocess

import pytest

SAMPLES = pathlib.Path(__file__).parent / "samples"


@pytest.fixture
def run(build, tmp_path, version):
    project = shutil.copytree(SAMPLES / f"resume-{version}", tmp_path / "project")
    for name, time_ns in json.loads((project / "mtimes_ns.json").read_text()).items():
        os.utime(project / name, ns=(time_ns, time_ns))  # git keeps no times
    shutil.copytree(project / "in", project / "other")

    def run(folder):
        words = ["run", "pipeline.yaml", folder, "-o", "out", "--seed", "3", "--json"]
        command = [build / "cli" / "corelane", *words]
        return subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("version", [1, 2])
def test_a_folder_with_old_records_is_up_to_date(run, tmp_path):
    def statuses():
        return [item["status"] for item in json.loads(run("in").stdout)["items"]]

    assert statuses() == ["up_to_date", "up_to_date"]
    (tmp_path / "project" / "in" / "b.npy").touch()
    assert statuses() == ["up_to_date", "done"]


@pytest.mark.parametrize("version", [1])
def test_version_1_names_no_input_so_its_outputs_are_replaced_with_a_warning(run):
    done = run("other")
    assert done.returncode == 0 and "warning: replacing out/a.npy" in done.stderr


@pytest.mark.parametrize("version", [1, 2])
def test_records_keep_other_inputs_out(run, version):
    if version == 1:
        run("in")  # finding them up to date proves whose they are
    done = run("other")
    assert done.returncode == 2 and "out/a.npy is the output of in/a.npy" in done.stderr
