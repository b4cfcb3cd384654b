"""Draws the paper's figure: images under every augmentation."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from pgdl_ingestion.files import InputError, replacing
from pgdl_ingestion.task.datasets import load_dataset
from pgdl_ingestion.task.folders import Task
from pgdl_ingestion.task.models import keras, load_model
from pgdl_measures import augment
from pgdl_measures.images.pixels import from_unit_range
from pgdl_measures.keras.contract import streamed
from pgdl_measures.keras.reading import read_model

from .tuning import AUGMENTATIONS, PAPER

ROWS = 4
LARGEST_SIDE = 256


def draw(task: Task, picture: Path | None, out: Path, seed: int) -> None:
    """The task's first model serves the two augmentations that need one."""
    dataset = streamed(load_dataset(task.shards))
    dataset.require_images("the figure")
    from_unit = from_unit_range([dataset.first(1000).x])
    images = from_unit.undo(dataset.first(ROWS).x)
    size, model = images.shape[1:3], load_model(task.folder / task.models[0])
    if picture:
        own = _read_picture(picture, images.shape[-1])
        images = np.stack([own, tf.image.resize(images[0], own.shape[:2])])  # the second lends its style
        resizing = keras.layers.Lambda(lambda x: tf.image.resize(x, size, antialias=True))
        model = keras.Sequential([keras.Input(images.shape[1:]), resizing, model])
    network = read_model(model, from_unit(images), None, of_images=True).after(from_unit)
    columns = {"original": images}
    for name in dict.fromkeys([*PAPER, *AUGMENTATIONS]):
        steps = augment.named(name)
        columns[name] = steps(images, steps.draws(len(images), seed), network)
    rows = 1 if picture else len(images)
    figure = Figure((1.5 * len(columns), 0.6 + 1.5 * rows * images.shape[1] / images.shape[2]), layout="constrained")
    axes = figure.subplots(rows, len(columns), squeeze=False)
    for column, (name, augmented) in zip(axes.T, columns.items(), strict=True):
        column[0].set_title(name.replace("_", " ").replace("+", " + "), fontsize=10)
        for cell, image in zip(column, augmented.clip(0, 1), strict=False):
            cell.imshow(image[..., :3] if image.shape[-1] >= 3 else image[..., 0], cmap="gray", vmin=0, vmax=1)
            cell.set_axis_off()
    if out.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{out} must name a picture, such as a .png, .pdf or .svg file")
    with replacing(out) as partial:
        figure.savefig(partial, dpi=110)


def _read_picture(path: Path, channels: int) -> np.ndarray:
    try:
        with Image.open(path) as opened:
            upright = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: {error}") from None
    upright = upright.convert({1: "L", 2: "LA", 3: "RGB"}.get(channels, "RGBA"))
    upright.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return np.atleast_3d(np.asarray(upright, np.float32) / 255)
