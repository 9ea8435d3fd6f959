"""The transforms of corelane/_monai/post.py."""

import torch

from .values import Keys, Refused, sized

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
    "FillHoles": ({"keys": "label"}, CLASSES),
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
}
