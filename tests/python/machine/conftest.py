"""Runs the command in an environment that says nothing about threads, ranks or servers."""

import json
import os
import re
import subprocess
import sys

import pytest

INHERITED = re.compile(
    r"(G?OMP|KMP|OMPI|MPI|PMI|SLURM|LOCAL|MASTER|TORCHELASTIC)_|.*_NUM_THREADS$"
    r"|CORELANE_(SOCKET|ISA)$|(NODE_)?RANK$|WORLD_SIZE$"
)


def under(ulimit):
    """The words before a program that run it under these options of the shell's `ulimit`."""
    return ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh"] if ulimit else []


class Command:
    def __init__(self, path, folder):
        self.path = path
        self.env = {name: value for name, value in os.environ.items() if not INHERITED.match(name)}
        self.env.update(TMPDIR=str(folder), XDG_RUNTIME_DIR=str(folder))
        self.started = []

    def start(self, *words, env=None, cpus=None, ulimit=None):
        process = subprocess.Popen(
            [*under(ulimit), self.path, *map(str, words)],
            env={**self.env, **(env or {})},
            preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def __call__(self, *words, status=0, **options):
        """Gives stdout, or stderr for a wrong usage."""
        process = self.start(*words, **options)
        out, self.messages = process.communicate(timeout=120)
        assert process.returncode == status, out + self.messages
        return self.messages if status == 2 else out

    def json(self, name, *words, **options):
        return json.loads(self(name, "--json", *words, **options))


@pytest.fixture
def command(build, tmp_path):
    command = Command(build / "cli" / "corelane", tmp_path)
    yield command
    for process in command.started:
        with process:
            process.kill()


@pytest.fixture
def python(command):
    """Runs a script, under the shell's `ulimit` options if any, and gives what it prints."""

    def run(script, ulimit=None, env=None):
        return subprocess.check_output(
            [*under(ulimit), sys.executable, "-W", "error", "-c", script],
            env={**command.env, "OPENBLAS_NUM_THREADS": "1", **(env or {})},
            text=True,
            timeout=60,
        )

    return run


@pytest.fixture
def cpus(command):
    """The allowed CPUs. Skips unless there are two or more and no quota keeps any back."""
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2 or command.json("plan")["cores"] < len(allowed):
        pytest.skip("needs two whole CPUs")
    return allowed
