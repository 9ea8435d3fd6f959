"""Real builds of OpenBLAS, from the folders in CORELANE_TEST_BLAS. `.ci/run blas` provides them."""

import json
import os

import numpy as np
import pytest

import corelane


def using(build):
    """The variables under which a worker loads the build."""
    for folder in os.environ.get("CORELANE_TEST_BLAS", "").split(":"):
        if folder.endswith(f"openblas-{build}"):
            return {"LD_LIBRARY_PATH": folder}
    pytest.skip(f"CORELANE_TEST_BLAS has no folder with the {build} build")


def names(record, severity):
    return {finding["name"] for finding in record["findings"] if finding["severity"] == severity}


@pytest.mark.filterwarnings("ignore::corelane.PoolWarning")
@pytest.mark.parametrize("threading", ["pthread", "openmp", "serial"])
def test_a_wide_worker_multiplies_and_solves_rightly(threading, monkeypatch, rng):
    """The serial build is wrong when threads call it at once. Whole numbers make sums exact."""
    for name, value in {**using(threading), "CORELANE_ISA": "avx2"}.items():
        monkeypatch.setenv(name, value)
    with corelane.Pool(1, 4, oversubscribe=True, socket="") as pool:
        for shape in (2000, 24, 24), (64, 200, 200), (1, 700, 700):
            a, b = rng.integers(-4, 4, (2, *shape)).astype(np.float64)
            np.testing.assert_array_equal(pool.submit("bmm", a, b).result(), a @ b)
            a += 8 * shape[-1] * np.eye(shape[-1])[::-1]
            np.testing.assert_allclose(pool.submit("solve", a, a @ b).result(), b, atol=1e-9)


def test_a_build_that_waits_for_memory_as_it_loads_is_stopped_and_named(command):
    command("ops", env=using("openmp"), ulimit="-v 102400", status=1)
    assert "leaves its BLAS library no room" in command.messages


def test_doctor_notes_the_openmp_build_and_its_runtime(command):
    record = command.json("doctor", env=using("openmp"))
    assert "openmp_blas" in names(record, "note")
    (runtime,) = record["worker"]["blas"]["openmp_runtimes"]
    assert "libgomp" in runtime


def test_doctor_catches_the_swap_to_the_serial_build_and_says_what_it_costs(command, tmp_path):
    good = tmp_path / "good.json"
    command("doctor", "--save", good, env=using("pthread"))
    assert json.loads(good.read_text())["worker"]["blas"]["threading"] == "pthread"
    words = "doctor", "--compare", good, "--tolerance", 1e6
    record = command.json(*words, env=using("serial"), status=1)
    assert names(record, "fault") == {"serial_blas", "blas_changed"}
    gemm = record.get("blas_gemm", record["gemm"])
    (message,) = (one["message"] for one in record["findings"] if one["name"] == "serial_blas")
    assert f"{gemm['wide_gflops']:.0f} GFLOP/s in a wide worker" in message
    assert not names(command.json(*words, env=using("pthread")), "fault")
