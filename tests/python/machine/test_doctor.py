import json
import os
import pathlib
import sys

import pytest

RECORD = pathlib.Path(__file__).with_name("record.json")


def named(record, severity):
    assert all(finding["remedy"] for finding in record["findings"])
    return {finding["name"] for finding in record["findings"] if finding["severity"] == severity}


@pytest.fixture
def replay(command, tmp_path):
    """Judges the record of a healthy 8-core machine, with members changed by their dotted paths."""

    def judge(changes, *words, status=0):
        record = json.loads(RECORD.read_text())
        for path, value in changes.items():
            *parents, last = path.split(".")
            parent = record
            for name in parents:
                parent = parent[name]
            parent[last] = value
        (tmp_path / "changed.json").write_text(json.dumps(record))
        words = "doctor", "--replay", tmp_path / "changed.json", *words
        text, judged = command(*words, status=status), command.json(*words, status=status)
        assert all(finding["message"] in " ".join(text.split()) for finding in judged["findings"])
        return judged

    return judge


def test_this_machine_passes_and_its_record_is_a_baseline(command, cpus, tmp_path, is_portable):
    """A fault that the installed OpenBLAS really has fails this test too."""
    path = tmp_path / "record.json"
    path.write_text(json.dumps({**json.loads(RECORD.read_text()), "timings": {}}))
    assert "`corelane doctor --save` writes them" in command("doctor", "--compare", path, status=2)
    kernel = {"OPENBLAS_CORETYPE": os.environ.get("OPENBLAS_CORETYPE", "Prescott")}
    command("doctor", "--save", path, "--python", sys.executable, "--cpus", cpus[0], env=kernel)
    record = json.loads(path.read_text())
    assert "forced_kernel" in named(record, "note")
    assert ("no_pinning" in named(record, "note")) == is_portable
    assert record["results"] == dict.fromkeys(["bmm", "solve", "zoom", "sigmoid"], True)
    assert os.path.isfile(record["worker"]["blas"]["path"])
    numpy = record["python"]["numpy"]
    assert numpy["matmul"] and numpy["lapack"] and os.path.isfile(numpy["blas"]["path"])
    assert record["timings"].keys() == json.loads(RECORD.read_text())["timings"].keys()
    command("doctor", "--replay", path, "--compare", path)
    assert os.listdir(tmp_path) == [path.name]


def test_a_real_mask_of_one_cpu_is_a_fault(command, cpus):
    assert "one_cpu_mask" in named(command.json("doctor", cpus=cpus[:1], status=1), "fault")


def test_a_healthy_record_has_no_finding(replay):
    assert replay({}, "--compare", RECORD)["findings"] == []


@pytest.mark.parametrize(
    ("changes", "severity", "name"),
    [
        ({"worker.blas.kernel": "Prescott"}, "fault", "fallback_kernel"),
        ({"worker.blas.threading": "serial"}, "fault", "serial_blas"),
        ({"worker.blas.lapack": False}, "fault", "no_lapack"),
        ({"worker.blas.openmp_runtimes": ["/a/libgomp", "/b/libomp"]}, "fault", "duplicate_openmp"),
        ({"results.solve": False}, "fault", "wrong_result"),
        ({"python.torch.busy_threads": 1}, "fault", "python_unthreaded"),
        ({"python.torch.lapack": False}, "fault", "python_no_lapack"),
        ({"python.numpy.blas.kernel": "Prescott"}, "fault", "fallback_kernel"),
        ({"python.openmp_runtimes": ["/a/libgomp", "/b/libiomp5"]}, "fault", "duplicate_openmp"),
        ({"python.torch.busy_threads": 96}, "warning", "python_oversubscribed"),
        ({"environment.OMP_NUM_THREADS": "64"}, "warning", "thread_count"),
        ({"environment.OMP_PROC_BIND": "close"}, "warning", "thread_binding"),
        ({"throttling": {"periods": 100, "throttled_periods": 40}}, "warning", "throttled"),
        ({"gemm.narrow_gflops": 200}, "warning", "poor_scaling"),
        ({"gemm.peak_gflops": 400}, "warning", "slow_gemm"),
        ({"blas_gemm": {"one_core_gflops": 20}}, "warning", "slow_gemm"),
        ({"worker.blas.threading": "openmp"}, "note", "openmp_blas"),
        (
            {"worker.blas.kernel": "Prescott", "environment.OPENBLAS_CORETYPE": "PRESCOTT"},
            "note",
            "forced_kernel",
        ),
        (
            {"python.numpy.busy_threads": 1, "environment.OMP_NUM_THREADS": "1"},
            "note",
            "python_one_thread",
        ),
    ],
)
def test_each_defect_in_a_record_is_its_one_finding(replay, changes, severity, name):
    findings = replay(changes, status=int(severity == "fault"))["findings"]
    assert [(finding["severity"], finding["name"]) for finding in findings] == [(severity, name)]


def test_prescott_is_right_for_a_processor_without_avx2(replay):
    assert not replay({"worker.blas.kernel": "Prescott", "processor.isa": "baseline"})["findings"]


def test_compare_fails_only_beyond_the_noise(replay):
    def faults(changes, *words, status):
        return named(replay(changes, "--compare", RECORD, *words, status=status), "fault")

    slower = {"timings.loader_steady_step": [0.014, 0.015, 0.016]}
    assert faults(slower, status=1) == {"slower"}
    assert not faults(slower, "--tolerance", 60, status=0)
    assert not faults({"timings.zoom": [0.009, 0.011, 0.015, 0.03, 0.05]}, status=0)
    assert not faults({"worker.blas.path": "/elsewhere/libopenblas.so"}, status=0)
    assert faults({"worker.blas.version": "0.3.7"}, status=1) == {"blas_changed"}
    assert faults({"python.torch.blas.name": "libblas.so.3"}, status=1) == {"blas_changed"}


def test_compare_tells_a_slower_machine_from_slower_software(replay):
    assert named(replay({"gemm.peak_gflops": 80}, "--compare", RECORD), "warning") == {
        "machine_slower"
    }


def test_a_failed_gate_keeps_its_baseline(replay, tmp_path):
    baseline = tmp_path / "baseline.json"
    baseline.write_text(RECORD.read_text())
    words = "--compare", baseline, "--save", baseline
    replay({"worker.blas.version": "0.3.7"}, *words, status=1)
    assert baseline.read_text() == RECORD.read_text()
    replay({"gemm.wide_gflops": 690}, *words)
    assert json.loads(baseline.read_text())["gemm"]["wide_gflops"] == 690


def test_an_interpreter_that_crashes_is_a_fault(command, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 9)")
    words = "doctor", "--cores", 1, "--python", sys.executable
    text = command(*words, env={"PYTHONPATH": str(tmp_path)}, status=1)
    assert f"fault: {sys.executable} died of a signal" in text


def test_unusable_files_are_refused_before_any_work(command, tmp_path):
    path = tmp_path / "record.json"
    assert str(path) in command("doctor", "--compare", path, status=2)
    path.write_text("[]")
    assert "is not a record" in command("doctor", "--compare", path, status=2)
    path.write_text(json.dumps({**json.loads(RECORD.read_text()), "version": 2}))
    assert "format version 2" in command("doctor", "--replay", path, status=2)
    assert "cannot write" in command("doctor", "--save", tmp_path / "no" / "such", status=2)
    assert "cannot run" in command("doctor", "--python", tmp_path / "missing", status=2)
