"""For each transform that converts: the arguments to start from, and other values to try.

Ranges are so narrow that there are few results. A value in `Refused` must not convert, and any
other must. One in `Keys` is a value for each of the two keys, and the array form gets the first.
"""

from . import crops, intensity, items, loading, post, spatial

SETTINGS = (
    crops.SETTINGS
    | intensity.SETTINGS
    | items.SETTINGS
    | loading.SETTINGS
    | post.SETTINGS
    | spatial.SETTINGS
)

# They need more than a sample, so test_ensembles.py, test_invertd_and_saveimaged.py and
# test_warps.py try their settings.
TRIED_APART = {"ApplyTransformToPoints", "Invert", "MeanEnsemble", "SaveImage", "VoteEnsemble"}
# test_monai_items.py, test_monai_compound.py and test_intensity_fields.py try these.
TRIED_APART |= {"ConcatItems", "CopyItems", "DeleteItems", "FromMetaTensor", "SelectItems"}
TRIED_APART |= {"SplitDim", "OneOf", "RandomOrder", "SomeOf"}
TRIED_APART |= {"RandCoarseShuffle", "RandHistogramShift"}
TRIED_APART |= {"RandTorchVision", "TorchVision"}  # in test_torchvision.py
# Their array forms take the label.
FOR_LABELS = {
    "ConvertToMultiChannelBasedOnBratsClasses",
    *("FillHoles", "KeepLargestConnectedComponent", "RemoveSmallObjects"),
}
# Their array forms need more than one input, or give no image.
DICTIONARY_ONLY = {
    "ClassesToIndices",
    "FgBgToIndices",
    "RandCropByLabelClasses",
    "RandCropByPosNegLabel",
    "ResampleToMatch",
}
# They read their input as the other crops, pads and warps do, so three kinds of it are enough.
ON_FEW_INPUTS = {
    *("BorderPad", "ClassesToIndices", "DivisiblePad", "GridDistortion", "GridSplit", "Rotate"),
    *("Rand2DElastic", "Rand3DElastic", "RandCropByLabelClasses", "RandGridDistortion"),
    *("RandRotate", "RandSpatialCropSamples"),
}
