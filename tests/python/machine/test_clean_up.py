"""Whichever process is killed in the middle of a write, nothing of the pool stays behind."""

import json
import os
import pathlib
import signal
import subprocess
import sys

import pytest
from waiting import has_ended, wait_until

# The output takes many seconds, and is small on disk.
HOST = """
import json, sys, numpy as np, corelane
with corelane.Pool(1, 1, max_attempts=1) as pool:
    status = pool.status()
    print(json.dumps({"coordinator": status["pid"], "worker": status["workers"][0]["pid"]}))
    image = np.zeros((1, 2, 2, 2), np.uint8)
    job = pool.submit("resize", image, spatial_size=[4000] * 3, mode="nearest", out=sys.argv[1])
    print(type(job.exception()).__name__)
"""


def writes_in(pid, folder):
    links = pathlib.Path(f"/proc/{pid}/fd").iterdir()
    return any(os.path.realpath(link).startswith(f"{folder}/") for link in links)


@pytest.mark.parametrize("victim", ["host", "coordinator", "worker"])
def test_a_kill_leaves_no_process_file_or_shared_memory(command, tmp_path, victim):
    words = [sys.executable, "-uc", HOST, tmp_path / "large.nii.gz"]
    with subprocess.Popen(words, env=command.env, stdout=subprocess.PIPE, text=True) as host:
        try:
            pids = {"host": host.pid, **json.loads(host.stdout.readline())}
            wait_until(lambda: writes_in(pids["worker"], tmp_path))
            maps = pathlib.Path(f"/proc/{pids['worker']}/maps").read_text().splitlines()
            os.kill(pids[victim], signal.SIGKILL)
            ending = host.communicate(timeout=30)[0].strip()
        finally:
            host.kill()
    assert ending == {"host": "", "coordinator": "ClosedError", "worker": "CrashedError"}[victim]
    shared = [line for line in maps if " rw-s " in line]
    assert shared and all(line.endswith("(deleted)") for line in shared)
    wait_until(lambda: all(map(has_ended, pids.values())) and not any(tmp_path.iterdir()))
