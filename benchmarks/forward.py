"""Times the measures that need only outputs against the bare forward passes of as many images, in one process."""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
import torchvision

import pgdl
from pgdl.backends.pytorch.calls import computing, device_of

MEASURES = ["augmentations", "augmentations_2", "augmentations_3", "gi", "constrained_margin"]
SCALE = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
CHECKS = 35  # images that pgdl passes to check the model, which no measure needs


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def race(name: str, module: torch.nn.Module, x: np.ndarray, y: np.ndarray, batch: int) -> None:
    """The bare passes are in float32 too, on one batch that is on the device already, in the faster of two layouts."""
    counts: list[int] = []
    with module.register_forward_pre_hook(lambda _, inputs: counts.append(len(inputs[0]))):
        ours = seconds(lambda: pgdl.measure(name, module, x, y, **SCALE))
    count = sum(counts) - CHECKS
    one = torch.from_numpy(x[:batch] / np.float32(255)).to(device_of(module)).permute(0, 3, 1, 2)

    def passes(images: torch.Tensor, count: int) -> float:
        return seconds(lambda: [module(images[: count - start]) for start in range(0, count, batch)][-1].cpu())

    with computing(gradients=False):
        faster = min([one, one.contiguous()], key=lambda images: min(passes(images, batch) for _ in range(2)))
        bare = passes(faster, count)
    print(f"{name:36} {count:8,} images {ours:7.1f} s, bare {bare:7.1f} s: {bare / ours:4.0%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet18", help="one of torchvision's")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--side", type=int, default=32, help="of the images")
    parser.add_argument("--images", type=int, default=4096, help="in the training set")
    parser.add_argument("--batch", type=int, default=128, help="of the bare passes")
    parser.add_argument("--measures", nargs="+", default=MEASURES)
    options = parser.parse_args()
    x = np.random.default_rng(0).integers(256, size=(options.images, options.side, options.side, 3), dtype=np.uint8)
    y = np.arange(options.images) % 10
    module = torchvision.models.get_model(options.model, num_classes=10).eval().to(options.device)
    pgdl.measure("augmentations", module, x[:20], y[:20], **SCALE)  # so that no import is timed
    for name in options.measures:
        race(name, module, x, y, options.batch)


if __name__ == "__main__":
    main()
