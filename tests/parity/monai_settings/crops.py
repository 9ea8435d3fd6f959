"""The transforms of corelane/_monai/crops.py."""

from .values import SIZES, Keys, Refused, sized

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

SETTINGS = {
    "BorderPad": (
        {"spatial_border": 2},
        {
            "spatial_border": [sized(1, -2, 3), (1, 0, 2, 3), (1, 2, 3, 4, 5, 6)],
            "mode": PAD_MODES,
            "kwargs": PAD_EXTRAS,
        },
    ),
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
    "GridSplit": ({}, {"grid": [(3, 1), (1, 1), Refused((2, 2, 2))], "size": [9, (3, 8)]}),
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
    "RandSpatialCrop": (
        {"roi_size": sized(13, 12, -1)},
        RANDOM_BOX,
    ),
    "RandSpatialCropSamples": (
        {"roi_size": sized(13, 12, -1), "num_samples": 2},
        RANDOM_BOX | {"num_samples": [1, Refused(513)]},
    ),
    "ResizeWithPadOrCrop": (
        {"spatial_size": sized(18, 6, 13)},
        PADDING | {"spatial_size": SIZES, "pad_kwargs": PAD_EXTRAS},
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
}
