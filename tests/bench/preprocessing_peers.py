"""The steps of examples/pipelines/ct.yaml in the peers, from one pair of files to another.

Each imports its library when called, so that a process's memory is that of one peer. As a program:
`python preprocessing_peers.py monai|simpleitk IMAGE LABEL FOLDER`.
"""

import functools
import pathlib
import sys
from typing import Any

DCM2NIIX = pathlib.Path(sys.executable).with_name("dcm2niix")

KEYS = ("image", "label")
SPACING = (1.5, 1.5, 2.0)
WINDOW = (-175, 250)


@functools.cache
def _monai_steps(folder: str, working_type: str, reader: str = "NibabelReader") -> Any:
    import torch
    from monai import transforms

    torch.set_num_threads(1)
    save = functools.partial(
        transforms.SaveImaged,
        output_dir=folder,
        output_postfix="",
        separate_folder=False,
        resample=False,
        print_log=False,
    )
    keys = KEYS if reader == "NibabelReader" else KEYS[:1]
    modes = ("bilinear", "nearest")[: len(keys)]
    return transforms.Compose(
        [
            transforms.LoadImaged(keys, reader=reader, ensure_channel_first=True),
            transforms.Orientationd(keys, "RAS", labels=None),
            transforms.Spacingd(keys, SPACING, mode=modes, dtype=working_type),
            transforms.ScaleIntensityRanged("image", *WINDOW, 0, 1, clip=True),
            transforms.CropForegroundd(keys, "image"),
            *[save("image"), save("label", output_dtype="uint8")][: len(keys)],
        ]
    )


def with_monai(image: str, label: str, folder: str) -> None:
    _monai_steps(folder, "float32")({"image": image, "label": label})


def dicom_with_monai(series: str, folder: str) -> None:
    _monai_steps(folder, "float32", "PydicomReader")({"image": series})


def with_simpleitk(image: str, label: str, folder: str) -> None:
    import numpy as np
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)

    def resampled(path: str, interpolator: int, pixel_type: int) -> Any:
        scan = sitk.DICOMOrient(sitk.ReadImage(path), "RAS")
        extents = (np.array(scan.GetSize()) - 1) * scan.GetSpacing()
        size = [round(length + 1) for length in extents / SPACING]
        grid = (scan.GetOrigin(), SPACING, scan.GetDirection())
        return sitk.Resample(scan, size, sitk.Transform(), interpolator, *grid, 0, pixel_type, True)

    scaled = sitk.IntensityWindowing(
        resampled(image, sitk.sitkLinear, sitk.sitkFloat32), *WINDOW, 0, 1
    )
    foreground = sitk.GetArrayViewFromImage(scaled) > 0
    spans = [np.flatnonzero(foreground.any(others)) for others in ((0, 1), (0, 2), (1, 2))]
    box = tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)
    categories = resampled(label, sitk.sitkNearestNeighbor, sitk.sitkUInt8)
    for path, result in ((image, scaled), (label, categories)):
        sitk.WriteImage(result[box], pathlib.Path(folder, pathlib.Path(path).name), True, 1)


if __name__ == "__main__":
    {"monai": with_monai, "simpleitk": with_simpleitk}[sys.argv[1]](*sys.argv[2:])
