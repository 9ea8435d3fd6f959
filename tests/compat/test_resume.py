"""The records that `corelane run` keeps in its output folder still hold in later releases."""

import json
import os
import pathlib
import shutil
import subprocess

SAMPLE = pathlib.Path(__file__).parent / "samples" / "resume-1"


def test_a_folder_with_version_1_records_is_up_to_date(build, tmp_path):
    project = shutil.copytree(SAMPLE, tmp_path / "project")
    for name, time_ns in json.loads((project / "mtimes_ns.json").read_text()).items():
        os.utime(project / name, ns=(time_ns, time_ns))  # git keeps no times

    def statuses():
        words = ["run", "pipeline.yaml", "in", "-o", "out", "--seed", "3", "--json"]
        report = subprocess.check_output([build / "cli" / "corelane", *words], cwd=project)
        return [item["status"] for item in json.loads(report)["items"]]

    assert statuses() == ["up_to_date", "up_to_date"]
    (project / "in" / "b.npy").touch()
    assert statuses() == ["up_to_date", "done"]
