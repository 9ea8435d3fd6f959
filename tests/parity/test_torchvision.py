"""Each of torchvision's transforms converts, and is within one level for the same input and draws.

A draw is pinned by a range of one value. Where it cannot be, our result must be one of those that
the reference can give, and each must come as often as it does there.
"""

import collections
import functools
import itertools

import numpy as np
import pytest
import torch
from compare import assert_close, assert_same, meta, strided
from monai import transforms as mt
from PIL import Image
from scipy import stats
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms import v2

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")

KINDS = [(v1, "pil"), (v2, "pil"), (v1, "uint8"), (v2, "uint8"), (v2, "float32")]
NEAREST, BILINEAR, BICUBIC = Mode.NEAREST, Mode.BILINEAR, Mode.BICUBIC


class Kind:
    """A version of the transforms, and what they are given."""

    def __init__(self, pool, t, held):
        self.pool, self.t, self.is_pil, self.has_floats = pool, t, held == "pil", held == "float32"

    def picture(self, rng, shape=(3, 37, 46)):
        """Noise, with parts that are flat, grey, black and white."""
        values = rng.integers(0, 256, shape, np.uint8)
        values[:, :8] = values[:1, :8]
        values[:, 8:16, :9] = values[:, 8:9, :1]
        values[:, -9:] = 255 * (values[:, -9:] > 127)
        return values / np.float32(255) if self.has_floats else values

    def theirs(self, function, values):
        if not self.is_pil:
            return function(torch.from_numpy(values.copy())).numpy()
        picture = Image.fromarray(values[0] if len(values) == 1 else values.transpose(1, 2, 0))
        return np.atleast_3d(function(picture)).transpose(2, 0, 1)

    def ours(self, transform, values, count=1):
        input_type = "pil" if self.is_pil else "tensor"
        pipeline = Pipeline.from_torchvision(transform, strict=True, input_type=input_type)
        futures = [self.pool.submit(pipeline, values, seed=seed) for seed in range(count)]
        return [np.array(future.result()) for future in futures]

    def share_apart(self, ours, theirs):
        """Of the values, those that differ by more than a level, or for floats by far less."""
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        return np.mean(np.abs(ours.astype(float) - theirs) > (1e-4 if self.has_floats else 1))

    def check(self, transform, values, rng, ties=0.0):
        (ours,) = self.ours(transform, strided(self.pool, rng, values))
        assert self.share_apart(ours, self.theirs(transform, values)) <= ties, transform

    def tally(self, results, candidates, ties=0.0):
        """How often each candidate came. Of several that are alike, the first counts."""
        counts, found = collections.Counter(), {}
        for result in results:
            if (key := result.tobytes()) not in found:
                fits = (i for i, c in enumerate(candidates) if self.share_apart(result, c) <= ties)
                found[key] = next(fits, None)
            counts[found[key]] += 1
        assert None not in counts
        return counts


@pytest.fixture(params=KINDS, ids=lambda kind: f"{kind[0].__name__.split('.')[-1]}-{kind[1]}")
def kind(request, pool):
    return Kind(pool, *request.param)


def assert_same_shares(ours, expected):
    """`expected` counts each outcome once for each of the equally likely ways to it."""
    assert ours.keys() <= expected.keys()
    shares = np.array(list(expected.values())) / expected.total()
    assert stats.chisquare([ours[key] for key in expected], shares * ours.total()).pvalue > 1e-5


# ---- Resizing ----


