"""A loader's main job, on whichever corelane is installed: load_batches.py PHANTOMS PLACE."""

import pathlib
import sys

import corelane

scans, place = map(pathlib.Path, sys.argv[1:])
assert pathlib.Path(corelane.__file__).is_relative_to(place), corelane.__file__

items = [
    {"image": path, "label": scans / "labels" / path.name}
    for path in sorted((scans / "images").iterdir())
]
pipeline = corelane.Pipeline([{"orientation": "RAS"}, {"resize": {"spatial_size": [16, 16, 8]}}])
with corelane.DataLoader(items, pipeline, batch_size=2, output="numpy") as loader:
    (batch,) = loader
assert batch["image"].shape == batch["label"].shape == (2, 1, 16, 16, 8)
assert batch["image"].min() < -900, "the air around the phantom is missing"
assert batch["label"].max() >= 1, "the organ is missing"
print(f"the loader in {place} works")
