"""A server's promises, as its clients see them. Each test starts a server of its own."""

import contextlib
import json
import os
import pathlib
import signal
import socket
import stat
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
from waiting import wait_until

import corelane

# Queues far more work than a test lasts, says so, and never reads a result.
HOG = """
import corelane, numpy, time
pool = corelane.Pool()
a = pool.array(numpy.ones((1, 300, 300), "f4"))
for _ in range(20000):
    pool.submit("bmm", a, a)
print("queued", flush=True)
time.sleep(600)
"""


class Server:
    def __init__(self, command):
        self.command = command
        self.process = command.start("serve", "--json", "--memory", "256M", "--cores", 2)
        self.path = json.loads(self.process.stdout.readline())["socket"]

    def status(self):
        return self.command.json("status")

    def assert_serves(self, pool):
        a = np.arange(40000.0).reshape(1, 200, 200) % 7
        np.testing.assert_array_equal(pool.submit("bmm", a, a).result(timeout=30), a @ a)


@pytest.fixture
def server(command):
    return Server(command)


@pytest.fixture
def client(server):
    with corelane.Pool(socket=server.path) as pool:
        yield pool


@pytest.fixture
def hog(server):
    env = {**os.environ, "CORELANE_SOCKET": server.path}
    with subprocess.Popen([sys.executable, "-c", HOG], env=env, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"queued\n"
        yield process
        process.kill()


@contextlib.contextmanager
def workers_stopped(pool):
    pids = [lane["pid"] for lane in pool.status()["workers"]]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def shared_files(pid):
    lines = pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if " rw-s " in line}


def test_only_this_user_can_open_the_socket_and_sigterm_removes_it(server):
    info = os.stat(server.path)
    assert (info.st_uid, stat.S_IMODE(info.st_mode)) == (os.geteuid(), 0o600)
    server.process.terminate()
    assert server.process.wait(10) == 0
    assert not os.path.exists(server.path)
    server.command("status", status=1)
    assert server.path in server.command.messages


def test_a_live_server_keeps_its_path_and_a_dead_one_gives_it_up(server, client):
    assert "already running" in server.command("serve", status=2)
    server.assert_serves(client)
    os.kill(server.status()["pid"], signal.SIGKILL)
    assert server.process.wait(10) == 1
    with pytest.raises(corelane.Error):
        server.assert_serves(client)
    assert Server(server.command).status()["clients"] == []


def test_a_default_folder_that_others_can_enter_is_refused(command, tmp_path):
    (tmp_path / f"corelane-{os.geteuid()}").mkdir()
    (tmp_path / f"corelane-{os.geteuid()}").chmod(0o755)
    command("serve", env={"XDG_RUNTIME_DIR": ""}, status=1)
    assert "not a folder that only you can enter" in command.messages


def test_the_printed_line_sets_the_variable_in_a_shell(command, tmp_path):
    path = tmp_path / "it's $(x)"
    line = command.start("serve", "--socket", path, "--cores", 1).stdout.readline()
    script = line + 'printf %s "$CORELANE_SOCKET"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == str(path)


def test_status_shows_a_client_and_its_memory(server, client):
    held = client.array(np.ones(1 << 20, np.float32))
    server.assert_serves(client)
    status = server.status()
    (entry,) = status["clients"]
    assert entry["pid"] == os.getpid()
    assert entry["memory_bytes"] >= held.nbytes
    assert status["memory"]["budget_bytes"] == 256 << 20
    text = server.command("status")
    assert all(f" {part['pid']} " in text for part in [entry, *status["workers"]])
    watcher = server.command.start("status", "--json", "--interval", 0.05)
    first, second = (json.loads(watcher.stdout.readline()) for _ in range(2))
    assert second["seconds"] > first["seconds"]
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(10) == 130


def test_a_client_with_a_long_queue_neither_starves_another_nor_shares_memory(server, client, hog):
    hog.send_signal(signal.SIGSTOP)
    for _ in range(20):
        server.assert_serves(client)
    ours, theirs = shared_files(os.getpid()), shared_files(hog.pid)
    assert ours and theirs and not ours & theirs
    (entry,) = (entry for entry in server.status()["clients"] if entry["pid"] == hog.pid)
    assert entry["finished"] < 20000