def test_a_resize_of_any_size_matches(kind, rng):
    for _ in range(40):
        shape = int(rng.choice([1, 3])), *rng.integers(17, 140, 2).tolist()
        size = rng.integers(2, 150, 2).tolist()  # at a width of 1, PyTorch repeats one row
        size = [size, [n * 3 // 2 for n in shape[1:]], size[0] + 8][rng.integers(3)]
        modes = [NEAREST, BILINEAR, BICUBIC] + [Mode.BOX, Mode.HAMMING, Mode.LANCZOS] * kind.is_pil
        mode = modes[rng.integers(len(modes))]
        resize = kind.t.Resize(size, mode, antialias=bool(rng.integers(2)))
        kind.check(resize, kind.picture(rng, shape), rng)
    kind.check(kind.t.Resize(30, max_size=33), kind.picture(rng), rng)
    kind.check(v2.Resize(None, max_size=33), kind.picture(rng), rng)


@pytest.mark.parametrize("held", ["pil", "uint8"])
@pytest.mark.parametrize("mode", [BILINEAR, BICUBIC])
def test_rounding_between_passes_gives_the_very_bytes(pool, wide_pool, rng, held, mode):
    kind, values = Kind(wide_pool, v2, held), rng.integers(0, 256, (3, 900, 1200), np.uint8)
    for size in 232, (64, 1800), (1350, 50):
        steps = v2.Compose([v2.Resize(size, mode), v2.CenterCrop(48 if size != 232 else 224)])
        assert_same(kind.ours(steps, values)[0], kind.theirs(steps, values))


def test_pillows_resize_of_a_picture_with_alpha_is_refused(pool):
    with pytest.raises(corelane.InvalidError, match="Pillow weighs colours by alpha"):
        pool.submit("resize", np.zeros((4, 9, 9), np.uint8), size=5, backend="pillow").result()


@pytest.mark.parametrize("channels", [2, 4])
def test_pillows_turn_of_a_picture_with_alpha_is_refused_if_it_blends(pool, rng, channels):
    kind = Kind(pool, v2, "pil")
    values = kind.picture(rng, (channels, 37, 46))
    kind.check(v2.RandomRotation((20, 20), NEAREST), values, rng)
    for turn in v2.RandomRotation, functools.partial(v2.RandomAffine, scale=(2, 2)):
        with pytest.raises(corelane.InvalidError, match="Pillow weighs colours by alpha"):
            kind.ours(turn((20, 20), interpolation=BILINEAR), values)


@pytest.mark.parametrize("dtype", ["uint16", "int32"])
def test_to_tensor_refuses_the_integers_that_it_would_leave_unscaled(pool, dtype):
    picture = Image.fromarray(np.full((9, 9), 1000, dtype))
    assert v1.ToTensor()(picture).max() == 1000
    with pytest.raises(corelane.InvalidError, match=f"is of {dtype}, but ToTensor scales only"):
        pool.submit(Pipeline.from_torchvision(v1.ToTensor()), picture).result()


def test_the_indices_of_a_palette_image_are_never_blended(pool, rng):
    picture = Image.fromarray(rng.choice(np.uint8([0, 7, 255]), (37, 46))).convert("P")
    steps = v1.Compose([v1.Resize(20, NEAREST), v1.RandomRotation((20, 20)), v1.ToTensor()])
    assert_close(pool.submit(Pipeline.from_torchvision(steps), picture).result(), steps(picture))
    for move in v1.Resize(20), v1.RandomRotation((20, 20), BILINEAR):
        with pytest.raises(corelane.InvalidError, match="would blend the categories of a label"):
            pool.submit(Pipeline.from_torchvision(move), picture).result()


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("held", ["pil", "uint8", "float32"])
def test_rgb_drops_only_a_pil_images_alpha(pool, rng, held, channels):
    kind = Kind(pool, v2, held)
    kind.check(v2.RGB(), kind.picture(rng, (channels, 20, 21)), rng)


def test_rgb_refuses_what_pillow_would_look_up_or_cut_down(pool):
    pipeline = Pipeline.from_torchvision(v2.RGB(), strict=True)
    for mode, reason in ("P", "indices of a palette"), ("I;16", "not of uint8"):
        with pytest.raises(corelane.InvalidError, match=reason):
            pool.submit(pipeline, Image.new(mode, (9, 9))).result()


def test_pillows_own_filters_need_its_backend(pool):
    with pytest.raises(corelane.InvalidError, match="lanczos need a picture of uint8, and backend"):
        pool.submit(
            "resize", np.zeros((1, 9, 9), np.uint8), size=5, interpolation="lanczos"
        ).result()


def test_an_input_type_is_asked_for_where_it_matters():
    with pytest.raises(corelane.InvalidError, match="so give input_type"):
        Pipeline.from_torchvision(v2.Resize(8, NEAREST), strict=True)


# ---- Drafts ----


@pytest.fixture
def large_photo(tmp_path, rng):
    coarse = Image.fromarray(rng.integers(0, 256, (9, 12, 3), np.uint8))
    coarse.resize((803, 605), Image.BICUBIC).save(tmp_path / "large.jpg", quality=95)
    return tmp_path / "large.jpg"


@pytest.mark.parametrize(("size", "factor"), [(70, 8), (100, 4), (290, 2)])
def test_a_draft_is_the_decoders_own_smaller_picture(pool, large_photo, size, factor):
    picture = Image.open(large_photo)
    picture.draft(None, (803 // factor, 605 // factor))
    picture = picture.crop((0, 0, 803 // factor, 605 // factor)).resize(
        (size, size), Image.BILINEAR
    )
    steps = [v2.RGB(), v2.Resize((size, size)), v2.PILToTensor()]
    ours = pool.submit(Pipeline.from_torchvision(steps, draft=True), large_photo).result()
    assert_close(ours, np.array(picture).transpose(2, 0, 1), 2 / 255)


def test_a_drafts_blur_is_measured_in_the_pictures_own_pixels(pool):
    """A Gaussian scales a wave by exp(-2 (pi sigma / period)^2)."""
    wave = np.tile(np.cos(2 * np.pi * (np.arange(512) + 0.5) / 128, dtype=np.float32), (1, 512, 1))
    settings = {"size": 64, "anti_aliasing": True, "anti_aliasing_sigma": 10}
    draft = pool.submit("resize", wave, draft=True, **settings).result()
    expected = np.cos(2 * np.pi * (np.arange(64) + 0.5) / 16) * np.exp(-2 * (np.pi * 10 / 128) ** 2)
    np.testing.assert_allclose(draft[0, 32, 8:-8], expected[8:-8], 0, 0.02)


def test_a_draft_shows_the_same_crop_and_keeps_points_and_labels_in_place(pool, large_photo):
    pixels = pool.load(large_photo)
    # An edge of the crop moves by up to 4 pixels, half of the greatest factor.
    slopes = sum(np.abs(np.diff(pixels.astype(int), axis=axis)).mean() for axis in (1, 2))
    rows, columns = np.indices(pixels.shape[1:], np.int32)
    for seed, image in enumerate([large_photo, pixels] * 5):
        sample = {"image": image, "label": np.stack([rows, columns]), "marks": [[300.0, 400.0]]}
        draft, full = (
            pool.submit(
                Pipeline(
                    [{"random_resized_crop": {"size": 40, "draft": draft}}],
                    points={"marks": "image"},
                ),
                sample,
                seed=seed,
            ).result()
            for draft in (True, False)
        )
        assert 0 < np.abs(draft["image"].astype(int) - full["image"]).mean() < 4 * slopes
        step = (draft["label"][:, -1, -1] - draft["label"][:, 0, 0]) / 39
        assert np.abs(draft["label"][:, 0, 0] + step * draft["marks"][0] - [300, 400]).max() < 3
        assert np.abs(draft["label"] - full["label"]).max() <= 8


# ---- Pads and crops ----


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pads_match(kind, rng, mode):
    fills = [0, 1 if kind.has_floats else 77]
    if mode == "constant" and (kind.is_pil or kind.t is v2):
        fills.append((0.25, 0, 1) if kind.has_floats else (9, 0, 200))
    for padding, fill in itertools.product([3, [2, 5], [1, 0, 7, 2], [-3, 4, 2, -5]], fills):
        if not (isinstance(fill, tuple) and np.min(padding) < 0):
            kind.check(kind.t.Pad(padding, fill, mode), kind.picture(rng), rng)


@pytest.mark.parametrize("fill", [300, -1, (0, 256, 0)])
def test_a_fill_beyond_a_byte_matches_or_is_refused(pool, rng, tmp_path, fill):
    pil, tensor, floats = (Kind(pool, v2, held) for held in ("pil", "uint8", "float32"))
    values = pil.picture(rng)
    Image.fromarray(values.transpose(1, 2, 0)).save(path := tmp_path / "a.png")
    for transform in v2.Pad(2, fill), v2.RandomRotation((20, 20), fill=fill):
        floats.check(transform, floats.picture(rng), rng, 2e-3)
        ours = pool.submit(Pipeline.from_torchvision([transform, v2.PILToTensor()]), path).result()
        assert_same(ours, pil.theirs(transform, values))
        with pytest.raises(corelane.InvalidError, match="which a picture of uint8 cannot hold"):
            tensor.ours(transform, values)
    with pytest.raises(corelane.InvalidError, match=r"value has .* uint8 cannot hold"):
        tensor.ours(v2.RandomErasing(value=fill), values)


def test_a_fill_by_type_is_the_pictures(pool, rng):
    pad = v2.Pad(2, {torch.Tensor: 5, tv_tensors.Mask: 6, "others": 7})
    for held in "pil", "uint8":
        kind = Kind(pool, v2, held)
        kind.check(pad, kind.picture(rng), rng)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_random_crops_are_the_references(kind, rng, mode):
    values = kind.picture(rng, (3, 20, 21))
    crop = kind.t.RandomCrop((23, 22), [1, 2, 2, 0], True, 1, mode)
    seen = {each.tobytes(): each for each in (kind.theirs(crop, values) for _ in range(120))}
    counts = kind.tally(kind.ours(crop, values, 120), list(seen.values()))
    assert_same_shares(counts, collections.Counter(range(2 * 3)))


def test_a_crop_that_does_not_fit_is_refused(pool):
    with pytest.raises(corelane.InvalidError, match="a crop of 9 x 9 does not fit in 10 x 8"):
        pool.submit("random_crop", np.zeros((1, 8, 6)), size=9, padding=1).result()


# ---- Turns ----


def tie_share(kind, mode):
    """PyTorch finds the nearest pixel in float32, so a near tie can go either way."""
    return 2e-3 if mode == NEAREST and not kind.is_pil else 0


def modes_of(kind):
    return [NEAREST, BILINEAR] + [BICUBIC] * kind.is_pil


def test_rotations_match(kind, rng):
    fills = [0, None, (0.5, 0, 1) if kind.has_floats else (9, 0, 200)]
    for mode, fill, expand in itertools.product(modes_of(kind), fills, [False, True]):
        angle = float(np.float32(rng.uniform(-180, 180)))
        center = [None, [11.3, 20.7]][rng.integers(2)]
        turn = kind.t.RandomRotation((angle, angle), mode, expand, center, fill)
        kind.check(turn, kind.picture(rng), rng, tie_share(kind, mode))
    for angle, shape in itertools.product([0, 90, 180, -90], [(1, 20, 24), (3, 21, 24)]):
        if kind.is_pil or kind.t is v2 or shape[1] == 20:
            turn = kind.t.RandomRotation((angle, angle), expand=True)
            kind.check(turn, kind.picture(rng, shape), rng)


def test_affine_maps_match(kind, rng):
    for mode, center in itertools.product(modes_of(kind), [None, [5.5, 9.25]]):
        angle, scale, *shears = np.float32(
            rng.uniform([-40, 0.6, -20, -20], [40, 1.5, 20, 20])
        ).tolist()
        shear = np.repeat(shears, 2).tolist()
        tilt = kind.t.RandomAffine((angle, angle), None, (scale, scale), shear, mode, 1, center)
        kind.check(tilt, kind.picture(rng), rng, tie_share(kind, mode))


# ---- Colours ----


def pinned(t, **factors):
    return t.ColorJitter(**{name: (factor, factor) for name, factor in factors.items()})


@pytest.mark.parametrize("channels", [1, 3])
def test_each_change_of_colour_matches(kind, rng, channels):
    t, factors = kind.t, rng.uniform(0, 2, 3).tolist()
    transforms = [
        *(
            pinned(t, **{name: x})
            for name in ("brightness", "contrast", "saturation")
            for x in factors
        ),
        *(pinned(t, hue=x) for x in [-0.5, 0.5, *rng.uniform(-0.5, 0.5, 3).tolist()]),
        *(t.RandomAdjustSharpness(x, 1) for x in factors),
        *(t.RandomPosterize(bits, 1) for bits in (0, 3, 8)),
        *(t.GaussianBlur(size, (x + 0.1, x + 0.1)) for size in (1, 3, (23, 5)) for x in factors),
        t.RandomSolarize(0.4 if kind.has_floats else 100.5, 1),
        *(each(1) for each in (t.RandomGrayscale, t.RandomInvert, t.RandomEqualize, t.Grayscale)),
        *(each(1) for each in (t.RandomAutocontrast, t.RandomVerticalFlip)),
        t.Grayscale(3),
    ]
    values = kind.picture(rng, (channels, 50, 61))
    for transform, each in itertools.product(
        transforms, [values, values[:, 16:40] // 2 + 20][: 2 - kind.has_floats]
    ):
        kind.check(transform, each, rng)


def test_a_jitter_takes_its_four_changes_in_any_order(kind, rng):
    factors = np.float32([1.37, 0.61, 1.83, 0.13]).tolist()
    factors = dict(zip(["brightness", "contrast", "saturation", "hue"], factors, strict=True))
    values = kind.picture(rng)
    changes = [pinned(kind.t, **{name: factor}) for name, factor in factors.items()]
    orders = [kind.theirs(v1.Compose(order), values) for order in itertools.permutations(changes)]
    counts = kind.tally(kind.ours(pinned(kind.t, **factors), values, 240), orders)
    assert_same_shares(counts, kind.tally(orders, orders))


def test_colours_of_another_type_or_with_alpha_are_refused(pool):
    with pytest.raises(corelane.InvalidError, match="and not int16; use to_dtype first"):
        pool.submit("grayscale", np.zeros((3, 9, 9), np.int16)).result()
    with pytest.raises(corelane.InvalidError, match="colours need 1 or 3 channels"):
        pool.submit("color_jitter", np.zeros((4, 9, 9), np.uint8), contrast=0.4).result()


# ---- Augmentations that choose ----


def changes_of(kind, transform, shape, bins, chosen_bins):
    """A function for each way that the reference's draws can go."""
    if kind.t is v2:
        space = transform._AUGMENTATION_SPACE.items()
        space = {name: (make(bins, *shape[1:]), signed) for name, (make, signed) in space}
        apply, fill = transform._apply_image_or_video_transform, transform._fill
    else:
        sizes = [shape[1:]] * isinstance(transform, v1.RandAugment)
        space, apply, fill = (
            transform._augmentation_space(bins, *sizes),
            v1.autoaugment._apply_op,
            transform.fill,
        )

    def change(name, magnitude, picture):
        return apply(picture, name, magnitude, transform.interpolation, fill)

    for (name, (magnitudes, signed)), place, sign in itertools.product(
        space.items(), chosen_bins, [1, -1]
    ):
        magnitude = 0.0 if magnitudes is None or magnitudes.ndim == 0 else float(magnitudes[place])
        yield functools.partial(change, name, magnitude * (sign if signed else 1))


@pytest.mark.parametrize("mode", [NEAREST, BILINEAR])
def test_trivial_augment_draws_the_references_changes(kind, rng, mode):
    transform = kind.t.TrivialAugmentWide(6, mode, None if mode == BILINEAR else [1.0] * 3)
    values = kind.picture(rng, (3, 25, 35))  # in an even one, a diagonal is all ties at 135°
    candidates = [
        kind.theirs(f, values) for f in changes_of(kind, transform, values.shape, 6, range(6))
    ]
    ties = 5 * tie_share(kind, mode)
    counts = kind.tally(kind.ours(transform, values, 600), candidates, ties)
    assert_same_shares(counts, kind.tally(candidates, candidates, ties))


def test_rand_augment_makes_two_of_the_references_changes(kind, rng):
    transform, values = kind.t.RandAugment(), kind.picture(rng, (3, 24, 30))
    changes = list(changes_of(kind, transform, values.shape, 31, [9]))
    pairs = [kind.theirs(v1.Compose(pair), values) for pair in itertools.product(changes, repeat=2)]
    ties = 2 * tie_share(kind, NEAREST)
    assert len(kind.tally(kind.ours(transform, values, 60), pairs, ties)) > 40


def test_a_label_follows_only_an_augmentations_moves(pool, rng):
    label = rng.integers(1, 200, (1, 30, 40), np.uint8)
    moves = ["ShearX", "TranslateY", "Rotate"]
    for seed, ops in enumerate([moves] * 5 + [["Equalize", "Solarize", "Contrast"]] * 5):
        pipeline = Pipeline([{"rand_augment": {"ops": ops, "backend": "pillow"}}])
        result = pool.submit(pipeline, {"image": label, "label": label}, seed=seed).result()
        assert_same(result["label"], result["image"] if ops is moves else label)
        assert not np.array_equal(result["image"], label) or ops is moves


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_part_of_a_large_result_is_that_part_of_the_whole(pool, wide_pool, rng, dtype):
    values = Kind(pool, v2, dtype).picture(rng, (3, 700, 900))
    steps = [
        {"resize": {"size": [650, 1000], "interpolation": "bicubic", "backend": "v2"}},
        {"pad": {"padding": 30, "fill": [0, 1, 0]}},
        {"random_rotation": {"degrees": 40, "interpolation": "bilinear", "fill": 1}},
        {"color_jitter": {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3, "hue": 0.2}},
        {"random_adjust_sharpness": {"sharpness_factor": 2, "p": 1}},
        {"random_equalize": 1},
        {"gaussian_blur": 7},
        {"random_erasing": {"p": 1, "scale": [0.3, 0.5], "noise": True}},
    ]
    crop = {"spatial_crop": {"roi_start": [3, 401], "roi_end": [333, 877]}}
    for step in steps:
        whole = pool.submit(Pipeline([step]), values, seed=1).result()
        part = wide_pool.submit(Pipeline([step, crop]), values, seed=1).result()
        assert_same(part, whole[:, 3:333, 401:877])


# ---- Distributions ----


def erased_box(values):
    rows, columns = (np.flatnonzero((values != 9).any((0, 3 - axis))) for axis in (1, 2))
    return [rows[0], len(rows), columns[0], len(columns)] if len(rows) else [-1] * 4


def moments(values):
    """Where the weight lies, and how it leans."""
    y, x = np.indices(values.shape[1:]) - 20.0
    return [(values[0] * weight).mean() for weight in (1, x, y, x * y, x * x)] + [values[1].std()]


def choices(t):
    steps = [t.RandomInvert(1), t.Compose([t.RandomPosterize(2, 1), t.RandomVerticalFlip(1)])]
    order = t.RandomOrder([pinned(t, brightness=1.5), t.RandomSolarize(99, 1)])
    return t.Compose([t.RandomApply(steps, 0.3), t.RandomChoice([order, *steps], [3, 1, 2])])


@pytest.mark.parametrize(
    ("transform", "measure"),
    [
        (v2.RandomErasing(0.8), erased_box),
        (v1.RandomErasing(1, (0.3, 0.9), (0.2, 1), (1, 2, 3)), erased_box),
        (v2.RandomRotation(30), moments),
        (v1.RandomAffine((0, 40), (0.1, 0.3), (0.7, 1.1), (-5, 20, -9, 9)), moments),
        (v2.ColorJitter(0.4, 0.4, 0.4, 0.1), moments),
        (v1.GaussianBlur(9), moments),
        (v2.RandomGrayscale(0.3), moments),
        (v2.AutoAugment(), moments),
        (v1.AutoAugment(v1.AutoAugmentPolicy.SVHN), moments),
        (choices(v1), moments),
        (choices(v2), moments),
    ],
    ids=lambda each: type(each).__name__,
)
def test_draws_have_the_references_distribution(pool, rng, transform, measure):
    kind = Kind(pool, v2, "uint8")
    values = kind.picture(rng) if measure is moments else np.full((3, 37, 46), 9, np.uint8)
    torch.manual_seed(0)
    theirs = np.array([measure(kind.theirs(transform, values)) for _ in range(250)])
    ours = np.array([measure(each) for each in kind.ours(transform, values, 250)])
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-5


def test_an_erased_box_holds_its_values_or_noise(pool):
    nines = np.full((3, 90, 90), 9, np.float32)
    for value in (1, 2, 3), "random":
        erase = Pipeline.from_torchvision(v2.RandomErasing(1, (0.2, 0.3), value=value), strict=True)
        result = np.array(pool.submit(erase, nines).result())
        erased = result[:, result[0] != 9]
        if value == "random":
            assert stats.kstest(erased.ravel(), "norm").pvalue > 1e-5
        else:
            assert erased.size > 0 and (value == erased.T).all()


# ---- MONAI's wrappers ----


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ColorJitter", {"brightness": (1.2, 1.2)}),
        ("Normalize", {"mean": [0.1, 0.2, 0.3], "std": [1, 2, 3]}),
        ("Resize", {"size": 20}),
        ("RandomApply", {"transforms": [v1.RandomVerticalFlip(1)], "p": 1}),
    ],
)
@pytest.mark.parametrize("wrapper", ["TorchVision", "RandTorchVision"])
def test_monais_wrappers_convert(pool, rng, tmp_path, wrapper, name, settings):
    values = rng.random((3, 30, 40), np.float32)
    bare = getattr(mt, wrapper)(name, **settings)
    ours = pool.submit(Pipeline.from_monai(bare, strict=True), values).result()
    assert_close(ours, bare(meta(values)))
    Image.fromarray(np.uint8(values * 3).transpose(1, 2, 0)).save(tmp_path / "dark.png")
    sample = dict.fromkeys("ab", tmp_path / "dark.png")
    keyed = getattr(mt, wrapper + "d")(["a", "b"], name, **settings)
    compose = mt.Compose([mt.LoadImaged(["a", "b"], ensure_channel_first=True), keyed])
    ours = pool.submit(Pipeline.from_monai(compose, strict=True), sample).result()
    assert_close(ours["b"], compose(sample)["b"])
