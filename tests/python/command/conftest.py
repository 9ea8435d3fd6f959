"""Runs the command in a new working folder, on arrays that are small enough to check by eye."""

import json
import os
import pathlib
import subprocess

import numpy as np
import pytest


class Command:
    def __init__(self, path):
        self.path = path

    def __call__(self, *words, status=0, **options):
        """Gives stderr, and keeps stdout in `out`."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [self.path, *map(str, words)], capture_output=True, timeout=120, check=False, **options
        )
        self.out = done.stdout.decode()
        assert done.returncode == status, done.stderr
        return done.stderr.decode()

    def items(self, *words, **options):
        """The items of `run`'s report."""
        self("run", "--json", *words, **options)
        return json.loads(self.out)["items"]


@pytest.fixture
def cli(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pathlib.Path("copy.yaml").write_text("steps: []\n")
    return Command(build / "cli" / "corelane")


@pytest.fixture
def scans(cli):
    """Writes an array for each path, filled with the path's place among them, from 1."""

    def write(*paths, shape=(1, 2, 2)):
        for number, path in enumerate(map(pathlib.Path, paths), start=1):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                np.save(file, np.full(shape, number, np.int16))

    return write


@pytest.fixture
def outputs():
    """Each array below a folder, with its first value."""
    return lambda folder="out": {
        str(path.relative_to(folder)): np.load(path).flat[0]
        for path in pathlib.Path(folder).rglob("*.npy")
    }


SBATCH = """#!/bin/sh
cat >script
for task in 0 1; do
    SLURM_ARRAY_JOB_ID=5 SLURM_ARRAY_TASK_ID=$task sh script </dev/null 9<&-
done
echo 5
"""


@pytest.fixture
def slurm(cli, tmp_path, monkeypatch):
    """An sbatch that runs two tasks before it returns, without its caller's descriptors."""
    os.mkdir("bin")
    for name, text in ("sbatch", SBATCH), ("squeue", "#!/bin/sh\n"):
        pathlib.Path("bin", name).write_text(text)
        os.chmod(f"bin/{name}", 0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
