"""Trains accurate models with PyTorch. A fixed schedule gets further in a few minutes than the zoo's stopping rule.

    python -m benchmarks.gap.training IMAGES OUT GRID...

IMAGES holds the sets that derive_images.py needs and makes. Each grid becomes a sweep in OUT.
"""

import itertools
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional

import pgdl
from pgdl.data.images import Images, read_images

BATCH = 125
PRETRAINED = "resnet18.a1_in1k"


class Grid(NamedTuple):
    images: str
    size: int
    epochs: int
    shift: int  # in pixels; any shift brings flips too
    families: tuple[str, ...] = ("pooled", "dense")
    weight_decays: tuple[float, ...] = (1e-4, 2e-3)


GRIDS = {
    "cifar_20k": Grid("cifar10", 20_000, 15, 0),
    "fashion_20k": Grid("fashion_mnist", 20_000, 10, 0),
    "street_fashion_aug_20k": Grid("street_fashion", 20_000, 12, 2),
    "cifar_aug_25k": Grid("cifar10", 25_000, 12, 2),
    "cifar_tuned": Grid("cifar10", 4_000, 5, 2, (PRETRAINED,), (0.01,)),
    "fashion_tuned": Grid("fashion_mnist", 4_000, 4, 0, (PRETRAINED,), (0.01,)),
}


def network(family: str, channels: int, side: int, pretrained: bool = False) -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]

    if family == PRETRAINED:
        import timm

        model: nn.Module = timm.create_model(family, pretrained=pretrained, in_chans=channels, num_classes=10)
        return model
    body = [*block(channels, 16), nn.MaxPool2d(2), *block(16, 32), nn.MaxPool2d(2), *block(32, 64)]
    if family == "pooled":
        head = [nn.MaxPool2d(2), *block(64, 128), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)]
    else:
        head = [nn.MaxPool2d(2), nn.Flatten(), nn.Linear(64 * (side // 8) ** 2, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*body, *head)


def load(path: Path, row: Mapping[str, str]) -> nn.Module:
    """For `--load`."""
    _, side, _, channels = np.load(path.with_name("images.npz"))["x_train"].shape
    return pgdl.load_weights(network(row["family"], channels, side), path)


def tensors(images: Images) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.from_numpy(images.as_float().x).permute(0, 3, 1, 2), torch.from_numpy(images.y).long()


def augmented(x: torch.Tensor, shift: int) -> torch.Tensor:
    padded = functional.pad(torch.where(torch.rand(len(x), 1, 1, 1) < 0.5, x.flip(3), x), [shift] * 4, "reflect")
    top, left = torch.randint(2 * shift + 1, (2,)).tolist()
    return padded[:, :, top : top + x.shape[2], left : left + x.shape[3]].contiguous(memory_format=torch.channels_last)


def fit(model: nn.Module, train: Images, grid: Grid, weight_decay: float) -> None:
    x, y = tensors(train)
    optimizer: torch.optim.Optimizer
    if PRETRAINED in grid.families:
        optimizer = torch.optim.AdamW(model.parameters(), 0.002, weight_decay=weight_decay, fused=True)
    else:
        optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=weight_decay, nesterov=True)
    steps = grid.epochs * (len(y) // BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(8 * (step + 1), steps - step) / steps)
    for _ in range(grid.epochs):
        for rows in torch.split(torch.randperm(len(y)), BATCH):
            optimizer.zero_grad()
            outputs = model(augmented(x[rows], grid.shift) if grid.shift else x[rows])
            torch.autograd.backward(functional.cross_entropy(outputs, y[rows]))
            optimizer.step()
            schedule.step()
    model.eval()


def accuracy(model: nn.Module, images: Images) -> float:
    x, y = tensors(images)
    with torch.no_grad():
        return float((torch.cat([model(batch).argmax(1) for batch in torch.split(x, BATCH)]) == y).double().mean())


def train_grid(name: str, images: Path, out: Path) -> None:
    grid = GRIDS[name]
    train, test = (read_images(images / f"{grid.images}.npz", split) for split in ("train", "test"))
    train = train.take(np.arange(grid.size))
    out.mkdir(parents=True, exist_ok=True)
    np.savez(out / "images.npz", x_train=train.x, y_train=train.y)
    rows = []
    for seed, (family, weight_decay) in enumerate(itertools.product(grid.families, grid.weight_decays)):
        torch.manual_seed(seed)
        model = network(family, train.x.shape[3], train.x.shape[1], pretrained=True)
        fit(model.to(memory_format=torch.channels_last), train, grid, weight_decay)
        torch.save(model.state_dict(), out / f"{seed}.pt")
        rows.append([f"{seed}.pt", family, weight_decay, accuracy(model, train), accuracy(model, test)])
        table = pd.DataFrame(rows, columns=["checkpoint", "family", "weight_decay", "train_acc", "test_acc"])
        table.to_csv(out / "runs.csv", index=False)


if __name__ == "__main__":
    for grid_name in sys.argv[3:]:
        train_grid(grid_name, Path(sys.argv[1]), Path(sys.argv[2], grid_name))
