"""The advice of doctor, tune and serve is tested by following it."""

import json
import os
import pathlib
import sys

import numpy as np
import pytest

import corelane

RECORD = pathlib.Path(__file__).with_name("record.json")
QUICK = "--seconds", 0.01, "--rounds", 1, "--cores", 1


class Report(dict):
    """The remedy of each finding, by the finding's name."""

    def __init__(self, record):
        super().__init__((finding["name"], finding["remedy"]) for finding in record["findings"])
        self.record = record


@pytest.fixture
def doctor(command):
    """Runs doctor, whose status depends on this machine's other findings."""

    def run(*words, before=(), **options):
        process = command.start(*before, "doctor", "--json", *words, **options)
        out, command.messages = process.communicate(timeout=120)
        assert out, command.messages
        return Report(json.loads(out))

    return run


# ---- doctor ----


def test_unsetting_the_variables_ends_their_findings(command, doctor, cpus):
    variables = {
        "thread_count": ("MKL_NUM_THREADS", "4096"),
        "thread_binding": ("OMP_PROC_BIND", "close"),
        "forced_kernel": ("OPENBLAS_CORETYPE", "Prescott"),
        "capped_isa": ("CORELANE_ISA", "baseline"),
    }
    command.env.pop("OPENBLAS_CORETYPE", None)
    before = doctor("--cores", 1, env=dict(variables.values()))
    assert all(before[name].startswith("Unset it") for name in variables)
    after = doctor(before=("exec", "--cpus", f"{cpus[0]},{cpus[1]}", "--", command.path))
    assert not after.keys() & variables.keys()


def test_exec_keeps_a_programs_threads_within_a_limit_that_it_cannot_see(command, doctor, cpus):
    env = {"SLURM_CPUS_ON_NODE": "1", "OPENBLAS_NUM_THREADS": str(len(cpus))}
    before = doctor(env=env)
    assert all("`corelane exec -- " in before[name] for name in ("hidden_limit", "thread_count"))
    after = doctor("--python", sys.executable, before=("exec", "--", command.path), env=env)
    assert not after.keys() & {"thread_count", "python_oversubscribed"}
    assert after.record["python"]["numpy"]["busy_threads"] == 1


def test_a_wider_mask_ends_the_fault_of_one_cpu(doctor, cpus):
    assert "wider mask" in doctor(cpus=cpus[:1])["one_cpu_mask"]
    assert "one_cpu_mask" not in doctor(cpus=cpus[:2])


def test_the_advised_kernel_replaces_the_fallback(command, doctor, tmp_path):
    if "avx2" not in pathlib.Path("/proc/cpuinfo").read_text().split():
        pytest.skip("needs AVX2")
    record = json.loads(RECORD.read_text())
    record["worker"]["blas"]["kernel"] = "Prescott"
    (tmp_path / "old.json").write_text(json.dumps(record))
    remedy = doctor("--replay", tmp_path / "old.json")["fallback_kernel"]
    assert "set OPENBLAS_CORETYPE=Haswell" in remedy
    after = doctor("--cores", 1, env={"OPENBLAS_CORETYPE": "Haswell"})
    assert after.record["worker"]["blas"]["kernel"] == "Haswell"
    assert not after.keys() & {"fallback_kernel", "wrong_result"}


def test_faults_that_come_from_a_ulimit_end_when_it_is_raised(command, doctor):
    words = "--cores", 1, "--memory", "64M"
    before = doctor(*words, ulimit=f"-d {100 << 10}")
    assert "`ulimit -d`" in command.messages and "`ulimit -d`" in before["no_lapack"]
    assert "names a limit on memory, raise that" in before["wrong_result"]
    after = doctor(*words, ulimit=f"-d {(100 + 130) << 10}")
    assert not after.keys() & {"no_lapack", "wrong_result"}


def test_a_new_record_accepts_an_intended_change(command, doctor, tmp_path):
    record = json.loads(RECORD.read_text())
    record["worker"]["blas"]["version"] = "0.3.7"
    record["timings"]["zoom"] = [100 * seconds for seconds in record["timings"]["zoom"]]
    record["gemm"]["peak_gflops"] /= 2
    changed, baseline = tmp_path / "changed.json", tmp_path / "baseline.json"
    changed.write_text(json.dumps(record))
    baseline.write_text(RECORD.read_text())
    gate = "--replay", changed, "--compare", baseline
    before = doctor(*gate)
    assert all("save a new record" in before[name] for name in ("blas_changed", "slower"))
    assert "Save the earlier release's record again" in before["machine_slower"]
    command("doctor", "--replay", changed, "--save", baseline)
    assert doctor(*gate) == {}


# ---- tune ----


def test_tunes_advice_on_its_flags_works(command, tmp_path):
    volume, pipeline, profile = (tmp_path / name for name in ("a.npy", "p.yaml", "profile.json"))
    np.save(volume, np.ones((1, 8, 8), np.float32))
    pipeline.write_text("- flip")
    for flag in ("--format", "npy"), ("--root", tmp_path), ("--include", "*.npy"):
        assert "goes with a pipeline" in command("tune", "flip", volume, *flag, status=2)
        command("tune", pipeline, volume, *flag, *QUICK)
    assert "choose another name" in command("tune", "flip", volume, "--save", pipeline, status=2)
    command("tune", "flip", volume, "--save", profile, *QUICK)
    assert json.loads(profile.read_text())["workload"] == "flip"


# ---- serve ----


def serve(command, path, **options):
    process = command.start("serve", "--socket", path, "--cores", 1, "--memory", "64M", **options)
    assert str(path) in process.stdout.readline()


def test_a_server_that_is_started_as_advised_answers(command, tmp_path):
    path = tmp_path / "elsewhere"
    command("status", "--socket", path, status=1)
    assert f"at {path} (start one there with `corelane serve --socket PATH`" in command.messages
    serve(command, path)
    assert command.json("status", "--socket", path)["clients"] == []


def test_a_named_socket_needs_no_private_folder(command, tmp_path):
    folder, env = tmp_path / f"corelane-{os.geteuid()}", {"XDG_RUNTIME_DIR": ""}
    folder.mkdir()
    folder.chmod(0o755)
    command("serve", env=env, status=1)
    assert "name a path with --socket" in command.messages
    serve(command, tmp_path / "mine", env=env)


def test_a_program_keeps_its_own_limits_once_the_variable_is_unset(command, tmp_path, monkeypatch):
    serve(command, tmp_path / "mine")
    monkeypatch.setenv("CORELANE_SOCKET", str(tmp_path / "mine"))
    with pytest.warns(corelane.PoolWarning, match="unset CORELANE_SOCKET"):
        corelane.Pool(1, memory="8M").close()
    monkeypatch.delenv("CORELANE_SOCKET")
    with corelane.Pool(1, memory="8M") as pool:
        assert pool.status()["memory"]["budget_bytes"] == 8 << 20
