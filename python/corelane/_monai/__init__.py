"""Converts MONAI's transforms to a pipeline. Importing this does not import MONAI.

`walk` goes through a Compose. `converters` lists a function for each transform, from the modules
`compound`, `crops`, `intensity`, `items`, `loading`, `post`, `spatial` and `wrappers`. Those read
a transform's `settings`, and note what it does in the `sample`. While a pipeline runs, `forms` and
`python_step` turn the kernels' arrays into the values that MONAI would have had.
"""

from .composes import Flat, inverted_keys, is_compose, maps_plainly, takes_dicts
from .walk import Conversion, Options, convert, flattened

__all__ = [
    "Conversion",
    "Flat",
    "Options",
    "convert",
    "flattened",
    "inverted_keys",
    "is_compose",
    "maps_plainly",
    "takes_dicts",
]
