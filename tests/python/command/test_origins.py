"""An output never silently replaces the output of another input."""

import os
import pathlib
import re
import shlex
import shutil
import subprocess

import pytest
from waiting import wait_until

P1, P2 = "p1/t1.npy", "p2/t1.npy"


def test_a_second_input_of_the_same_name_is_refused_and_both_are_named(cli, scans, outputs):
    scans(P1, P2)
    cli("run", "copy.yaml", P1, "-o", "out")
    for flags in [], ["--dry-run"], ["--shard", "0/1"], ["--seed", "9"]:
        message = cli("run", "copy.yaml", P2, "-o", "out", *flags, status=2)
        assert f"output of {P1}" in message and f"output of {P2}" in message
    assert outputs() == {"t1.npy": 1}

    root = re.search(r"--root (\S+)", message)[1]
    cli("run", "copy.yaml", P2, "-o", "out", "--root", root)
    assert outputs() == {"t1.npy": 1, P2: 2}


def test_an_advised_root_is_one_word_for_the_shell(cli, scans, outputs):
    first, second = (f"Anne's $HOME/{path}" for path in (P1, P2))
    scans(first, second)
    cli("run", "copy.yaml", first, "-o", "out")
    message = cli("run", "copy.yaml", second, "-o", "out", status=2)
    cli("run", "copy.yaml", second, "-o", "out", *shlex.split(re.search("--root .*", message)[0]))
    assert outputs() == {"t1.npy": 1, P2: 2}


def test_an_empty_root_is_not_the_working_folder(cli, scans):
    scans(P1)
    assert "--root is empty" in cli("run", "copy.yaml", P1, "-o", "out", "--root", "", status=2)


def test_force_hands_an_output_to_the_new_input(cli, scans, outputs):
    scans(P1, P2)
    for path, other, value in [(P1, P2, 1), (P2, P1, 2), (P1, P2, 1)]:
        assert "warning" not in cli("run", "copy.yaml", path, "-o", "out", "--force")
        cli("run", "copy.yaml", other, "-o", "out", status=2)
        assert outputs() == {"t1.npy": value}


def test_a_deleted_output_is_free_for_any_input(cli, scans):
    scans(P1, P2)
    cli("run", "copy.yaml", P1, "-o", "out")
    os.remove("out/t1.npy")
    assert "warning" not in cli("run", "copy.yaml", P2, "-o", "out")
    cli("run", "copy.yaml", P1, "-o", "out", status=2)


def test_an_input_keeps_its_output_after_it_is_deleted(cli, scans):
    scans(P1, P2)
    os.utime(P1, (1, 1))
    cli("run", "copy.yaml", P1, "-o", "out")
    shutil.rmtree("p1")
    assert P1 in cli("run", "copy.yaml", P2, "-o", "out", status=2)


def test_an_input_that_seems_to_have_moved_is_done_again_with_a_warning(cli, scans):
    scans(P1)
    cli("run", "copy.yaml", P1, "-o", "out")
    os.rename("p1", "p2")
    assert "warning: replacing out/t1.npy" in cli("run", "copy.yaml", P2, "-o", "out")


def test_the_same_input_replaces_its_own_output_quietly(cli, scans):
    scans(P1)
    os.symlink("p1", "link")
    pathlib.Path("flip.yaml").write_text("- flip\n")
    for pipeline, path in ("copy.yaml", P1), ("flip.yaml", P1), ("copy.yaml", "link/t1.npy"):
        message = cli("run", pipeline, path, "-o", "out")
        assert "1 done" in message and "warning" not in message


def test_a_file_that_no_record_accounts_for_is_replaced_with_a_warning(cli, scans, outputs):
    scans("in/a.npy", "in/b.npy", "out/a.npy", "out/b.npy")
    words = "run", "copy.yaml", "in", "-o", "out"
    assert "would replace out/a.npy and 1 more" in cli(*words, "--dry-run")
    assert cli(*words).count("warning: replacing out/a.npy and 1 more") == 1
    assert outputs() == {"a.npy": 1, "b.npy": 2}
    scans("out/b.npy", shape=(1, 3, 3))
    assert "warning: replacing out/b.npy," in cli(*words)


