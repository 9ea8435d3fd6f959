import json
import pathlib
import signal
import sys

import pytest

TOPOLOGIES = pathlib.Path(__file__).parents[2] / "machine" / "topologies"
SHOW = "import json, os; print(json.dumps([sorted(os.sched_getaffinity(0)), dict(os.environ)]))"


def bound(plan):
    return sorted(cpu for worker in plan["workers"] for cpu in worker["cpus"])


@pytest.mark.needs_linux_back_end("pinning")
def test_plan_covers_the_mask_and_names_it_as_the_limit(command, cpus):
    assert bound(command.json("plan")) == cpus
    plan = command.json("plan", cpus=cpus[-1:])
    assert (plan["cores"], plan["limited_by"], bound(plan)) == (1, "affinity", cpus[-1:])
    assert f"allows only CPU {cpus[-1]}" in command.messages


@pytest.mark.needs_linux_back_end("pinning")
def test_local_ranks_split_the_mask_unless_the_launcher_has(command, cpus):
    def rank(index, **options):
        variables = {"LOCAL_RANK": str(index), "LOCAL_WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "x"}
        return bound(command.json("plan", env=variables, **options))

    first, second = rank(0), rank(1)
    assert sorted(first + second) == cpus
    assert abs(len(first) - len(second)) <= 1
    assert rank(0, cpus=second) == second


def test_drawing_puts_each_lane_under_its_cpus(command):
    text = command("plan", "--topology", "package:2 [numa] l3:2 core:2 pu:2", "--workers", 4)
    assert "Cores:  16 (the machine has 16 CPUs online)" in text
    assert text.split("package 1, node 1\n")[1].split("\n\n")[0].splitlines() == [
        "  cache  cpu  [ 8  9][10 11]",
        "         lane   2  2   2  2",
        "  cache  cpu  [12 13][14 15]",
        "         lane   3  3   3  3",
    ]


def test_drawing_shows_kinds_and_offline_cpus(command):
    assert "Offline CPUs: 1-2" in command("plan", "--topology", TOPOLOGIES / "jetson.xml")
    laptop = command("plan", "--topology", TOPOLOGIES / "laptop_8_2.xml", "--workers", 1)
    assert "slow cores\n  cache  cpu  [0][1]\n         lane  .  .\n" in laptop


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["plan", "--topology", "nonsense"], "'nonsense' is neither a file"),
        (["plan", "--cpus", "16000"], "CPU 16000 does not exist"),
        (["exec", "--cpus", "1-", "true"], "not a list"),
        (["exec", "--share", "0/2"], "needs a program"),
    ],
)
def test_wrong_usage_is_named(command, words, message):
    assert message in command(*words, status=2)


def run_inside(command, *options):
    text = command(
        "exec", *options, "--", sys.executable, "-c", SHOW, env={"OMP_NUM_THREADS": "99"}
    )
    mask, variables = json.loads(text)
    (threads,) = {variables[f"{name}_NUM_THREADS"] for name in ("OMP", "OPENBLAS", "MKL")}
    return mask, int(threads)


@pytest.mark.needs_linux_back_end("pinning")
def test_exec_binds_shares_apart_with_threads_to_match(command, cpus):
    parts = [run_inside(command, "--share", f"{index}/2") for index in range(2)]
    assert sorted(parts[0][0] + parts[1][0]) == cpus
    assert all(threads == len(mask) for mask, threads in parts)
    assert run_inside(command, "--cpus", cpus[-1]) == (cpus[-1:], 1)


def test_a_build_says_just_if_it_cannot_pin(command, cpus, is_portable):
    plan = command.json("plan", "--cpus", cpus[-1])
    assert (plan["cores"], plan["pinned"]) == (1, not is_portable)
    assert ("cannot pin" in command.messages) == is_portable
    assert ("cannot pin" in command("plan")) == is_portable and not command.messages
    assert run_inside(command, "--cpus", cpus[-1]) == (cpus if is_portable else cpus[-1:], 1)
    assert ("cannot pin" in command.messages) == is_portable


def test_exec_with_a_count_sets_threads_and_binds_nothing(command, cpus):
    assert run_inside(command) == (cpus, len(cpus))
    assert run_inside(command, "--cores", 1) == (cpus, 1)
    assert run_inside(command, "--workers", len(cpus)) == (cpus, 1)


def test_exec_passes_arguments_status_and_signals_through(command, tmp_path):
    assert command("exec", "printf", "%s|", "--cpus", "a b") == "--cpus|a b|"
    command("exec", "sh", "-c", "exit 42", status=42)
    command("exec", tmp_path / "missing", status=127)
    command("exec", tmp_path, status=126)
    process = command.start("exec", "sh", "-c", "echo $$; exec sleep 60")
    assert int(process.stdout.readline()) == process.pid
    process.send_signal(signal.SIGUSR1)
    assert process.wait(10) == -signal.SIGUSR1
