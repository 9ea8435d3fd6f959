"""A picture is (C, H, W), wherever it comes from."""

import warnings

import numpy as np
import pytest
from compare import assert_same
from PIL import Image
from torchvision.transforms.v2 import functional

import corelane

PHOTO_STEPS = [
    {"center_crop": 2},
    {"random_resized_crop": 8},
    {"resize": {"size": 8}},
    "random_horizontal_flip",
]


@pytest.fixture
def pool():
    """One for each test, so that no other test's warnings arrive here."""
    with corelane.Pool(1) as pool:
        yield pool


@pytest.fixture
def photo(rng):
    return Image.fromarray(rng.integers(0, 256, (427, 640, 3), np.uint8))


def test_a_pil_image_as_an_item_is_cropped_as_torchvision_crops_it(pool, photo):
    pipeline = corelane.Pipeline([{"center_crop": 64}])
    with corelane.DataLoader([photo, {"image": photo}], pipeline, 2, pool=pool) as loader:
        rows = next(iter(loader))["image"]
    assert rows.shape == (2, 3, 64, 64)
    assert_same(rows[1], functional.center_crop(functional.pil_to_tensor(photo), 64))


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA", "I", "F", "CMYK"])
def test_a_pil_image_of_any_mode_has_its_channels_first(pool, photo, mode):
    picture = photo.crop((0, 0, 9, 7)).convert(mode)
    pixels = np.array(picture.convert("RGB") if mode == "CMYK" else picture).reshape(7, 9, -1)
    expected = np.moveaxis(pixels, -1, 0).astype(np.float32)
    assert_same(pool.submit("cast", picture, dtype="float32").result(), expected)
    assert_same(pool.array(picture, "float32"), expected)


@pytest.mark.parametrize("step", PHOTO_STEPS, ids=str)
def test_a_photo_step_warns_of_an_array_that_looks_channel_last(pool, photo, step):
    pipeline, pixels = corelane.Pipeline([step]), np.asarray(photo)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pool.submit(pipeline, pixels.transpose(2, 0, 1)).result()  # as the warning advises
    with pytest.warns(corelane.PoolWarning, match=r"\(427, 640, 3\) looks like \(H, W, C\)"):
        pool.submit(pipeline, pixels).result()
