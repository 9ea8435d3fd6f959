"""The transforms of corelane/_monai/intensity.py."""

import numpy as np
import torch

from .values import Keys, Refused, sized

OUTPUT_TYPES = [np.float64, torch.float32, None]
BLUR = {"approx": ["sampled", "scalespace"]}
STRIPES = np.array([[[0, 1, -1, 3] * 3]], np.int16)
RANGE = {"b_min": [-3, None], "b_max": [7, None], "clip": [True], "dtype": OUTPUT_TYPES}

SETTINGS = {
    "AdjustContrast": (
        {"gamma": 2, "keys": "image"},
        {"gamma": [0.7, Refused(0)], "invert_image": [True], "retain_stats": [True]},
    ),
    "ConvertToMultiChannelBasedOnBratsClasses": ({"keys": "label"}, {"keys": [["label"]]}),
    "GaussianSharpen": (
        {"sigma1": 1},
        BLUR | {"sigma1": [sized(1, 0.5, 2), Refused(1e4)], "sigma2": [0.5], "alpha": [-2]},
    ),
    "GaussianSmooth": ({"sigma": 1}, BLUR | {"sigma": [0.5, sized(1, 0.5, 2), Refused(1e4)]}),
    "MapLabelValue": (
        {"orig_labels": [1, 4], "target_labels": [4, 3]},
        {
            "orig_labels": [(0, 2), np.array([1.0, 1.0]), Refused(["a", "b"])],
            "target_labels": [(-1, 300), (0.5, 2), Refused(["a", "b"])],
            "dtype": [np.int32, torch.float64, None],
        },
    ),
    "MaskIntensity": (
        {"mask_data": np.array([[[1]]]), "keys": "image"},
        {
            "keys": [["image", "label"]],
            "mask_data": [STRIPES, torch.tensor(STRIPES) > 0, Refused(np.ones((1, 99, 99, 99)))],
            "mask_key": [{"mask_data": None, "mask_key": "label"}],
            "select_fn": [{"mask_data": STRIPES, "select_fn": lambda mask: mask < 2}],
        },
    ),
    "NormalizeIntensity": (
        {"keys": "image"},
        {
            "subtrahend": [
                0.5,
                torch.tensor(0.25),
                np.full((1, 1, 1), 0.5),
                {"subtrahend": np.arange(12.0), "divisor": torch.tensor(STRIPES)},
                Refused(np.ones((1, 99, 99, 99))),
            ],
            "divisor": [2, 0, STRIPES],
            "nonzero": [True],
            "dtype": OUTPUT_TYPES,
        },
    ),
    "RandAdjustContrast": (
        {"prob": 1, "gamma": (2, 2), "keys": "image"},
        {"gamma": [(0.7, 0.7), Refused((0, 1))], "invert_image": [True], "retain_stats": [True]},
    ),
    "RandBiasField": (
        {"prob": 1, "coeff_range": (0.05, 0.05), "keys": "image"},
        {"degree": [1, 5, Refused(17)], "coeff_range": [(-0.1, -0.1)], "dtype": OUTPUT_TYPES},
    ),
    "RandCoarseDropout": (
        {"prob": 1, "holes": 1, "spatial_size": sized(13, -1, 20), "fill_value": 3},
        {
            "holes": [2],
            "spatial_size": [sized(None, 12, 0)],
            "dropout_holes": [False],
            "fill_value": [(2, 2), Refused(np.ones(2))],
            "max_holes": [2, Refused(10**6)],
            "max_spatial_size": [sized(14, -1, 20)],
        },
    ),
    "RandGaussianNoise": (
        {"prob": 1, "mean": 3, "std": 0, "keys": "image"},
        {
            "keys": [["image", "absent"]],
            "mean": [-2],
            "std": [1e-7, Refused(-1)],
            "sample_std": [False],
            "dtype": OUTPUT_TYPES,
        },
    ),
    "RandGaussianSharpen": (
        {"prob": 1, "alpha": (9, 9)} | {f"sigma1_{axis}": (0.5, 0.5) for axis in "xyz"},
        BLUR
        | {f"sigma1_{a}": [{f"sigma1_{a}": (0.8, 0.8), f"sigma2_{a}": 0.8}] for a in "xyz"}
        | {f"sigma2_{axis}": [(1.2, 1.2), Refused((1, 2, 3))] for axis in "xyz"}
        | {"alpha": [(-2, -2)]},
    ),
    "RandGaussianSmooth": (
        {"prob": 1, "sigma_x": (1, 1), "sigma_y": (0.5, 0.5), "sigma_z": (2, 2)},
        BLUR
        | {name: [(0.8, 0.8), Refused((1, 2, 3))] for name in ("sigma_x", "sigma_y", "sigma_z")},
    ),
    "RandScaleIntensity": (
        {"prob": 1, "factors": (0.5, 0.5), "keys": "image"},
        {"keys": [["image", "absent"]], "factors": [0, (-3, -3)], "dtype": OUTPUT_TYPES},
    ),
    "RandScaleIntensityFixedMean": (
        {"prob": 1, "factors": (0.5, 0.5), "keys": "image"},
        {
            "keys": [["image", "absent"]],
            "factors": [0, (-3, -3)],
            "fixed_mean": [False],
            "preserve_range": [True],
            "dtype": OUTPUT_TYPES,
        },
    ),
    "RandShiftIntensity": (
        {"prob": 1, "offsets": (2, 2), "keys": "image"},
        {
            "offsets": [0, (7, 7)],
            "safe": [Refused(True)],
            "factor_key": [Refused("scale")],
            "meta_keys": ["header"],
            "meta_key_postfix": ["header"],
        },
    ),
    "ScaleIntensity": (
        {},
        {
            "minv": [-3, None],
            "maxv": [7, None],
            "factor": [
                0.5,
                {"minv": None, "maxv": None},
                {"minv": None, "maxv": None, "factor": 2},
            ],
            "dtype": [*OUTPUT_TYPES, {"dtype": np.int32, "maxv": 2}],
        },
    ),
    "ScaleIntensityRange": (
        {"a_min": -1, "a_max": 1.5, "b_min": 0, "b_max": 1, "keys": "image"},
        RANGE | {"a_min": [0, 1.5, Refused(-np.inf)], "a_max": [np.float32(4)]},
    ),
    "ScaleIntensityRangePercentiles": (
        {"lower": 5, "upper": 95, "b_min": 0, "b_max": 1, "keys": "image"},
        RANGE | {"lower": [0], "upper": [100], "relative": [True]},
    ),
    "ShiftIntensity": (
        {"offset": 2.5},
        {
            "offset": [3, -1],
            "safe": [{"safe": True, "offset": -1.5}, {"safe": True, "offset": 254}],
            "factor_key": [Refused("scale")],
            "meta_keys": [Keys(("a", "b"))],
            "meta_key_postfix": ["header"],
        },
    ),
    "ThresholdIntensity": (
        {"threshold": 1},
        {"threshold": [-0.5, np.inf], "above": [False], "cval": [7]},
    ),
}
