"""The command and the loader on folders and trees of DICOM series."""

import json
import os
import pathlib

import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import groups, image, segmentation, write

import corelane

RUN = "copy.yaml", "--format", "npy", "-o", "out"


def series(folder, number, count=3, value=None, **tags):
    """Its value is its number, unless one is given."""
    uid = f"1.2.{sum(folder.encode())}.{number}"
    tags = {"SeriesInstanceUID": uid, "SeriesNumber": number, **tags}
    for z in range(count):
        pixels = np.full((4, 3), number if value is None else value, "int16")
        write(f"{folder}/{number}-{z}.dcm", image(pixels, 2 * z, **tags))
    return uid


def statuses(items):
    return {item["inputs"]["image"]: item["status"] for item in items}


@pytest.fixture
def studies(cli):
    series("studies/p1/ct", 2, SeriesDescription="Liver")
    series("studies/p2", 3)
    series("studies/p2", 4)
    write("studies/p2/xray", image(np.full((2, 2), 5, "int16"), None, SeriesNumber=5))
    write("studies/p2/RS", {"SOPClassUID": dicom.RTSTRUCT, "SeriesInstanceUID": "1.6"})
    write("studies/DICOMDIR", {"SOPClassUID": dicom.DICOMDIR})


def test_info_lists_each_series_under_the_path_that_loads_it(cli, studies):
    cli("info", "studies")
    assert 'studies/p1/ct\n  series       CT number 2 "Liver", 3 files with 3 frames' in cli.out
    cli("info", "studies", "--json")
    paths = [entry["path"] for entry in json.loads(cli.out) if entry["series"]["frames"]]
    assert paths == ["studies/p1/ct", "studies/p2/#3", "studies/p2/#4", "studies/p2/xray"]
    for words in [paths[2]], ["studies", "--series", 4], ["studies/p1"]:
        cli("info", "--json", *words)
        assert [entry["shape"] for entry in json.loads(cli.out)] == [[1, 3, 4, 3]]


def test_convert_and_preview_take_a_series(cli, studies):
    assert "--series" in cli("convert", "studies/p2", "-o", "a.npy", status=2)
    assert "corelane info studies/p1" in cli("convert", "studies/p1", "-o", "a.npy", status=1)
    uid = series("studies/p2", 3)
    for words, value in (["studies/p2", "--series", uid], 3), (["studies/p2/#4"], 4):
        cli("convert", *words, "-o", "a.npy")
        assert np.load("a.npy").tolist() == np.full((1, 3, 4, 3), value).tolist()
    cli("preview", "copy.yaml", "studies/p2", "--series", 4, "-o", "a.png")
    assert pathlib.Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_run_makes_a_sample_of_each_series_and_redoes_only_one_that_changed(cli, studies, outputs):
    assert "left out 1 DICOM series without pixels" in cli("run", *RUN, "studies")
    expected = {"p1/ct.npy": 2, "p2/series_3.npy": 3, "p2/series_4.npy": 4, "p2/xray.npy": 5}
    assert outputs() == expected
    series("studies/p2", 4, count=4, value=9)
    series("studies/p2", 6)
    done = [path for path, s in statuses(cli.items(*RUN, "studies")).items() if s != "up_to_date"]
    assert done == ["studies/p2/#4", "studies/p2/#6"]
    os.remove("studies/p1/ct/2-2.dcm")
    assert statuses(cli.items(*RUN, "studies"))["studies/p1/ct"] == "done"
    assert outputs() == expected | {"p2/series_4.npy": 9, "p2/series_6.npy": 6}


def test_another_studys_series_does_not_replace_an_output(cli, outputs):
    for value, study in enumerate("ab"):
        series(study, 3, value=value)
    cli("run", *RUN, "a/#3")
    assert "a/#3" in cli("run", *RUN, "b/#3", status=2)
    assert outputs() == {"series_3.npy": 0}


