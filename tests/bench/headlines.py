"""The end-to-end rows that the page starts with, and how the peer of each is set up."""

from typing import NamedTuple


class Headline(NamedTuple):
    """It stands for a row's first line, on the most cores that the row is measured on."""

    table: str
    row: str
    work: str
    peer_settings: str


HEADLINES = [
    Headline(
        "preprocessing",
        "scans",
        "Preprocessing CT scans with their labels, from file to file",
        "a warm process on each core, float32, gzip level 1; SimpleITK has its own line below",
    ),
    Headline(
        "dicom",
        "convert",
        "Converting 400 DICOM slices to `.nii.gz`",
        "gzip level 1, by the fastest of its three ways",
    ),
    Headline(
        "dicom",
        "plain",
        "Preprocessing DICOM series of 300 slices",
        "pydicom, a warm process on each core, float32, gzip level 1",
    ),
    Headline(
        "dropin",
        "brains",
        "Loading for MONAI's brain-tumour training, with only the import changed",
        "the same program, with its best number of workers",
    ),
    Headline(
        "pictures",
        "image_folder",
        "Loading by torchvision's training recipe, with only the import changed",
        "the same program, with its best number of workers",
    ),
    Headline(
        "dropin",
        "small",
        "Loading a dataset that is all Python, with only the import changed",
        "the same program, with its best number of workers",
    ),
    Headline(
        "loader",
        "patches",
        "Loading 96³ patches from cached CT",
        "foreground indices cached, no copy of the cache, no metadata, its best number of workers",
    ),
    Headline(
        "loader",
        "zoom",
        "Loading zoomed volumes",
        "one endless epoch, with its best number of workers",
    ),
    Headline(
        "stores",
        "own",
        "Loading 96³ patches from compressed Zarr stores",
        "arrays kept open, with its best chunks, workers and threads",
    ),
    Headline(
        "augmentation",
        "nnunet_3",
        "nnU-Net's augmentation of a 128³ patch",
        "nnU-Net's own settings, with no time charged for batching",
    ),
    Headline(
        "way_back",
        "scores_to_ct",
        "Taking 14 classes of scores back to the CT",
        "float32, a thread on each core",
    ),
    Headline(
        "numerical",
        "tensor_fit_gzip",
        "A diffusion tensor fit in C, from file to file",
        "float32, nibabel, in a process that is already running",
    ),
    Headline(
        "numerical",
        "tiled_cholesky",
        "A tiled Cholesky of 4000×4000, as a graph of jobs",
        "one call to `dpotrf`, with a thread on each core",
    ),
]
