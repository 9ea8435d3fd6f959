"""/dev/stdin and /dev/fd/N mean the caller's, although a worker opens them."""

import json
import os
import pathlib
import signal
import subprocess
import tempfile

import numpy as np
import pytest

import corelane

RAMP = np.arange(6, dtype=np.int16).reshape(1, 2, 3)


@pytest.fixture
def ramp(cli):
    np.save("ramp.npy", RAMP)
    with open("ramp.npy", "rb") as file:
        yield file


def test_the_command_reads_a_redirected_file_a_descriptor_and_a_pipe(cli, ramp):
    number = ramp.fileno()
    for path, options in [
        ("/dev/stdin", {"stdin": ramp}),
        (f"/dev/fd/{number}", {"pass_fds": [number]}),
        (f"/proc/self/fd/{number}", {"pass_fds": [number]}),
        ("/dev/stdin", {"input": pathlib.Path("ramp.npy").read_bytes()}),
    ]:
        cli("flip", path, "-o", "out.npy", "--spatial-axis", "1", **options)
        np.testing.assert_array_equal(np.load("out.npy"), RAMP[..., ::-1])
        os.remove("out.npy")
        cli("info", path, "--json", **options)
        assert json.loads(cli.out)[0]["shape"] == [1, 2, 3]


def test_a_fault_names_the_path_as_it_was_given(cli):
    assert "corelane: /dev/stdin: the file is not" in cli(
        "info", "/dev/stdin", input=b"x", status=1
    )
    for number in range(3, 10):  # the command's own descriptors have some of these numbers
        assert f"descriptor {number} is not open" in cli("info", f"/dev/fd/{number}", status=1)


def test_run_names_an_output_after_the_file_behind_a_descriptor(cli, ramp, outputs):
    words = "run", "copy.yaml", "/dev/stdin", "-o"
    cli(*words, "out", stdin=ramp)
    cli(*words, "listed", input=b"image\nramp.npy\n")
    assert outputs() == outputs("listed") == {"ramp.npy": 0}
    content = pathlib.Path("ramp.npy").read_bytes()
    assert "save it to a file" in cli(*words, "out", input=content, status=2)


def test_ctrl_c_ends_the_wait_for_a_silent_pipe(cli):
    words = [cli.path, "run", "copy.yaml", "--files-from", "-", "-o", "out"]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"\n" * (1 << 20))  # more than a pipe holds, so it is reading by now
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_a_job_reads_the_callers_file_even_after_its_descriptor_is_reused(pool, ramp):
    np.save("other.npy", RAMP + 1)
    future = pool.submit("flip", f"/dev/fd/{ramp.fileno()}", spatial_axis=1)
    with open("other.npy", "rb") as other:
        os.dup2(other.fileno(), ramp.fileno())
    np.testing.assert_array_equal(future.result(), RAMP[..., ::-1])


def test_a_job_reads_a_file_with_no_name_and_one_below_an_open_folder(pool, ramp):
    with tempfile.TemporaryFile() as file:
        np.save(file, RAMP)
        file.flush()
        np.testing.assert_array_equal(pool.load(f"/dev/fd/{file.fileno()}"), RAMP)
    folder = os.open(".", os.O_RDONLY)
    pool.save(RAMP + 1, f"/dev/fd/{folder}/saved.npy")
    os.close(folder)
    np.testing.assert_array_equal(pool.load("/proc/self/cwd/saved.npy"), RAMP + 1)


def test_the_library_refuses_a_pipe_and_a_closed_descriptor_by_name(pool):
    ends = os.pipe()
    with pytest.raises(corelane.FileError, match=f"/dev/fd/{ends[0]} is a pipe"):
        pool.load(f"/dev/fd/{ends[0]}")
    for end in ends:
        os.close(end)
    with pytest.raises(corelane.FileError, match="is not open"):
        pool.load("/dev/fd/999999")


def test_a_plug_in_may_come_through_a_descriptor(cli, build):
    with open(build / "tests" / "cli" / "libgate.so", "rb") as file:
        cli("ops", "test.gate", "--plugin", "/dev/stdin", stdin=file)
    assert "Counts the elements." in cli.out
