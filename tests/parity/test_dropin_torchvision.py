"""An ImageFolder in corelane.torch.DataLoader, and the Python steps of from_torchvision."""

import numpy as np
import pytest
import torch
from batches import assert_alike
from PIL import Image, ImageOps
from torch.utils import data
from torchvision import datasets, transforms
from torchvision.transforms import v2

import corelane
from corelane import Pipeline
from corelane.torch import DataLoader


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    kinds = [("RGB", "jpg"), ("L", "jpg"), ("RGB", "png"), ("P", "png"), ("RGBA", "png")]
    for number, (mode, suffix) in enumerate([*kinds, ("CMYK", "jpg")]):
        pixels = Image.fromarray(rng.integers(0, 256, (5, 6, 3), np.uint8))
        (path := folder / "ab"[number % 2] / f"{number}.{suffix}").parent.mkdir(exist_ok=True)
        pixels.resize((60 + number, 45)).convert(mode).save(path)
    return folder


def mirrored(picture):
    assert isinstance(picture, Image.Image)
    return ImageOps.mirror(picture)


def negated(tensor):
    assert type(tensor) is torch.Tensor
    return -tensor


def recipes(t):
    """Each with the names of its Python steps."""
    start, normalize = [t.Resize(32), t.CenterCrop(28)], t.Normalize([0.4, 0.5, 0.6], [1, 2, 3])
    tensor = [t.ToTensor()]
    if t is v2:
        tensor = [t.ToImage(), t.ToDtype(torch.float32, scale=True), t.ToPureTensor()]
    return {
        "kernels": ([*start, *tensor, normalize], []),
        "bytes": ([*start, t.PILToTensor()], []),
        "Python first": ([mirrored, *start, *tensor], ["mirrored"]),
        "on a picture": ([*start, mirrored, *tensor], ["mirrored"]),
        "on a tensor": ([*start, *tensor, negated, normalize], ["negated"]),
        "Python last": ([*start, np.array], ["array"]),
    }


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("version", [transforms, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("name", recipes(v2))
def test_an_image_folder_gives_torchvisions_batches(folder, name, version, workers):
    steps, in_python = recipes(version)[name]
    dataset = datasets.ImageFolder(folder, version.Compose(steps))
    loader = DataLoader(dataset, 4, num_workers=workers)
    assert [step.name for step in loader.python_steps] == in_python
    assert_alike(list(loader), list(data.DataLoader(dataset, 4)), 1.1 / 255)


@pytest.mark.parametrize("workers", [0, 2])
def test_pictures_and_targets_reach_the_users_code_as_they_would(folder, workers):
    dataset = datasets.ImageFolder(folder, v2.CenterCrop(20), lambda target: f"class {target}")
    ours = DataLoader(dataset, 4, num_workers=workers, collate_fn=list)
    assert ours.python_steps == ()
    assert_alike(list(ours), list(data.DataLoader(dataset, 4, collate_fn=list)), 1.1 / 255)


def test_a_picture_of_16_bits_is_cut_down_as_pillow_does_it(tmp_path):
    (tmp_path / "a").mkdir()
    Image.fromarray(np.arange(400, dtype=np.uint16).reshape(20, 20)).save(tmp_path / "a/deep.png")
    dataset = datasets.ImageFolder(tmp_path, transforms.ToTensor())
    with pytest.warns(corelane.PoolWarning, match="own code makes each batch.*uint16"):
        assert_alike(list(DataLoader(dataset)), list(data.DataLoader(dataset)))


@pytest.mark.parametrize("name", recipes(v2))
def test_from_torchvision_runs_any_pipeline(folder, pool, name):
    steps, in_python = recipes(transforms)[name]
    pipeline, path = Pipeline.from_torchvision(transforms.Compose(steps)), folder / "a/0.jpg"
    assert [step.name for step in pipeline.python_steps] == in_python
    expected = np.asarray(transforms.Compose(steps)(Image.open(path)))
    assert_alike(np.asarray(pool.submit(pipeline, path).result()), expected, 1.1 / 255)
    if in_python:
        with pytest.raises(corelane.InvalidError, match=f"{in_python[0]}: it is not one of"):
            Pipeline.from_torchvision(steps, strict=True)
