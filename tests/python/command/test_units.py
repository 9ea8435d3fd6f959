"""The commands show lengths in the unit that a file states."""

import json
import pathlib

import pytest


def write_nrrd(path, spacing, unit):
    header = [
        "NRRD0004",
        "type: uint8",
        "dimension: 3",
        "sizes: 2 2 2",
        "encoding: raw",
        "space: RAS",
        f"space directions: ({spacing},0,0) (0,{spacing},0) (0,0,{spacing})",
        *([f'space units: "{unit}" "{unit}" "{unit}"'] if unit else []),
    ]
    pathlib.Path(path).parent.mkdir(exist_ok=True)
    pathlib.Path(path).write_bytes("\n".join([*header, "", "\1" * 8]).encode())


def test_microns_are_not_shown_as_millimetres(cli):
    write_nrrd("a.nrrd", 5, "um")
    for words in ["info", "a.nrrd"], ["run", "copy.yaml", "a.nrrd", "-o", "out", "--dry-run"]:
        cli(*words)
        assert "5 x 5 x 5 um" in cli.out
    assert cli("preview", "copy.yaml", "a.nrrd", "-o", "a.png").count("5 x 5 x 5 um") == 2
    cli("info", "a.nrrd", "--json")
    assert json.loads(cli.out)[0]["millimetres"] == 0.001
    cli("flip", "a.nrrd", "-o", "b.nrrd", "--json")
    assert json.loads(cli.out)["outputs"][0]["millimetres"] == 0.001


def test_stats_converts_spacings_to_the_usual_unit_and_names_the_other_files(cli):
    for name, spacing, unit in ("a", 0.5, "mm"), ("b", 400, "um"), ("c", 450, "um"), ("d", 420, ""):
        write_nrrd(f"in/{name}.nrrd", spacing, unit)
    cli("stats", "in", "--json")
    found = json.loads(cli.out)
    image = found["keys"]["image"]
    assert image["millimetres"] == 0.001
    assert [lengths[0] for lengths in image["spacing"].values()] == pytest.approx([400, 435, 500])
    assert found["outliers"] == [
        {"path": "in/a.nrrd", "key": "image", "what": "unit", "value": "mm", "usual": "um"}
    ]
