"""No message quotes more than a line of the input."""

import pathlib

import numpy as np
import pytest
from messages import refusal

import corelane
from corelane import Pipeline

PICTURE = np.zeros((1, 1, 2), np.uint8)
LINES = "first\\n" + "later\\n" * 500


@pytest.mark.parametrize(
    "template",
    [
        '- "%s"',
        '- zoom: {? "%s" : 1}',
        '- zoom: "%s"',
        '- zoom: {zoom: 2, mode: "%s"}',
        '- cast: "%s"',
        '- orientation: "%s"',
        '- flip: {keys: ["%s"]}',
        '? "%s"\n: 1',
    ],
)
@pytest.mark.parametrize("text", [LINES, "first" + "x" * 5000], ids=["lines", "long"])
def test_a_message_quotes_at_most_a_line_of_a_pipeline(pool, template, text):
    text = template % text
    message = refusal(lambda: pool.submit(Pipeline.parse(text), {"image": PICTURE}).result())
    assert "first" in message and "later" not in message and len(message) < 400


def test_content_in_place_of_a_path_or_a_number_is_not_quoted_back(cli, pool, rng):
    pool.save(rng.integers(256, size=(3, 64, 64), dtype=np.uint8), "noise.jpg")
    jpeg = pathlib.Path("noise.jpg").read_bytes()
    for content in jpeg, jpeg.hex(), "first\n" + "later\n" * 50:
        for message in [
            refusal(pool.load, content),
            refusal(corelane.Pool, workers=content),
            refusal(corelane.Pool, memory=content),
            refusal(corelane.DataLoader, [], Pipeline(), sharding=content),
            refusal(pool.submit, [content], PICTURE),
        ]:
            assert "later" not in message and len(message) < 400
    assert "write it to a file" in refusal(pool.load, jpeg)
    assert pool.load("noise.jpg").shape == (3, 64, 64)
    for name in "m.csv", "m.json":
        pathlib.Path(name).write_bytes(jpeg.replace(b"\0", b""))
        for words in [name], ["--files-from", name]:
            assert len(cli("run", "copy.yaml", *words, "-o", "out", status=2)) < 1200
