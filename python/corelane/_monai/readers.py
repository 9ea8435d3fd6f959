"""Which of MONAI's readers takes a file, and the metadata that it gives.

The worker makes the same choice, in kernels/io/monai_readers.c. A reader's library is imported only
to read a header.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .dicom import is_dicom

Meta = dict[str, Any]
Shape = tuple[int, ...]

# In the order in which MONAI tries them, each with its word in the `load` section.
READER_WORDS = {
    "NibabelReader": "nibabel",
    "PILReader": "pil",
    "NumpyReader": "numpy",
    "NrrdReader": "nrrd",
    "ITKReader": "itk",
    "PydicomReader": "pydicom",
}

# The files that we read as MONAI does, with the readers that are able to, in that order.
_ABLE = {
    (".nii", ".nii.gz"): ("nibabel", "itk"),
    (".png", ".jpg", ".jpeg"): ("pil", "itk"),
    (".npy",): ("numpy",),
    (".nrrd", ".nhdr"): ("nrrd", "itk"),
    (".mha", ".mhd"): ("itk",),
    (".tif", ".tiff"): ("pil", "itk"),
    (".webp",): ("pil",),
}
# Those two are able to read more than they claim.
_CLAIMED = {"pil": (".png", ".jpg", ".jpeg"), "nrrd": (".nrrd",)}


def reader_of(path: str, readers: str) -> str | None:
    """`readers` is the `load` section's `monai_readers`. None if we do not match the one chosen."""
    name, words = path.lower(), readers.split()
    able = next((each for suffixes, each in _ABLE.items() if name.endswith(suffixes)), ())
    if not able and is_dicom(path):
        able = ("itk", "pydicom")
    for word, _, note in (word.partition(":") for word in words):
        if word in able and ("auto" not in words or name.endswith(_CLAIMED.get(word, ""))):
            is_picture_for_itk = word == "itk" and name.endswith(_CLAIMED["pil"])
            return None if note == "unmatched" or is_picture_for_itk else word
    return able[0] if able else None


def _nibabel_meta(path: str) -> tuple[Meta, Shape]:
    import nibabel
    from monai.data.utils import correct_nifti_header_if_necessary

    image = correct_nifti_header_if_necessary(nibabel.load(path))
    header = dict(image.header.as_byteswapped("<"))
    meta = {name: value for name, value in header.items() if value.dtype.kind != "S"}
    meta |= {"original_affine": image.affine, "as_closest_canonical": False}
    return meta | {"spatial_shape": header["dim"][1 : 1 + min(image.ndim, 3)]}, image.shape


def _pil_meta(path: str) -> tuple[Meta, Shape]:
    from PIL import Image

    with Image.open(path) as image:
        meta = {name: getattr(image, name) for name in ("format", "mode", "width", "height")}
        bands = len(image.getbands())
        return meta | {"spatial_shape": np.array(image.size)}, image.size + (bands,) * (bands > 1)


def _numpy_meta(path: str) -> tuple[Meta, Shape]:
    shape = np.load(path, mmap_mode="r").shape
    return {"spatial_shape": np.array(shape)}, shape


def _affine(columns: Any, origin: Any, is_lps: bool) -> Any:
    affine = np.eye(len(origin) + 1)
    affine[:-1] = np.column_stack([*columns, origin])
    affine[: min(len(origin), 2)] *= -1 if is_lps else 1
    return affine


def _nrrd_meta(path: str) -> tuple[Meta, Shape]:
    import nrrd

    meta = dict(nrrd.read_header(path))
    shape = meta["spatial_shape"] = meta.pop("sizes")
    columns, origin = meta.pop("space directions", ()), meta.pop("space origin", ())
    if np.shape(columns) != (len(shape), len(origin)):  # on which MONAI fails
        return {}, ()
    if is_lps := meta.get("space", "left-posterior-superior") == "left-posterior-superior":
        meta.pop("space", None)
    return meta | {"original_affine": _affine(columns, origin, is_lps)}, tuple(shape)


def _itk_meta(path: str) -> tuple[Meta, Shape]:
    import itk

    header = itk.ImageIOFactory.CreateImageIO(path, itk.CommonEnums.IOFileMode_ReadMode)
    if header is None:
        return {}, ()
    header.SetFileName(path)
    header.ReadImageInformation()
    fields, axes = header.GetMetaDataDictionary(), range(header.GetNumberOfDimensions())
    meta = {name: fields[name] for name in list(fields.GetKeys()) if not name.startswith("ITK_")}
    meta = {k: np.asarray(v) if type(v).__name__.startswith("itk") else v for k, v in meta.items()}
    steps = np.array([header.GetSpacing(axis) for axis in axes])
    columns = [np.array(header.GetDirection(axis)[:3]) * steps[axis] for axis in axes[:3]]
    affine = _affine(columns, [header.GetOrigin(axis) for axis in axes[:3]], is_lps=True)
    shape, count = tuple(map(header.GetDimensions, axes)), header.GetNumberOfComponents()
    meta |= {"spacing": abs(steps), "original_affine": affine, "spatial_shape": np.array(shape[:3])}
    return meta, shape + (count,) * (count > 1)


_META: dict[str | None, Callable[[str], tuple[Meta, Shape]]] = {
    "nibabel": _nibabel_meta,
    "pil": _pil_meta,
    "numpy": _numpy_meta,
    "nrrd": _nrrd_meta,
    "itk": _itk_meta,
}


def read_meta(path: str, reader: str | None) -> tuple[Meta, Shape]:
    """The reader's metadata and the shape of its array. Both are empty where MONAI has none,
    because it cannot read the file or lacks the library."""
    try:
        return _META[reader](path) if reader in _META else ({}, ())
    except ModuleNotFoundError:
        return {}, ()
