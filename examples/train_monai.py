"""An ordinary MONAI segmentation script, with validation. Only one import names corelane.

build/examples/phantoms demo
PYTHONPATH=build/python python examples/train_monai.py demo
"""

import argparse
import pathlib
from typing import Any

import torch
from monai import transforms as mt
from monai.data import decollate_batch
from monai.inferers import sliding_window_inference
from monai.losses import DiceCELoss
from monai.metrics import DiceMetric
from monai.networks.nets import UNet
from monai.utils import set_determinism

from corelane.monai import CacheDataset, Compose, DataLoader, Dataset

KEYS = ["image", "label"]
PATCH = (16, 16, 16)


class Foreground(mt.MapTransform):  # type: ignore[misc]
    """A transform of our own, which runs in Python between the kernels."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        return {**data, **{key: (data[key] > 0).float() for key in self.keys}}


def prepare(resampled: list[str]) -> list[Any]:
    return [
        mt.LoadImaged(KEYS),
        mt.EnsureChannelFirstd(KEYS),
        Foreground("label"),
        mt.ScaleIntensityRanged("image", -175, 250, -1, 1, clip=True),
        mt.Orientationd(resampled, "RAS", labels=None),
        mt.Spacingd(resampled, (6, 6, 6), mode=("bilinear", "nearest")[: len(resampled)]),
        mt.SpatialPadd(resampled, PATCH),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains MONAI's U-Net on phantom CT scans.")
    parser.add_argument("folder", type=pathlib.Path, help="holds images/ and labels/")
    parser.add_argument("--epochs", type=int, default=60)
    arguments = parser.parse_args()
    items = [
        {"image": str(image), "label": str(arguments.folder / "labels" / image.name)}
        for image in sorted(arguments.folder.glob("images/*.nii.gz"))
    ]
    if len(items) < 2:
        parser.error(f"{arguments.folder}/images has fewer than two scans")

    set_determinism(0)
    augment = [
        mt.RandCropByPosNegLabeld(KEYS, "label", PATCH, num_samples=4),
        mt.RandFlipd(KEYS, 0.5, 0),
        mt.RandShiftIntensityd("image", 0.05, prob=0.5),
    ]
    cached = CacheDataset(items[1:], Compose(prepare(KEYS) + augment), progress=False)
    training = DataLoader(cached, batch_size=2, shuffle=True, num_workers=2)
    # The score is taken on the scan's own grid.
    forward = Compose(prepare(["image"]))
    validation = DataLoader(Dataset(items[:1], forward), num_workers=1)
    back = Compose(
        [
            mt.Invertd("pred", forward, "image", nearest_interp=False),
            mt.AsDiscreted("pred", argmax=True),
        ]
    )

    model = UNet(3, 1, 2, channels=(8, 16, 32), strides=(2, 2), num_res_units=1, norm="batch")
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    loss_of, dice = DiceCELoss(to_onehot_y=True, softmax=True), DiceMetric()
    for _ in range(arguments.epochs):
        for batch in training:
            optimizer.zero_grad()
            loss_of(model(batch["image"]), batch["label"]).backward()
            optimizer.step()

    model.eval()
    with torch.no_grad():
        for batch in validation:
            batch["pred"] = sliding_window_inference(batch["image"], PATCH, 4, model)
            samples = [back(sample) for sample in decollate_batch(batch)]
            dice([each["pred"] for each in samples], [each["label"] for each in samples])
    print(f"Dice {dice.aggregate().item():.3f}")


if __name__ == "__main__":
    main()
