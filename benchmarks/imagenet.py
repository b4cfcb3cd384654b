"""Times `pgdl measure` on a folder of ImageNet's size: 1.3 million JPEGs of 224 pixels in 1,000 classes.

The files are links to one made-up image for each class, and the model is untrained, so the values mean nothing.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from PIL import Image

from .timing import PGDL, cost

CLASSES, IMAGES_IN_A_CLASS, SIDE = 1000, 1300, 224
LOADER = """\
import timm, torch

def load(path, row):
    torch.manual_seed(0)
    return timm.create_model(path.stem)
"""


def write_classes(root: Path) -> None:
    random = np.random.default_rng(0)
    for number in range(CLASSES):
        first = root / f"n{number:04}/0.jpg"
        first.parent.mkdir(parents=True)
        Image.fromarray(random.integers(256, size=(14, 14, 3), dtype=np.uint8)).resize((SIDE, SIDE)).save(first)
        for copy in range(1, IMAGES_IN_A_CLASS):
            first.with_stem(str(copy)).hardlink_to(first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the images for the next time")
    parser.add_argument("measures", nargs="+")
    parser.add_argument("--model", default="resnet50", help="one of timm's")
    parser.add_argument("--seconds", type=float, default=math.inf, help="after which to stop each measure")
    options = parser.parse_args()
    images, model, loader = (options.folder / name for name in ("train", f"{options.model}.pt", "loader.py"))
    if not images.exists():
        write_classes(images)
        loader.write_text(LOADER)
    if not model.exists():
        model.touch()
    words = [*PGDL, "measure", model, "--images", images, "--load", f"{loader}:load", "--mean", 0.45, "--std", 0.225]
    for name in options.measures:
        spent = cost(lambda out, name=name: [*words, "--measure", name, "--out", out], options.seconds)  # type: ignore[misc]
        print(f"{name:44}", spent, flush=True)


if __name__ == "__main__":
    main()
