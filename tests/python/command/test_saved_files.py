"""Pipelines and manifests as people and their programs really save them."""

import json
import math
import pathlib

import numpy as np
import pytest

from corelane import InvalidError, Pipeline

ROWS = [
    {"image": "NaN.npy", "label": "a.npy", "age": math.nan, "note": 'a "NaN" \\', "x": "\0"},
    {"image": "b.npy", "label": math.nan, "dose": [math.inf, -math.inf]},
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.json", json.dumps(ROWS)),
        ("m.json", json.dumps({"mean": math.nan, "training": ROWS}, indent="\t")),
        ("m.jsonl", "".join(json.dumps(row) + "\n" for row in ROWS)),
    ],
)
def test_a_manifest_from_python_may_hold_nan(cli, scans, outputs, name, text):
    scans("NaN.npy", "a.npy", "b.npy")
    pathlib.Path(name).write_text(text)
    assert "[1]: this sample has no 'label'" in cli("run", "copy.yaml", name, "-o", "out")
    assert outputs() == {"NaN.npy": 1, "a.npy": 2, "b.npy": 3}


@pytest.mark.parametrize(
    ("text", "words", "mended"),
    [
        ('```json\n["a.npy"]\n```', "Markdown fence", '["a.npy"]'),
        ('["a.npy",\n]', "remove the comma", '["a.npy"\n]'),
        ('// mine\n["a.npy"]', "no comments", '\n["a.npy"]'),
        ("['a.npy']", "double quotes", '["a.npy"]'),
        ('[\u00a0"a.npy"]', "no-break space", '[ "a.npy"]'),
        ('[".\\a.npy"]', "write / in place", '["./a.npy"]'),
        ('["a.npy"]\n["b.npy"]', "join them", '["a.npy", "b.npy"]'),
        ('[{"image": null, "label": "a.npy"}]', "must be a path", '[{"image": "a.npy"}]'),
        ('{"image": "a.npy"}\n{"image": b}', "m.json:2:", '{"image": "a.npy"} {"image": "b.npy"}'),
    ],
)
def test_a_slip_in_a_json_manifest_is_named(cli, scans, text, words, mended):
    scans("a.npy", "b.npy")
    pathlib.Path("m.json").write_text(text)
    assert words in cli("run", "copy.yaml", "m.json", "-o", "out", status=2)
    pathlib.Path("m.json").write_text(mended)
    cli("run", "copy.yaml", "m.json", "-o", "out")


def test_labels_that_would_be_taken_for_images_get_a_warning(cli, scans):
    scans("a.npy", "b.npy")
    pathlib.Path("m.json").write_text('{"image": ["a.npy"], "label": ["b.npy"]}')
    assert "'label' is read as more images" in cli("run", "copy.yaml", "m.json", "-o", "out")
    words = "run", "p.yaml", "--input", "image=a.npy", "--input", "organ=b.npy", "-o", "out"
    pathlib.Path("p.yaml").write_text("labels: [orgna]\nsteps: []")
    assert "'organ' is treated as an image" in cli(*words)
    pathlib.Path("p.yaml").write_text("labels: [organ]\nsteps: []")
    assert "warning" not in cli(*words)


ZOOMS = Pipeline([{"zoom": {"zoom": zoom, "mode": "area"}} for zoom in (2, 3)])


@pytest.mark.parametrize(
    "text",
    [
        "- zoom: &z {zoom: 2, mode: area}\n- zoom: {<<: *z, zoom: 3}",
        "- zoom: &z {zoom: 2, mode: area}\n- zoom: {zoom: 3, <<: *z}",
        "- &s {zoom: {zoom: 2, mode: area}}\n- {<<: *s, zoom: {zoom: 3, mode: area}}",
        "shared:\n  a: &a {mode: area}\n  b: &b {<<: *a, zoom: 2}\n"
        "steps:\n- zoom: *b\n- zoom: {<<: [{zoom: 3}, *b]}",
        "<<: {steps: [zoom: {zoom: 2, mode: area}, zoom: {zoom: 3, mode: area}]}",
        "# a\u00a0comment\n- zoom:\t{zoom: 2, mode: area}\n- zoom: {zoom: 3, mode: area} # \u201c",
    ],
)
def test_merge_keys_read_like_the_spelt_out_file(text):
    assert Pipeline.parse(text) == ZOOMS


def test_a_pipeline_from_python_may_hold_infinity():
    steps = [{"clamp": {"min": -math.inf, "max": math.inf}}]
    assert Pipeline.parse(json.dumps(steps)) == Pipeline(steps)


DOUBLING = "".join(f"k{i + 1}: &k{i + 1} {{<<: [{f'*k{i}, ' * 9}]}}\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- zoom: &z {<<: *z}", "merges go too deep"),
        (f"k0: &k0 {{}}\n{DOUBLING}steps: [zoom: *k12]", "repeat too much"),
        ("- zoom: {<<: 2}", "merges a mapping"),
        ("lables: &l [organ]\nsteps: [flip: {keys: *l}]", "did you mean 'labels'"),
        ("unused: &u {zoom: 2}\nsteps: []", "unknown section 'unused'"),
        ("labels: label, organ\nsteps: []", "square brackets"),
        ("labels: [label,\u00a0organ]\nsteps: []", "1:16: this has a no-break space"),
        ("labels: [\u201corgan\u201d]\nsteps: []", "curly quotes"),
        ("- zoom:\u00a02", "no-break space"),
        ("-\u00a0flip", "line 1 has a no-break space"),
        ("steps:\n\u00a0\u00a0- flip\n", "line 2 has a no-break space"),
        ("steps:\n  \u2013 flip\n", "line 2 has a long dash"),
        ("- zoom:\n    zoom:\u00a02\n    mode: area\n", "line 2 has a no-break space"),
        ("- flip\u200b", "zero-width space"),
        ("steps:\n  - zoom:\n\t  zoom: 2", "line 3 has a tab"),
        ("Here it is\n```yaml\nsteps:\n- flip\n```", "line 2 has a Markdown fence"),
        ("~~~\n- flip\n~~~", "line 1 has a Markdown fence"),
        ("- flip\n```", "line 2 has a Markdown fence"),
    ],
)
def test_a_slip_in_a_pipeline_is_named_as_such(text, words):
    with pytest.raises(InvalidError, match=words):
        Pipeline.parse(text)


def test_axis_codes_may_be_in_lower_case(pool):
    values = np.arange(8).reshape(1, 2, 2, 2)
    scan = pool.array(values, affine=np.diag([-1, -1, 1, 1]))
    result = pool.submit(Pipeline.parse("- orientation: ras"), {"image": scan}).result()
    np.testing.assert_array_equal(result["image"], values[:, ::-1, ::-1])
