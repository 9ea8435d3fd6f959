"""`run` with plain keys, points and boxes."""

import json
import pathlib

import numpy as np
import pytest

FOLLOW = "plain: [Subject, target]\nboxes: {box: image}\nsteps: [flip: 0]\n"


def write(path, text):
    pathlib.Path(path).write_text(text)


def test_a_tables_plain_column_is_text_even_if_it_looks_like_a_file(cli, scans, outputs):
    scans("a.npy", "b.npy", "c.npy")
    write("p.yaml", FOLLOW)
    write("m.csv", 'subject,image,site\nraw/é.nii.gz,a.npy,x\n,b.npy,y\n"0,""7",c.npy,z\n')
    items = cli.items("p.yaml", "m.csv", "-o", "out", "--exclude", "b.npy")
    assert [item["plain"] for item in items] == [{"Subject": "raw/é.nii.gz"}, {"Subject": '0,"7'}]
    assert outputs() == {"a.npy": 1, "c.npy": 3}


def test_a_json_lists_plain_values_come_back_as_they_were(cli, scans):
    scans("a.npy", "b.npy")
    write("p.yaml", FOLLOW)
    plain = {"Subject": 1234567890123, "target": [0, 0.12345678901234, {"a": "x.nii"}]}
    write("m.json", json.dumps([{"image": "a.npy", **plain}, {"image": "b.npy"}]))
    first, second = cli.items("p.yaml", "m.json", "-o", "out")
    assert json.dumps(first["plain"]) == json.dumps(plain) and "plain" not in second


def test_boxes_follow_their_image_and_stay_npy_under_any_format(cli, scans):
    scans("a.npy", shape=(1, 10, 4))
    np.save("a_box.npy", [[1.0, 0, 5, 2]])
    write("p.yaml", FOLLOW)
    write("m.csv", "image,Box\na.npy,a_box.npy\n")
    (item,) = cli.items("p.yaml", "m.csv", "-o", "out", "--format", "nii")
    assert [file["path"] for file in item["outputs"]] == ["out/a.nii", "out/a_box.npy"]
    assert np.load("out/a_box.npy").tolist() == [[5, 0, 9, 2]]
    cli("preview", "p.yaml", "m.csv", "-o", "preview.png")


@pytest.mark.parametrize(
    ("section", "keys", "warns"),
    [("bxo", "", True), ("box", "", False), ("bxo", "keys: [image, box]", False)],
)
def test_a_table_in_a_file_is_not_scaled_without_a_word(cli, scans, section, keys, warns):
    scans("a.npy", shape=(1, 10, 4))
    np.save("a_box.npy", [[1.0, 0, 5, 2]])
    write("p.yaml", f"boxes: {{{section}: image}}\nsteps: [normalize_intensity: {{{keys}}}]\n")
    write("m.csv", "image,box\na.npy,a_box.npy\n")
    (item,) = cli.items("p.yaml", "m.csv", "-o", "out")
    assert ("'box' is changed like an image" in str(item.get("warnings"))) == warns


def test_boxes_in_the_manifest_itself_are_refused_and_not_dropped(cli, scans):
    scans("a.npy")
    write("p.yaml", FOLLOW)
    write("m.json", json.dumps([{"image": "a.npy", "box": [[0, 0, 1, 1]]}]))
    assert "'box' must be the path of an npy" in cli("run", "p.yaml", "m.json", "-o", "o", status=2)


def test_a_key_that_starts_with_a_dot_is_read_and_written(cli, scans, outputs):
    scans("in/a.npy")
    write("p.yaml", "- add: {inputs: [.a, .a], output: .b}\n")
    cli("run", "p.yaml", "--input", ".a=in", "-o", "out")
    assert outputs() == {"a.npy": 1, "a_.b.npy": 2}


def test_a_new_section_makes_outputs_outdated(cli, scans):
    scans("a.npy")
    for text, status in [("", "done"), ("lazy: false", "up_to_date"), ("lazy: true", "done")]:
        write("p.yaml", f"steps: [flip]\n{text}\n")
        assert cli.items("p.yaml", "a.npy", "-o", "out")[0]["status"] == status
