"""Trains a small 3-D U-Net to find the organ in phantom CT scans, on patches from corelane.

    build/examples/phantoms demo
    PYTHONPATH=build/python python examples/train_unet.py demo

It needs PyTorch, and takes about a minute on two cores.
"""

import argparse
import pathlib

import torch
from torch import nn

import corelane

PREPARE = [
    {"orientation": "RAS"},
    {"spacing": {"pixdim": [6, 6, 6]}},
    {"scale_intensity_range": {"a_min": -175, "a_max": 250, "b_min": -1, "b_max": 1, "clip": True}},
    {"crop_foreground": {"threshold": -1, "k_divisible": 4, "mode": "edge"}},
]
AUGMENT = [
    {"rand_crop_by_pos_neg_label": {"spatial_size": 20, "num_samples": 2, "pos": 2}},
    {"rand_flip": {"prob": 0.5, "spatial_axis": 0}},
    {"rand_rotate90": {"prob": 0.5}},
    {"rand_shift_intensity": {"offsets": 0.05, "prob": 0.5}},
]


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride, padding=1), nn.BatchNorm3d(outputs), nn.ReLU()
    )


class UNet(nn.Module):
    """Three levels, with one logit for each voxel. Lengths must be multiples of 4."""

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [block(1, width), block(width, 2 * width, 2), block(2 * width, 4 * width, 2)]
        )
        self.grow = nn.ModuleList(nn.ConvTranspose3d(2 * n, n, 2, 2) for n in (2 * width, width))
        self.up = nn.ModuleList(block(2 * n, n) for n in (2 * width, width))
        self.head = nn.Conv3d(width, 1, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for down in self.down:
            skips.append(x := down(x))
        for grow, up, skip in zip(self.grow, self.up, reversed(skips[:-1]), strict=True):
            x = up(torch.cat([grow(x), skip], dim=1))
        logits: torch.Tensor = self.head(x)
        return logits


def dice(predicted: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return (2 * (predicted * truth).sum() + 1) / (predicted.sum() + truth.sum() + 1)


def train_epoch(
    model: UNet, optimizer: torch.optim.Optimizer, loader: corelane.DataLoader
) -> float:
    model.train()
    total = 0.0
    for batch in loader:
        logits, truth = model(batch["image"]), (batch["label"] > 0).float()
        loss = nn.functional.binary_cross_entropy_with_logits(logits, truth)
        loss = loss + 1 - dice(logits.sigmoid(), truth)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def validate(model: UNet, loader: corelane.DataLoader) -> float:
    model.eval()
    return sum(float(dice(model(b["image"]) > 0, b["label"] > 0)) for b in loader) / len(loader)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small 3-D U-Net on phantom CT scans.")
    parser.add_argument("folder", type=pathlib.Path, help="holds images/ and labels/")
    parser.add_argument("--epochs", type=int, default=60)
    arguments = parser.parse_args()
    items = [
        {"image": image, "label": arguments.folder / "labels" / image.name}
        for image in sorted(arguments.folder.glob("images/*.nii.gz"))
    ]
    if len(items) < 2:
        parser.error(f"{arguments.folder}/images has fewer than two scans")

    torch.manual_seed(0)
    model = UNet()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    augmented, plain = corelane.Pipeline(PREPARE + AUGMENT), corelane.Pipeline(PREPARE)
    with (
        corelane.DataLoader(items[1:], augmented, 2, shuffle=True, cache="memory") as training,
        corelane.DataLoader(items[:1], plain, pool=training.pool, cache="memory") as validation,
    ):
        for epoch in range(1, arguments.epochs + 1):
            loss = train_epoch(model, optimizer, training)
            if epoch % 10 == 0 or epoch == arguments.epochs:
                print(f"epoch {epoch}: loss {loss:.3f}, Dice {validate(model, validation):.3f}")
        print(training.stats()["summary"])


if __name__ == "__main__":
    main()
