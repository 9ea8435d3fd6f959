"""Marks on values, and the values that several families of transforms try."""

import dataclasses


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


SIZES = [7, sized(6, -1, 15), sized(None, 5, 0)]

# Tried for every transform that has the parameter, unless it lists its own.
COMMON = {
    "keys": [["image"], ["label"]],
    "allow_missing_keys": [True],
    "lazy": [True],  # which a Compose overrules
    "prob": [False, 0.5],
    "channel_wise": [True],
}
