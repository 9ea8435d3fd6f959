"""For each transform that converts: the arguments to start from, and other values to try.

Ranges are so narrow that there are few results. A value in `Refused` must not convert, and any
other must. One in `Keys` is a value for each of the two keys, and the array form gets the first.
"""

import dataclasses

import numpy as np
import torch
from monai.data import NibabelReader


@dataclasses.dataclass
class Refused:
    value: object


class Keys(tuple):
    pass


def sized(*values):
    """One value for each spatial axis of the input."""
    return Sized(values)


class Sized(tuple):
    pass


LINEAR = Keys(("bilinear", "nearest"))
PAD_MODES = [
    "edge",
    "reflect",
    "symmetric",
    "circular",
    Keys(("wrap", "constant")),
    Keys(("edge", None)),
    *("mean", Keys(("median", "maximum")), "minimum"),
    Refused("linear_ramp"),
]
PADDING = {"mode": PAD_MODES, "method": ["end"]}
PAD_EXTRAS = [{"value": 3}, {"constant_values": 2}, Refused({"constant_values": ((0, 0), (1, 2))})]
SIZES = [7, sized(6, -1, 15), sized(None, 5, 0)]
WORKING_TYPES = [np.float32, torch.float64, None, Refused(np.float16), Refused(np.uint8)]
OUTPUT_TYPES = [np.float64, torch.float32, None]
REGRID = {
    "mode": [
        *("nearest", Keys(("trilinear", "bilinear")), Keys(("bicubic", "nearest"))),
        *({"mode": Keys((3, 0)), "padding_mode": "zeros"}, Refused("area")),
    ],
    "padding_mode": [
        *("zeros", "border", Keys(("reflection", "zeros")), Keys(("zeros", None))),
        *("wrap", Refused({"mode": 3, "padding_mode": "wrap"})),
    ],
    "align_corners": [True],
    "dtype": WORKING_TYPES,
}
STRETCH = {
    "mode": [
        *("nearest", "nearest-exact", Keys(("area", "nearest")), Keys(("bicubic", "nearest"))),
        *(Keys(("nearest", "trilinear")), Keys((1, "nearest")), Refused(2)),
    ],
    "align_corners": [Keys((True, None)), Keys((False, None))],
    "dtype": WORKING_TYPES,
}
ZOOM = STRETCH | {
    "padding_mode": [
        "constant",
        Keys(("reflect", "wrap")),
        Keys(("wrap", None)),
        *("mean", Refused("linear_ramp")),
    ],
    "keep_size": [False],
    "kwargs": [Refused({"value": 1})],
}
CONTAINER = {
    "dtype": [np.float64, torch.int32, Refused(np.complex64)],
    "device": ["cpu"],
    "wrap_sequence": [False],
    "track_meta": [False, True],
}
BLUR = {"approx": ["sampled", "scalespace"]}
STRIPES = np.array([[[0, 1, -1, 3] * 3]], np.int16)
RANGE = {"b_min": [-3, None], "b_max": [7, None], "clip": [True], "dtype": OUTPUT_TYPES}

# Tried for every transform that has the parameter, unless it lists its own.
COMMON = {
    "keys": [["image"], ["label"]],
    "allow_missing_keys": [True],
    "lazy": [True],  # which a Compose overrules
    "prob": [False, 0.5],
    "channel_wise": [True],
}

ROTATION = REGRID | {
    "mode": ["nearest", Keys((1, "nearest")), Keys((3, "nearest")), Refused(2)],
    "padding_mode": ["zeros", Keys(("reflection", "zeros")), Refused("mirror")],
    "keep_size": [False],
}
RANGES = REGRID | {
    "rotate_range": [[(0.13, 0.13), (0.21, 0.21)], [None, (0.21, 0.21)], None],
    "shear_range": [[(0.11, 0.11), 0, (0.07, 0.07)]],
    "translate_range": [[(1.3, 1.3), None, (-0.7, -0.7)]],
    "scale_range": [[(0.13, 0.13), 0, (-0.07, -0.07)], Refused([(0, 1, 2)])],
    "spatial_size": SIZES[1:],
    "device": ["cpu"],
}
# test_elastic.py has the displacements that are drawn.
UNBENT = {"prob": 1, "rotate_range": [(0.31, 0.31)], "magnitude_range": (0, 0), "mode": LINEAR}
RANDOM_BOX = {
    "roi_size": [sized(13, None, 20), sized(False, 12, -1)],
    "max_roi_size": [sized(14, 12, -1)],
    "random_center": [False],
    "random_size": [True],
}
CLASS_LISTS = {
    "num_classes": [3],
    "image_key": ["image"],
    "image_threshold": [0.5],
    "max_samples_per_class": [2],
}
STEPS = sized((1.13, 0.87, 1.07, 1), (0.91, 1.23, 0.83, 1), (1.03, 1.11, 0.79, 1))
CLASSES = {"applied_labels": [2, (0, 1, 4)], "connectivity": [1, 2], "keys": [["label"]]}

