"""The transforms of corelane/_monai/loading.py."""

import numpy as np
import torch
from monai.data import NibabelReader

from .values import Keys, Refused

CONTAINER = {
    "dtype": [np.float64, torch.int32, Refused(np.complex64)],
    "device": ["cpu"],
    "wrap_sequence": [False],
    "track_meta": [False, True],
}

SETTINGS = {
    "CastToType": ({}, {"dtype": [np.int32, Keys((torch.float64, None)), bool, "float64"]}),
    "EnsureChannelFirst": (
        {},
        {"strict_check": [False], "channel_dim": [0, 1, -1, -2, "no_channel"]},
    ),
    "EnsureType": ({}, CONTAINER | {"data_type": ["numpy"]}),
    "Identity": ({}, {}),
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
    "ToDevice": (
        {"device": "cpu"},
        {"device": [torch.device("cpu")], "kwargs": [{"non_blocking": True}]},
    ),
    "ToNumpy": ({}, CONTAINER | {"dtype": [np.float64, np.int32]}),
    "ToTensor": ({}, CONTAINER | {"dtype": [torch.float64, torch.int32]}),
}
