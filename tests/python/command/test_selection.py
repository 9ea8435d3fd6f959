"""--root, --include, --exclude and --files-from."""

import os
import pathlib

import pytest

STUDY = [
    "t1_study/sub-01/anat/seg.npy",
    "t1_study/sub-01/anat/t1.npy",
    "t1_study/sub-02/anat/t1.npy",
    "t1_study/sub-02/t1.npy",
]


def test_with_a_root_a_later_subject_moves_no_output_and_changes_no_draw(cli, scans, outputs):
    scans("p1/t1.npy", "p2/t1.npy", "more/p3/t1.npy")
    pathlib.Path("p.yaml").write_text("- rand_gaussian_noise: {prob: 1}\n")
    cli("run", "p.yaml", "p1/t1.npy", "-o", "out", "--root", ".")
    cli("run", "p.yaml", "p2/t1.npy", "-o", "out", "--root", ".")
    everything = "run", "p.yaml", "p1", "p2", "more", "--root", "."
    assert "2 up to date" in cli(*everything, "-o", "out")
    cli(*everything, "-o", "at_once")
    assert sorted(outputs()) == ["more/p3/t1.npy", "p1/t1.npy", "p2/t1.npy"]
    assert outputs() == outputs("at_once")


def test_a_root_holds_every_input_by_whatever_link(cli, scans, outputs):
    scans("data/p1/t1.npy", "data2/t1.npy")
    os.symlink("data", "link")
    words = "run", "copy.yaml", "data/p1", "data2", "-o", "out", "--root", "link"
    assert "data2/t1.npy is not below --root link" in cli(*words, status=2)
    cli(*words, "--exclude", "data2")
    assert outputs() == {"p1/t1.npy": 1}


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--include t1.npy", [2, 3, 4]),
        ("--include *t1*", [2, 3, 4]),
        ("--include sub-01", [1, 2]),
        ("--include anat/t1.npy", [2, 3]),
        ("--include sub-*/t1.npy", [4]),
        ("--include sub-*/**/t1.npy", [2, 3, 4]),
        ("--include **/seg.npy --include sub-02/", [1, 3, 4]),
        ("--exclude seg.*", [2, 3, 4]),
        ("--exclude ./t1_study/sub-02/*", [1, 2]),
        ("--exclude anat --include t1.npy", [4]),
    ],
)
def test_patterns_choose_files_and_move_no_output(cli, scans, outputs, flags, kept):
    scans(*STUDY)
    cli("run", "copy.yaml", "t1_study", "-o", "out", *flags.split())
    assert outputs() == {STUDY[number - 1].removeprefix("t1_study/"): number for number in kept}


def test_a_pattern_that_matches_nothing_is_reported(cli, scans):
    scans(*STUDY)
    words = "run", "copy.yaml", "t1_study", "-o", "out"
    assert "--exclude 'sub-1' matches no input" in cli(*words, "--exclude", "sub-1")
    assert "leave no input" in cli(*words, "--include", "*.nii", status=2)


def test_a_pattern_takes_or_leaves_a_whole_sample(cli, scans, outputs):
    scans("images/a.npy", "labels/a.npy", "images/b.npy", "labels/b.npy", "images/lone.npy")
    pathlib.Path("images/a.jpg").write_text("a thumbnail")
    paired = "run", "copy.yaml", "--input", "image=images", "--input", "label=labels"
    assert "with --exclude" in cli(*paired, "-o", "out", "--exclude", "*.jpg", status=2)
    cli(*paired, "-o", "out", *(f"--exclude={glob}" for glob in ["*.jpg", "lone.*", "labels/b.*"]))
    assert outputs() == {"images/a.npy": 1, "labels/a.npy": 2}

    rows = "image,label\nimages/a.npy,labels/a.npy\nimages/b.npy,labels/b.npy\n"
    pathlib.Path("m.csv").write_text(rows)
    cli("run", "copy.yaml", "m.csv", "-o", "listed", "--include", "labels/b.npy")
    assert outputs("listed") == {"images/b.npy": 3, "labels/b.npy": 4}


@pytest.mark.parametrize(
    "text",
    [
        b"in/a b.npy\nin/sub/c.npy\n",
        b"./in/a b.npy\0in/sub/c.npy\0",
        b"\xef\xbb\xbf# chosen\r\n\r\n in/a b.npy \r\nin\\sub\\c.npy",
        b"in/a b.npy\nin/sub\n",
        "in/a b.npy\r\nin/sub/c.npy\r\n".encode("utf-16"),
    ],
)
def test_a_list_comes_from_a_file_or_from_standard_input(cli, scans, outputs, text):
    scans("in/a b.npy", "in/sub/c.npy", "in/left.npy")
    pathlib.Path("in/list").write_bytes(text)
    cli("run", "copy.yaml", "--files-from", "in/list", "-o", "out")
    cli("run", "copy.yaml", "--files-from", "-", "-o", "piped", input=text)
    assert outputs() == outputs("piped") == {"a b.npy": 1, "sub/c.npy": 2}


def test_a_wrong_list_is_refused_with_its_line(cli, scans):
    scans("a.npy")
    words = "run", "copy.yaml", "--files-from", "-", "-o", "out"
    assert ":2: cannot read nowhere" in cli(*words, input=b"a.npy\nnowhere\n", status=2)
    assert "lists no inputs" in cli(*words, input=b"\n", status=2)
    assert "gone.npy" in cli(*words, input=b"a.npy\ngone.npy\n", status=1)


def test_shards_divide_the_chosen_samples(cli, scans, outputs):
    scans(*STUDY)
    words = "copy.yaml", "--files-from", "-", "--exclude", "seg.npy", "--root", ".", "-o", "out"
    parts = [cli.items(*words, "--shard", f"{i}/2", input=b"t1_study") for i in range(2)]
    assert sorted(map(len, parts)) == [1, 2]
    assert outputs() == dict(zip(STUDY[1:], [2, 3, 4], strict=True))


def test_slurms_tasks_get_a_piped_list_or_pipeline(cli, scans, outputs, slurm):
    scans(*STUDY)
    flags = "--include", "t1.npy", "--root", ".", "--slurm", "2"
    cli("run", "copy.yaml", "--files-from", "-", "-o", "out", *flags, input=b"t1_study\n")
    cli("run", "/dev/stdin", "t1_study", "-o", "piped", *flags, input=b"steps: []")
    assert outputs() == outputs("piped") == dict(zip(STUDY[1:], [2, 3, 4], strict=True))


def test_help_and_completion_have_the_options(cli):
    cli("run", "--help")
    text = cli.out
    cli("complete", "--", "run", "--")
    for flag in "--root", "--include", "--exclude", "--files-from":
        assert f"  {flag} " in text and flag in cli.out.split()