SETTINGS = {
    "Activations": (
        {"sigmoid": Keys((True, False))},
        {
            "sigmoid": [Keys((True, False)), False],
            "softmax": [{"sigmoid": False, "softmax": Keys((True, False))}],
            "other": [Refused(torch.tanh)],
            "kwargs": [
                *({"sigmoid": False, "softmax": True, "keys": "image", "dim": d} for d in (1, -1)),
                Refused({"novel": 1}),
            ],
        },
    ),
    "AdjustContrast": (
        {"gamma": 2, "keys": "image"},
        {"gamma": [0.7, Refused(0)], "invert_image": [True], "retain_stats": [True]},
    ),
    "Affine": (
        {"rotate_params": 0.31, "mode": LINEAR},
        REGRID
        | {
            "rotate_params": [(0.13, 0.21, -0.17), (), 0],
            "shear_params": [0.11, (0.11, 0.07, 0, 0.05, 0.13, 0.03)],
            "translate_params": [(1.3, -2.1, 0.7)],
            "scale_params": [1.13, (1.13, 0.87, 1.07), 0],
            "affine": [np.diag([1.17, 0.93, 1.07, 1]), torch.tensor(np.diag([1.17, 0.93, 1]))],
            "spatial_size": [8, *SIZES[1:]],  # 7 would put the points halfway between voxels
            "normalized": [Refused(True)],
            "device": ["cpu"],
            "image_only": [True],
        },
    ),
    "AsDiscrete": (
        {},
        {
            "argmax": [True],
            "to_onehot": [Keys((None, 5))],
            "threshold": [0, Keys((0.3, None))],
            "rounding": ["torchrounding"],
            "kwargs": [
                *({"argmax": True, "dim": dim} for dim in (0, 1, -1)),
                {"threshold": 1, "dtype": torch.uint8},
                {"argmax": True, "keepdim": True},
                Refused({"keepdim": False}),
            ],
        },
    ),
    "BorderPad": (
        {"spatial_border": 2},
        {
            "spatial_border": [sized(1, -2, 3), (1, 0, 2, 3), (1, 2, 3, 4, 5, 6)],
            "mode": PAD_MODES,
            "kwargs": PAD_EXTRAS,
        },
    ),
    "CastToType": ({}, {"dtype": [np.int32, Keys((torch.float64, None)), bool, "float64"]}),
    "CenterSpatialCrop": ({"roi_size": 5}, {"roi_size": SIZES}),
    "ClassesToIndices": (
        {"keys": "label", "num_classes": 5},
        CLASS_LISTS
        | {
            "keys": [["label", "image"]],
            "indices_postfix": ["_own_indices"],
            "output_shape": [Refused((14, 13, 12))],
        },
    ),
    "ConvertToMultiChannelBasedOnBratsClasses": ({"keys": "label"}, {"keys": [["label"]]}),
    "CropForeground": (
        {"source_key": "label", "margin": 3},
        {
            "source_key": ["image"],
            "select_fn": [lambda x: x > 1, Refused(lambda x: x > x.min())],
            "channel_indices": [0, [-1], Refused(-0.5)],
            "margin": [0, sized(1, 6, 2), Refused(2.5)],
            "allow_smaller": [True],
            "return_coords": [Refused(True)],
            "k_divisible": [4, sized(5, 1, 3)],
            "mode": PAD_MODES,
            "start_coord_key": ["from", None],
            "end_coord_key": ["to", None],
            "pad_kwargs": PAD_EXTRAS,
        },
    ),
    "DivisiblePad": ({"k": 4}, PADDING | {"k": [sized(5, -1, 8), 0], "kwargs": PAD_EXTRAS}),
    "EnsureChannelFirst": (
        {},
        {"strict_check": [False], "channel_dim": [0, 1, -1, -2, "no_channel"]},
    ),
    "EnsureType": ({}, CONTAINER | {"data_type": ["numpy"]}),
    "FgBgToIndices": (
        {"keys": "label"},
        {
            "keys": [["label", "image"]],
            "fg_postfix": ["_in"],
            "bg_postfix": ["_out"],
            "image_key": ["image"],
            "image_threshold": [0.5],
            "output_shape": [Refused((14, 13, 12))],
        },
    ),
    "FillHoles": ({"keys": "label"}, CLASSES),
    "Flip": ({}, {"spatial_axis": [0, (0, -1), Refused(())]}),
    "GaussianSharpen": (
        {"sigma1": 1},
        BLUR | {"sigma1": [sized(1, 0.5, 2), Refused(1e4)], "sigma2": [0.5], "alpha": [-2]},
    ),
    "GaussianSmooth": ({"sigma": 1}, BLUR | {"sigma": [0.5, sized(1, 0.5, 2), Refused(1e4)]}),
    "GridDistortion": (
        {"num_cells": 3, "distort_steps": STEPS, "mode": LINEAR},
        REGRID
        | {
            "num_cells": [sized(2, 3, 1)],
            "distort_steps": [sized(*STEPS[::-1])],
            "device": ["cpu"],
        },
    ),
    "GridSplit": ({}, {"grid": [(3, 1), (1, 1), Refused((2, 2, 2))], "size": [9, (3, 8)]}),
    "Identity": ({}, {}),
    "KeepLargestConnectedComponent": (
        {"keys": "label", "connectivity": 1},
        CLASSES
        | {
            "is_onehot": [False, {"is_onehot": True, "applied_labels": 0}],
            "independent": [False],
            "num_components": [0, 1000],
        },
    ),
    "LabelToMask": (
        {"select_labels": 0},
        {"select_labels": [(1, 0), Refused(())], "merge_channels": [True]},
    ),
    "LoadImage": (
        {},
        {
            "reader": [
                *("NibabelReader", "NumpyReader", "PILReader"),
                Refused(type("Mine", (NibabelReader,), {})),
            ],
            "dtype": [None, np.float64, torch.int32],
            "meta_keys": [Keys(("a", "b"))],
            "meta_key_postfix": ["header"],
            "overwriting": [True],
            "image_only": [{"image_only": False, "ensure_channel_first": True}],
            "ensure_channel_first": [True],
            "simple_keys": [True],
            "prune_meta_pattern": ["^descrip", Refused("aff.*")],
            "prune_meta_sep": ["/"],
            "expanduser": [False],
            "args": [],  # for readers, whose parameters go by name below
            "kwargs": [
                *({"channel_dim": axis, "ensure_channel_first": True} for axis in (0, 1, -1)),
                {"channel_dim": "no_channel", "ensure_channel_first": True},
                {"channel_dim": -1},
                {"reverse_indexing": False},
                {"to_gpu": False},
                Refused({"as_closest_canonical": True}),
                Refused({"squeeze_non_spatial_dims": True}),
                Refused({"converter": lambda image: image}),
                Refused({"npz_keys": "a"}),
                Refused({"novel": 1}),
            ],
        },
    ),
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
    "Orientation": (
        {"axcodes": "RAS"},
        {
            "axcodes": ["LPS", "SAL", ("A", "L", "I"), Refused("RAX")],
            "as_closest_canonical": [True],
            "labels": [(("L", "R"), ("P", "A"), ("I", "S")), (("R", "L"), ("A", "P"), ("S", "I"))],
        },
    ),
    "Rand2DElastic": (
        UNBENT | {"spacing": 5},
        RANGES | {"spacing": [(3, 4.5), (-1, 20), Refused(0.1)], "magnitude_range": [(0, 1e-7)]},
    ),
    "Rand3DElastic": (
        UNBENT | {"sigma_range": (2, 3)},
        RANGES
        | {
            "mode": ["nearest", Keys((3, 0))],
            "sigma_range": [(0.5, 0.7), Refused((1, 1e4))],
            "magnitude_range": [(0, 1e-7)],
        },
    ),
    "RandAdjustContrast": (
        {"prob": 1, "gamma": (2, 2), "keys": "image"},
        {"gamma": [(0.7, 0.7), Refused((0, 1))], "invert_image": [True], "retain_stats": [True]},
    ),
    "RandAffine": (
        {"prob": 1, "rotate_range": [(0.31, 0.31)], "mode": LINEAR},
        RANGES | {"cache_grid": [True]},
    ),
    "RandAxisFlip": ({"prob": 1}, {}),
    "RandCropByLabelClasses": (
        {"label_key": "label", "spatial_size": sized(12, 12, -1), "num_classes": 5},
        CLASS_LISTS
        | {
            "label_key": ["image"],
            "spatial_size": [sized(13, -1, 11)],
            "ratios": [(0, 1, 2, 0, 3), Refused((1, 1, 1, 1, -1))],
            "num_samples": [3, Refused(513)],
            "indices_key": [Refused("listed")],
            "allow_smaller": [True],
            "warn": [False],
        },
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
    "RandCropByPosNegLabel": (
        {"label_key": "label", "spatial_size": sized(12, 12, -1)},
        {
            "label_key": ["image"],
            "spatial_size": [sized(13, -1, 11)],
            "pos": [0, 3],
            "neg": [0],
            "num_samples": [3, Refused(513)],
            "image_key": ["image"],
            "image_threshold": [0.5],
            "fg_indices_key": ["absent"],
            "bg_indices_key": ["absent"],
            "allow_smaller": [True],
        },
    ),
    "RandFlip": ({"prob": 1}, {"spatial_axis": [1, (0, -1)]}),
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
    "RandGridDistortion": (
        {"prob": 1, "num_cells": 3, "distort_limit": (0.113, 0.113), "mode": LINEAR},
        REGRID
        | {
            "num_cells": [sized(2, 3, 1)],
            "distort_limit": [(-0.137, -0.137), 1e-7],
            "device": ["cpu"],
        },
    ),
    "RandRotate": (
        {"prob": 1, "range_x": (0.31, 0.31), "mode": LINEAR},
        ROTATION | {f"range_{axis}": [(0.13, 0.13), 1e-8] for axis in "xyz"},
    ),
    "RandRotate90": (
        {"prob": 1, "max_k": 1},
        {"max_k": [2, Refused(2.5)], "spatial_axes": [(1, 0), (0, 2)]},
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
    "RandSpatialCrop": (
        {"roi_size": sized(13, 12, -1)},
        RANDOM_BOX,
    ),
    "RandSpatialCropSamples": (
        {"roi_size": sized(13, 12, -1), "num_samples": 2},
        RANDOM_BOX | {"num_samples": [1, Refused(513)]},
    ),
    "RandZoom": (
        {"prob": 1, "min_zoom": 0.7, "max_zoom": 0.7, "mode": LINEAR},
        ZOOM | {"min_zoom": [0.6999], "max_zoom": [0.7001]},
    ),
    "RemoveSmallObjects": (
        {"keys": "label", "min_size": 5, "independent_channels": False},
        {
            "keys": [["label"]],
            "min_size": [0, 20.5],
            "connectivity": [2],
            "independent_channels": [False, {"independent_channels": True, "min_size": 80}],
            "by_measure": [{"by_measure": True, "min_size": 50}],
            "pixdim": [0.5, sized(1, 2, 3)],
        },
    ),
    "ResampleToMatch": ({"key_dst": "grid", "mode": LINEAR}, REGRID | {"key_dst": ["label"]}),
    "Resize": (
        {"spatial_size": sized(9, 17, 7), "mode": LINEAR},
        STRETCH
        | {
            "mode": [*STRETCH["mode"], Keys((3, 0))],
            "spatial_size": [sized(6, -1, 15), (9, 17, 7), Refused((2, 3, 4, 5))],
            "size_mode": [{"size_mode": "longest", "spatial_size": 9}],
            "anti_aliasing": [Keys((True, False))],
            "anti_aliasing_sigma": [
                {"anti_aliasing_sigma": Keys((0.8, 2)), "anti_aliasing": Keys((True, False))}
            ],
        },
    ),
    "ResizeWithPadOrCrop": (
        {"spatial_size": sized(18, 6, 13)},
        PADDING | {"spatial_size": SIZES, "pad_kwargs": PAD_EXTRAS},
    ),
    "Rotate": ({"angle": 0.31, "mode": LINEAR}, ROTATION | {"angle": [(0.13, 0.21, -0.17), 0]}),
    "Rotate90": ({}, {"k": [0, 2, -1], "spatial_axes": [(1, 0), (-1, 0)]}),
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
    "Spacing": (
        {"pixdim": (1.371, 1.619, 2.137), "mode": LINEAR},
        REGRID
        | {
            "pixdim": [0.831, (1.371, -1, None), (1.371, 1.619, 2.137, 4)],
            "diagonal": [True],
            "scale_extent": [Refused(True)],
            "recompute_affine": [Refused(True)],
            "min_pixdim": [0.1, (None, 0.1, 0.1)],
            "max_pixdim": [(4, None, 4)],
            "ensure_same_shape": [False],
        },
    ),
    "SpatialCrop": (
        {"roi_start": (1, 2, 3), "roi_end": (9, 8, 7)},
        {
            "roi_center": [{"roi_center": sized(6, 5, 1), "roi_size": sized(4, 5, 6)}],
            "roi_size": [{"roi_center": 6, "roi_size": 30}],
            "roi_start": [(-2, 0, 4), Refused((9, 0, 0))],
            "roi_end": [(30, 5, 5)],
            "roi_slices": [[slice(None, 5)], [slice(2, None)], [slice(-9, 9), slice(None, -2)]],
        },
    ),
    "SpatialPad": (
        {"spatial_size": sized(18, 6, 13)},
        PADDING | {"spatial_size": [*SIZES, 17], "kwargs": PAD_EXTRAS},
    ),
    "ToDevice": (
        {"device": "cpu"},
        {"device": [torch.device("cpu")], "kwargs": [{"non_blocking": True}]},
    ),
    "SqueezeDim": ({}, {"dim": [None], "update_meta": [False]}),
    "ThresholdIntensity": (
        {"threshold": 1},
        {"threshold": [-0.5, np.inf], "above": [False], "cval": [7]},
    ),
    "ToNumpy": ({}, CONTAINER | {"dtype": [np.float64, np.int32]}),
    "ToTensor": ({}, CONTAINER | {"dtype": [torch.float64, torch.int32]}),
    "Transpose": ({"indices": None}, {"indices": [(0, 2, 1), (0, 3, 1, 2), (-1, 0, 1, 2)]}),
    "Zoom": ({"zoom": 0.7, "mode": LINEAR}, ZOOM | {"zoom": [1.3, sized(1.3, 0.7, 1)]}),
}

# They need more than a sample, so test_post_monai.py and test_warps.py try their settings.
TRIED_APART = {"ApplyTransformToPoints", "Invert", "MeanEnsemble", "SaveImage", "VoteEnsemble"}
# test_monai_items.py, test_monai_compound.py and test_intensity_fields.py try these.
TRIED_APART |= {"ConcatItems", "CopyItems", "DeleteItems", "FromMetaTensor", "SelectItems"}
TRIED_APART |= {"SplitDim", "OneOf", "RandomOrder", "SomeOf"}
TRIED_APART |= {"RandCoarseShuffle", "RandHistogramShift"}
TRIED_APART |= {"RandTorchVision", "TorchVision"}  # in test_torchvision.py
# Their array forms take the label.
FOR_LABELS = {
    "ConvertToMultiChannelBasedOnBratsClasses",
    *("FillHoles", "KeepLargestConnectedComponent", "RemoveSmallObjects"),
}
# Their array forms need more than one input, or give no image.
DICTIONARY_ONLY = {
    "ClassesToIndices",
    "FgBgToIndices",
    "RandCropByLabelClasses",
    "RandCropByPosNegLabel",
    "ResampleToMatch",
}
# They read their input as the other crops, pads and warps do, so three kinds of it are enough.
ON_FEW_INPUTS = {
    *("BorderPad", "ClassesToIndices", "DivisiblePad", "GridDistortion", "GridSplit", "Rotate"),
    *("Rand2DElastic", "Rand3DElastic", "RandCropByLabelClasses", "RandGridDistortion"),
    *("RandRotate", "RandSpatialCropSamples"),
}
