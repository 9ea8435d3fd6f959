"""The transforms of corelane/_monai/items.py."""

SETTINGS = {
    "SqueezeDim": ({}, {"dim": [None], "update_meta": [False]}),
    "Transpose": ({"indices": None}, {"indices": [(0, 2, 1), (0, 3, 1, 2), (-1, 0, 1, 2)]}),
}
