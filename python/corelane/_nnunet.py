"""The items of datasets that have a well-known layout on disk."""

from __future__ import annotations

import json
import os
import pathlib
import re
from typing import Any, Literal

from ._errors import FileError, InvalidError


def load_nnunet_datalist(
    path: str | os.PathLike[str], section: Literal["training", "test"] = "training"
) -> list[dict[str, Any]]:
    """The cases of an nnU-Net raw folder, or of its dataset.json, as items for a loader.

    An item's "image" is the list of its channels' files. Its "label" is a path, which test cases
    have only if there is a labelsTs folder.
    """
    if section not in ("training", "test"):
        raise InvalidError(f'section must be "training" or "test", not {section!r}')
    file = pathlib.Path(path, "dataset.json") if os.path.isdir(path) else pathlib.Path(path)
    try:
        description = json.loads(file.read_bytes())
        ending = description["file_ending"]
        channel_count = len(description.get("channel_names") or description["modality"])
        if section == "training" and isinstance(listed := description.get("dataset"), dict):
            return [
                {
                    "image": [str(file.parent / image) for image in case["images"]],
                    "label": str(file.parent / case["label"]),
                }
                for case in listed.values()
            ]
        return _find_cases(
            file.parent, "Tr" if section == "training" else "Ts", ending, channel_count
        )
    except OSError as error:
        raise FileError(f"cannot read {error.filename}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InvalidError(f"{file} is not nnU-Net's dataset.json: {error!r}") from None


def _find_cases(
    folder: pathlib.Path, part: str, ending: str, channel_count: int
) -> list[dict[str, Any]]:
    images, labels = folder / f"images{part}", folder / f"labels{part}"
    pattern = re.compile(rf"([^.].*)_([0-9]{{4}}){re.escape(ending)}")
    cases: dict[str, set[int]] = {}
    for match in filter(None, map(pattern.fullmatch, os.listdir(images))):
        cases.setdefault(match[1], set()).add(int(match[2]))
    if not cases:
        raise InvalidError(f"{images} has no case such as a_0000{ending}")
    # The channels of a colour picture share a file.
    wanted = range(channel_count if any(map(any, cases.values())) else 1)
    has_labels = part == "Tr" or labels.is_dir()
    items = []
    for name, channels in sorted(cases.items()):
        if channels != set(wanted):
            raise InvalidError(
                f"the case {images / name} has the channels {sorted(channels)}, but dataset.json "
                f"names {channel_count}"
            )
        item: dict[str, Any] = {"image": [f"{images / name}_{i:04}{ending}" for i in wanted]}
        items.append(item | ({"label": f"{labels / name}{ending}"} if has_labels else {}))
    return items
