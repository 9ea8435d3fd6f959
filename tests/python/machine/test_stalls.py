"""Ctrl-C ends a wait for a helper program that does not answer."""

import os
import signal
import time

import pytest

import corelane


@pytest.fixture
def stall(tmp_path):
    """A program that never answers. It writes its id to a pipe, which tells that it has started."""
    program, started = tmp_path / "stall", tmp_path / "started"
    os.mkfifo(started)
    program.write_text(f"#!/bin/sh\necho $$ >'{started}'\nexec sleep 60\n")
    program.chmod(0o755)
    return str(program), started


def has_ended(pid):
    deadline = time.monotonic() + 10
    while os.path.exists(f"/proc/{pid}/fd/0") and time.monotonic() < deadline:
        time.sleep(0.01)
    return not os.path.exists(f"/proc/{pid}/fd/0")


@pytest.mark.parametrize("helper", ["CORELANE_WORKER", "CORELANE_COORDINATOR"])
def test_ctrl_c_ends_a_command_whose_start_has_stalled(command, stall, helper):
    program, started = stall
    process = command.start("ops", env={helper: program})
    pid = int(started.read_text())
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=4) == ("", "corelane: interrupted\n")
    assert process.returncode == 130 and has_ended(pid)


def test_ctrl_c_ends_a_command_that_asks_a_stopped_server(command, tmp_path):
    socket = tmp_path / "socket"
    server = command.start("serve", "--socket", socket, "--workers", 1)
    server.stdout.readline()
    with corelane.Pool(socket=socket) as guest:
        coordinator = guest.status()["pid"]
    watcher = command.start("status", "--socket", socket, "--json", "--interval", 0.05)
    watcher.stdout.readline()
    os.kill(coordinator, signal.SIGSTOP)
    time.sleep(0.3)  # until it asks again
    for process in watcher, server:
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=4)[1].endswith("corelane: interrupted\n")
        assert process.returncode == 130
    assert has_ended(coordinator)


# SIGALRM stands in for the key. If the wait ignores it, the watchdog ends the script.
INTERRUPT = """
import faulthandler, os, signal, pytest, corelane
faulthandler.dump_traceback_later(10, exit=True)
signal.signal(signal.SIGALRM, signal.default_int_handler)
def interrupt(call):
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        call()
"""


def test_ctrl_c_ends_a_stalled_start_in_python(python, stall):
    script = "interrupt(corelane.Pool)\ninterrupt(corelane.worker_init)"
    python(INTERRUPT + script, env={"CORELANE_COORDINATOR": stall[0]})


def test_ctrl_c_ends_status_on_a_stopped_coordinator_and_the_pool_goes_on(python):
    script = """
with corelane.Pool(1) as pool:
    coordinator = pool.status()["pid"]
    os.kill(coordinator, signal.SIGSTOP)
    interrupt(pool.status)
    os.kill(coordinator, signal.SIGCONT)
    assert pool.submit("add", 1, 2).result() == 3
    assert pool.status()["clients"][0]["finished"] == 1
"""
    python(INTERRUPT + script)