def test_a_killed_client_gives_back_its_memory_and_harms_no_other(server, client, hog):
    a = np.ones((1, 300, 300))
    futures = [client.submit("bmm", a, a) for _ in range(8)]
    hog.kill()
    assert all((future.result(timeout=30) == 300).all() for future in futures)
    wait_until(lambda: [entry["pid"] for entry in server.status()["clients"]] == [os.getpid()])

    def others_bytes():
        status = server.status()
        return status["memory"]["tensor_bytes"] - status["clients"][0]["memory_bytes"]

    wait_until(lambda: others_bytes() == 0)


def test_garbage_and_half_frames_harm_no_other_client(server, client, rng):
    def frame(body):
        return struct.pack("<I", len(body)) + body

    refused = [b"\xff" * 8, frame(b"\xdd\xff\xff\xff\xff"), frame(b"\x91" * 100 + b"\x00")]
    refused += [frame(rng.bytes(length)) for length in rng.integers(1, 300, 30)]
    unfinished = [b"", b"\x10", frame(bytes(100))[:50]]
    with contextlib.ExitStack() as stack:
        for payload in unfinished + refused:
            peer = stack.enter_context(socket.socket(socket.AF_UNIX))
            peer.settimeout(20)
            peer.connect(server.path)
            peer.sendall(payload)
            with contextlib.suppress(ConnectionResetError):
                while payload in refused and peer.recv(4096):
                    pass
        server.assert_serves(client)
        with corelane.Pool(socket=server.path) as newcomer:
            server.assert_serves(newcomer)
    assert all(lane["restarts"] == 0 for lane in server.status()["workers"])


def test_busy_clients_get_equal_time_whatever_their_jobs_and_priorities(server, client):
    """Each has seconds of work queued before any starts. Time on lanes counts, not the clock's."""
    with contextlib.ExitStack() as stack:
        with workers_stopped(client):
            for side, count, priority in (250, 8000, 0), (400, 2000, 0), (600, 600, 1000):
                pool = stack.enter_context(corelane.Pool(socket=server.path))
                a = pool.array(np.ones((1, side, side)))
                for _ in range(count):
                    pool.submit("bmm", a, a, priority=priority)

        def busy_seconds():
            return [entry["busy_seconds"] for entry in client.status()["clients"][-3:]]

        wait_until(lambda: min(busy_seconds()) > 0.3)
        spent = busy_seconds()
    assert max(spent) < 1.5 * min(spent)


def test_a_client_that_hoards_memory_leaves_some_for_the_next(server, client):
    held = []
    with corelane.Pool(socket=server.path) as hoarder:
        with pytest.raises(corelane.Error, match="192 MiB"):
            for _ in range(17):
                held.append(hoarder.empty((16 << 20,), np.uint8))
        assert len(held) == 12
        server.assert_serves(client)


def test_one_client_too_many_is_told_the_limit(server):
    with contextlib.ExitStack() as stack:
        pools = [stack.enter_context(corelane.Pool(socket=server.path)) for _ in range(255)]
        with pytest.raises(corelane.Error, match="255 clients"):
            corelane.Pool(socket=server.path)
        server.assert_serves(pools[-1])


def test_a_client_hears_that_its_own_limits_do_not_hold(server):
    with pytest.warns(corelane.PoolWarning, match="joined a server"):
        corelane.Pool(socket=server.path, memory="1M").close()


def test_a_relative_path_is_the_clients_own(server, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", np.arange(6.0))
    client.save(client.load("in.npy"), "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.arange(6.0))


def test_a_job_counts_in_the_status_while_it_runs(server, client):
    with workers_stopped(client):
        client.submit("sigmoid", np.zeros((1, 8)))
        wait_until(lambda: client.status()["clients"][-1]["busy_seconds"] > 0.05)


def test_the_server_outlives_the_reader_of_its_messages(server, client):
    server.process.stderr.close()
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(server.path)
        peer.sendall(b"\xff" * 8)
        assert peer.recv(1) == b""
    with pytest.raises(subprocess.TimeoutExpired):
        server.process.wait(0.7)  # it looks for warnings twice a second
    server.assert_serves(client)


def test_a_guests_python_workers_run_on_the_servers_lanes_and_leave_with_it(server, is_portable):
    with corelane.Pool(socket=server.path) as pool:
        cpus = sorted(pool.submit(os.sched_getaffinity, 0).result())
        assert is_portable or cpus in [lane["cpus"] for lane in pool.plan()["workers"]]
        pool.submit(time.sleep, 1000)
        wait_until(lambda: any(each["busy"] for each in server.status()["python_workers"]))
    wait_until(lambda: not server.status()["python_workers"])
    with corelane.Pool(socket=server.path) as pool:
        server.assert_serves(pool)
