"""Times the measures that need only outputs against the bare forward passes of as many images, in one process."""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
import torchvision

import pgdl

MEASURES = ["augmentations", "augmentations_2", "augmentations_3", "gi", "constrained_margin"]
CHECKS = 35  # images that pgdl passes to check the model, which no measure needs


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def race(name: str, module: torch.nn.Module, x: np.ndarray, y: np.ndarray, batch: int) -> None:
    counts: list[int] = []
    with module.register_forward_pre_hook(lambda _, inputs: counts.append(len(inputs[0]))):
        ours = seconds(lambda: pgdl.measure(name, module, x, y))
    count = sum(counts) - CHECKS
    with torch.inference_mode():
        batches = [torch.from_numpy(x[:batch])[: count - start] for start in range(0, count, batch)]
        bare = seconds(lambda: [module(one) for one in batches])
    print(f"{name:36} {count:8,} images {ours:7.1f} s {bare:7.1f} s {ours / bare:5.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=32, help="of the images")
    parser.add_argument("--images", type=int, default=4096, help="in the training set")
    parser.add_argument("--batch", type=int, default=128, help="of the bare passes")
    parser.add_argument("--measures", nargs="+", default=MEASURES)
    options = parser.parse_args()
    x = np.random.default_rng(0).random((options.images, 3, options.side, options.side), np.float32)
    y, module = np.arange(options.images) % 10, torchvision.models.resnet18(num_classes=10).eval()
    pgdl.measure("augmentations", module, x[:20], y[:20])  # so that no import is timed
    for name in options.measures:
        race(name, module, x, y, options.batch)


if __name__ == "__main__":
    main()
