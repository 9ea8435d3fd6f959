"""Which formats a folder gives."""

import base64
import pathlib

import pytest

RED_WEBP = base64.b64decode("UklGRhwAAABXRUJQVlA4TA8AAAAvAkAAAAcQ/Y/+ByKi/wEA")


@pytest.fixture
def mixed(scans):
    scans("in/s1/a.npy", "in/s2/a.npy")
    for path in "in/s1/b.webp", "in/extra/c.webp":
        pathlib.Path(path).parent.mkdir(exist_ok=True)
        pathlib.Path(path).write_bytes(RED_WEBP)


@pytest.mark.parametrize(
    ("flags", "taken", "left_out"),
    [
        ("", "s1/a s2/a", 2),
        ("--include s1", "s1/a", 1),
        ("--include *.npy", "s1/a s2/a", 0),
        ("--include *.webp", "extra/c s1/b", 0),
        ("--include *.npy --include b.webp", "s1/a s1/b s2/a", 0),
        ("--include s2 --include extra", "extra/c s2/a", 0),
        ("--include *", "extra/c s1/a s1/b s2/a", 0),
        ("--exclude *.npy", "extra/c s1/b", 0),
        ("--exclude *.webp", "s1/a s2/a", 0),
    ],
)
def test_strays_are_left_out_unless_a_pattern_names_them(
    cli, mixed, outputs, flags, taken, left_out
):
    message = cli("run", "copy.yaml", "in", "-o", "out", "--format", "npy", *flags.split())
    assert sorted(outputs()) == [f"{name}.npy" for name in taken.split()]
    assert (f"left out {left_out} image" in message) if left_out else ("left out" not in message)


def test_a_folder_of_only_another_format_needs_no_pattern(cli, mixed, outputs):
    assert "left out" not in cli("run", "copy.yaml", "in/extra", "-o", "out", "--format", "npy")
    assert outputs() == {"c.npy": 255}