def test_one_operation_says_when_it_replaces_a_file(cli, scans):
    scans(P1, P2)
    assert cli("flip", P1, "-o", "t1.npy") == ""
    assert "replacing t1.npy" in cli("flip", P2, "-o", "t1.npy")


@pytest.mark.parametrize(
    ("step", "first", "second"),
    [
        ("flip", "in/a.npy", "in/a.npy.gz"),
        ("flip", "in/50%\ta\nb.npy", "in/50%\ta\nb.NPY"),
        ("add: {inputs: [image, image], output: sum}", "in/a.npy", "in/a_sum.npy"),
        (
            "rand_crop_by_pos_neg_label: {spatial_size: 1, num_samples: 2, label_key: image}",
            "in/a.npy",
            "in/a.npy.gz",
        ),
    ],
)
def test_suffixes_made_keys_and_patches_clash_too(cli, scans, step, first, second):
    scans(first, second)
    pathlib.Path("p.yaml").write_text(f"- {step}\n")
    words = "run", "p.yaml", "--format", "npy"
    cli(*words, first, "-o", "out")
    assert "choose another folder with -o" in cli(*words, second, "-o", "out", status=2)
    assert "1 up to date" in cli(*words, first, "-o", "out")
    cli(*words, second, "-o", "another")


def test_labels_from_another_folder_do_not_replace_the_first(cli, scans):
    scans("a/images/1.npy", "a/labels/1.npy", "b/images/1.npy", "b/labels/1.npy")

    def run(site, **options):
        inputs = "--input", f"image={site}/images", "--input", f"label={site}/labels"
        return cli("run", "copy.yaml", *inputs, "-o", "out", **options)

    run("a")
    assert "2 outputs of other inputs" in run("b", status=2)


def test_an_atlas_that_was_written_beside_another_image_is_replaced_with_a_warning(cli, scans):
    scans(P1, P2, "atlas.npy")

    def run(image, *flags):
        inputs = "--input", f"image={image}", "--input", "label=atlas.npy"
        return cli("run", "copy.yaml", *inputs, "-o", "out", *flags)

    assert "warning" not in run(P1) + run(P1, "--seed", "1")
    assert "warning: replacing out/atlas.npy," in run(P2)


def test_of_two_runs_at_once_the_later_fails_that_sample(cli, scans, outputs, build, tmp_path):
    scans(P1, P2, shape=(1, 7, 2, 2))  # the gate holds these until the file "open" exists
    gate = f"- test.gate: {{inputs: [image], output: n, folder: '{tmp_path}'}}\n"
    pathlib.Path("p.yaml").write_text(gate)
    plugin = build / "tests" / "cli" / "libgate.so"
    words = [cli.path, "run", "p.yaml", "-o", "out", "--plugin", plugin]
    log = pathlib.Path("second.log")
    with log.open("w") as messages, subprocess.Popen([*words, P1]) as first:
        try:
            wait_until(pathlib.Path("reached").exists)
            second = subprocess.Popen([*words, P2], stderr=messages)
            wait_until(lambda: "another run is writing" in log.read_text())
        finally:
            pathlib.Path("open").touch()
        assert (first.wait(60), second.wait(60)) == (0, 1)
    assert f"output of {P1}" in log.read_text()
    assert outputs() == {"t1.npy": 1, "t1_n.npy": 7 * 2 * 2}


def test_an_output_has_its_owner_even_if_the_run_died_before_recording_it(cli, scans):
    scans(P1, P2)
    cli("run", "copy.yaml", P1, "-o", "out")
    (log,) = pathlib.Path("out/.corelane/resume").iterdir()
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:2]))
    cli("run", "copy.yaml", P2, "-o", "out", status=2)
    message = cli("run", "copy.yaml", P1, "-o", "out")
    assert "1 done" in message and "warning" not in message