def test_series_are_chosen_by_flag_pattern_or_manifest(cli, studies):
    def chosen(*words):
        return list(statuses(cli.items(*RUN, "--dry-run", *words)))

    assert chosen("studies", "--series", 3) == ["studies/p2/#3"]
    assert chosen("studies/p2", "--exclude", "#3") == ["studies/p2/#4", "studies/p2/xray"]
    assert chosen("studies/p1/ct/", "studies/p2/#4") == ["studies/p1/ct", "studies/p2/#4"]
    pathlib.Path("cases.csv").write_text("image\nstudies/p1/ct\nstudies/p2/#3\n")
    assert chosen("cases.csv") == ["studies/p1/ct", "studies/p2/#3"]
    assert "no series with the number or UID '9'" in cli(
        "run", *RUN, "studies", "--series", 9, status=2
    )


def test_a_folder_that_had_samples_keeps_them(cli, scans, outputs):
    scans("in/a.npy")
    series("in", 2)
    series("in/ct", 3)
    assert "left out 2 images in other formats" in cli("run", *RUN, "in")
    assert outputs() == {"a.npy": 1}
    named = cli.items(*RUN, "--dry-run", "in", "--include", "*.dcm")
    assert list(statuses(named)) == ["in", "in/ct"]


def test_slices_with_no_suffix_or_preamble_are_found_by_a_worker(cli, outputs):
    os.makedirs("old/ct")
    for z in range(2):
        pathlib.Path(f"old/ct/{z}").write_bytes(dicom.encode(image(np.full((2, 2), 7, "int16"), z)))
    cli("run", *RUN, "old")
    cli("convert", "old/ct", "-o", "out/again.npy")
    assert outputs() == {"ct.npy": 7, "again.npy": 7}


def test_a_series_in_two_folders_gets_a_warning(cli):
    series("disc/0", 2, SeriesInstanceUID="1.5")
    series("disc/1", 2, SeriesInstanceUID="1.5")
    assert "0 and 1 have files of one series" in cli("run", *RUN, "disc", "--dry-run")


def test_a_segmentation_pairs_with_its_series_and_takes_its_grid(cli):
    series("images/case", 2, count=5)
    series("images/case", 3)
    mask = np.ones((4, 3), "uint8")
    write("labels/case.dcm", segmentation([mask], [groups(6, segment=2)]))
    pathlib.Path("copy.yaml").write_text("load: {keys: [image], series: 2}\nsteps: []\n")
    cli("run", *RUN, "--input", "image=images", "--input", "label=labels")
    assert np.load("out/labels/case.npy")[0, 0, 0].tolist() == [0, 0, 0, 2, 0]
    assert np.load("out/images/case.npy").shape == (1, 3, 4, 5)


def test_a_segmentation_is_known_to_be_a_label_without_a_key(cli, scans):
    write("in/a_seg.dcm", segmentation([np.ones((4, 3), "uint8")], [groups(6, segment=2)]))
    assert "warning" not in cli("run", *RUN, "in/a_seg.dcm")
    cli("stats", "in/a_seg.dcm")
    assert "in/a_seg.dcm: kind: label, usually image" in cli.out
    scans("in/b_seg.npy")
    assert "b_seg.npy is treated as an image" in cli("run", *RUN, "in/a_seg.dcm", "in/b_seg.npy")


def test_a_file_that_aborts_gdcm_fails_only_its_own_sample(cli, outputs):
    pixels = np.full((4, 3), 7, "uint16")
    sound = dicom.lossless_jpeg(pixels.tolist(), 16)
    # libjpeg warns of this version, and GDCM asserts that a header has no warning.
    odd = sound[:2] + dicom.jpeg_segment(0xE0, b"JFIF\0\x09" + bytes(8)) + sound[2:]
    for name, stream in ("a", sound), ("b", odd), ("c", sound):
        write(f"in/{name}.dcm", image(pixels, None, PixelData=[b"", stream]), dicom.JPEG_LOSSLESS)
    items = cli.items(*RUN, "in", status=1)
    assert [item["status"] for item in items] == ["done", "failed", "done"]
    assert "SIGABRT" in items[1]["error"] or "Aborted" in items[1]["error"]
    assert outputs() == {"a.npy": 7, "c.npy": 7}


