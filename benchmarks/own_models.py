"""Times `pgdl measure` on one untrained network as a Keras, a PyTorch and an ONNX file, with made-up images."""

import argparse
import shutil
import tempfile
from pathlib import Path

import keras
import numpy as np
import torch
from torch import nn

from .timing import PGDL, cost

WIDTHS = (32, 64, 128)
LOADER = "import torch\n\ndef load(path, row):\n    return torch.load(path, weights_only=False)\n"


def write_models(folder: Path, side: int) -> None:
    """Each takes images of three channels, in blocks of a 3x3 convolution and a pooling."""
    layers = keras.layers
    blocks = [(layers.Conv2D(width, 3, padding="same", activation="relu"), layers.MaxPooling2D()) for width in WIDTHS]
    ending = layers.GlobalAveragePooling2D(), layers.Dense(10)
    keras.Sequential([keras.Input((side, side, 3)), *sum(blocks, ()), *ending]).save(folder / "0.keras")
    module = nn.Sequential()
    for inputs, width in zip((3, *WIDTHS), WIDTHS, strict=False):
        module.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)])
    module.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTHS[-1], 10)]).eval()
    torch.save(module, folder / "0.pt")
    example, shapes = (torch.zeros(2, 3, side, side),), [{0: "examples"}]
    torch.onnx.export(module, example, folder / "0.onnx", dynamic_shapes=shapes, external_data=False, verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measures", nargs="+", default=["augmentations"])
    parser.add_argument("--models", type=int, default=2, help="copies of each file")
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--side", type=int, default=32, help="of the images")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, shape = Path(temporary), (options.images, options.side, options.side, 3)
        x = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        np.savez(folder / "images.npz", x_train=x, y_train=np.arange(len(x)) % 10)
        write_models(folder, options.side)
        (folder / "loader.py").write_text(LOADER)
        for kind, loading in {"keras": [], "pt": ["--load", f"{folder}/loader.py:load"], "onnx": []}.items():
            first, *others = files = [folder / f"{number}.{kind}" for number in range(options.models)]
            for other in others:
                shutil.copy(first, other)
            words = [*PGDL, "measure", *files, *loading, "--images", folder / "images.npz", "--mean", 0, "--std", 1]
            words += [word for name in options.measures for word in ("--measure", name)]
            print(f"{kind:8}", cost(lambda out, words=words: [*words, "--out", out]), flush=True)  # type: ignore[misc]


if __name__ == "__main__":
    main()
