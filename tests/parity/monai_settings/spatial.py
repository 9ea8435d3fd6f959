"""The transforms of corelane/_monai/spatial.py."""

import numpy as np
import torch

from .values import SIZES, Keys, Refused, sized

LINEAR = Keys(("bilinear", "nearest"))
WORKING_TYPES = [np.float32, torch.float64, None, Refused(np.float16), Refused(np.uint8)]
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
STEPS = sized((1.13, 0.87, 1.07, 1), (0.91, 1.23, 0.83, 1), (1.03, 1.11, 0.79, 1))

SETTINGS = {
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
    "Flip": ({}, {"spatial_axis": [0, (0, -1), Refused(())]}),
    "GridDistortion": (
        {"num_cells": 3, "distort_steps": STEPS, "mode": LINEAR},
        REGRID
        | {
            "num_cells": [sized(2, 3, 1)],
            "distort_steps": [sized(*STEPS[::-1])],
            "device": ["cpu"],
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
    "RandAffine": (
        {"prob": 1, "rotate_range": [(0.31, 0.31)], "mode": LINEAR},
        RANGES | {"cache_grid": [True]},
    ),
    "RandAxisFlip": ({"prob": 1}, {}),
    "RandFlip": ({"prob": 1}, {"spatial_axis": [1, (0, -1)]}),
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
    "RandZoom": (
        {"prob": 1, "min_zoom": 0.7, "max_zoom": 0.7, "mode": LINEAR},
        ZOOM | {"min_zoom": [0.6999], "max_zoom": [0.7001]},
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
    "Rotate": ({"angle": 0.31, "mode": LINEAR}, ROTATION | {"angle": [(0.13, 0.21, -0.17), 0]}),
    "Rotate90": ({}, {"k": [0, 2, -1], "spatial_axes": [(1, 0), (-1, 0)]}),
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
    "Zoom": ({"zoom": 0.7, "mode": LINEAR}, ZOOM | {"zoom": [1.3, sized(1.3, 0.7, 1)]}),
}