def test_the_patient_reaches_no_output_report_or_trace(cli):
    named = {"SeriesDescription": "QUIXOTE alonso mrn-4417 liver"}
    for number in 1, 2:
        series("in/two", number, **named)
    series("in/sound", 3, **named)
    series("in/gap", 4, count=4, **named)
    os.remove("in/gap/4-1.dcm")
    whole = pathlib.Path("in/sound/3-0.dcm").read_bytes()
    pathlib.Path("in/cut.dcm").write_bytes(whole[: whole.index(b"\x10\0\x10\0PN")])
    # A length that reaches over the patient's elements.
    modality, end = whole.index(b"CS\2\0CT"), whole.index(b"MRN-4417") + 8
    length = (end - modality - 4).to_bytes(2, "little")
    pathlib.Path("in/long.dcm").write_bytes(whole[: modality + 2] + length + whole[modality + 4 :])
    said = ""
    for status, *words in (
        (0, "info", "in"),
        (0, "info", "in", "--json"),
        (2, "convert", "in/two", "-o", "out/x.nii"),
        (0, "convert", "in/sound", "-o", "out/x.nrrd", "--json"),
        (0, "preview", "copy.yaml", "in/sound", "-o", "out/x.png"),
        (1, "run", "copy.yaml", "in", "-o", "out", "--format", "nii", "--json", "--trace", "out/t"),
    ):
        said += cli(*words, status=status) + cli.out
    assert "******* ****** ******** liver" in said
    written = [path.read_bytes() for path in pathlib.Path("out").rglob("*") if path.is_file()]
    assert len(written) > 6
    for text in said.encode(), *written:
        assert not [word for word in (b"quixote", b"alonso", b"mrn-4417") if word in text.lower()]


def test_a_loader_takes_series_and_its_cache_sees_a_changed_slice(cli, studies):
    items = ["studies/p1/ct", "studies/p2/#3", corelane.File("studies/p2", series=4)]
    pipeline = corelane.Pipeline([{"flip": 0}])
    for value in 3, 8:
        with corelane.DataLoader(items, pipeline, 3, cache="cache", output="numpy") as loader:
            assert next(iter(loader))["image"][:, 0, 0, 0, 0].tolist() == [2, value, 4]
        series("studies/p2", 3, value=8)


def test_what_a_worker_remembers_of_a_large_folder_follows_its_changes(cli):
    series("flat", 1, count=1)
    uid = series("flat", 2)
    series("flat", 3)
    for i in range(2000):
        os.link("flat/1-0.dcm", f"flat/{i}")

    def make_old():
        for path in pathlib.Path("flat").glob("?-*"):
            os.utime(path, (1e9, 1e9))

    make_old()
    with corelane.Pool(1, 1) as pool:
        assert [pool.load("flat", series=n).flat[0] for n in (2, 3)] == [2, 3]
        names = [pathlib.Path(f"flat/{n}-0.dcm") for n in (2, 3)]
        for name, data in zip(names, [name.read_bytes() for name in names[::-1]], strict=True):
            name.write_bytes(data)
        make_old()
        assert pool.load("flat/#2")[0, 0, 0].tolist() == [2, 2, 2]
        for count, name in (4, "3-2.dcm"), (5, "new"):
            pixels, tags = np.zeros((4, 3), "int16"), {"SeriesInstanceUID": uid, "SeriesNumber": 2}
            write(f"flat/{name}", image(pixels, 2 * (count - 1), **tags))
            make_old()
            assert pool.load("flat/#2").shape[3] == count
