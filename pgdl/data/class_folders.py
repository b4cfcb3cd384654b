"""A folder with a folder of images for each class. Only the images that are asked for are opened."""

import copy
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from pgdl_ingestion.files import FatalInputError, InputError, is_stray
from pgdl_ingestion.runner.facts import stamp

from .images import MAX_CLASSES
from .sources import Source

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
MAX_IMAGES = 20_000_000
LOOKED_AT = 64  # to tell whether the images are grey
GREY, DEEP_GREY, COLOUR = "L", "I;16", "RGB"


def list_images(root: Path) -> dict[str, list[str]]:
    """Each class's files, in the order that torchvision and Keras give them."""
    names = sorted(entry.name for entry in os.scandir(root) if entry.is_dir() and not is_stray(entry.name))
    if splits := [name for name in names if name.lower().startswith("train") and set(map(str.lower, names)) <= SPLITS]:
        raise InputError(f"{root} holds splits, not classes: name {root / splits[0]}")
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(f"{root} must hold a folder of images for each class, from 2 to {MAX_CLASSES:,} of them")
    classes, count = {}, 0
    for name in names:
        classes[name] = sorted(_images_below(root / name))
        if not classes[name]:
            raise InputError(f"{root / name} holds no images ({', '.join(SUFFIXES)}): is it a class?")
        if (count := count + len(classes[name])) > MAX_IMAGES:
            raise InputError(f"{root} holds more than the limit of {MAX_IMAGES:,} images")
    return classes


def _images_below(folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not is_stray(name)]
        yield from [f"{parent}/{name}" for name in names if name.lower().endswith(SUFFIXES) and not is_stray(name)]


def folder_stamp(root: Path) -> str:
    """Changes whenever an image does. It opens none."""
    digest = hashlib.sha256()
    for files in list_images(root.resolve()).values():
        digest.update(os.fsencode("".join(f"{file}\0{stamp(file)}\0" for file in files)))
    return digest.hexdigest()


class ClassFolders(Source):
    def __init__(self, root: Path) -> None:
        classes = list_images(root)
        self._names, self.class_folders = list(classes), len(classes)
        self._files = [file for files in classes.values() for file in files]
        self._folders = np.repeat(np.arange(len(classes)), [len(files) for files in classes.values()])
        self._numbers = np.arange(len(classes))
        modes = {self._open(row).mode for row in np.unique(np.linspace(0, len(self) - 1, LOOKED_AT, dtype=int))}
        self._mode = DEEP_GREY if modes == {DEEP_GREY} else GREY if modes <= {"1", GREY, "LA"} else COLOUR

    def __len__(self) -> int:
        return len(self._files)

    def example(self, row: int) -> tuple[np.ndarray, int]:
        image = self._open(row)
        # Converting these to bytes would clip them.
        if (image.mode.startswith(("I", "F")) or self._mode == DEEP_GREY) and image.mode != self._mode:
            raise FatalInputError(f"{self.name(row)} has another depth than the other images: give all 8 bits, or 16")
        if "transparency" in image.info:
            image = image.convert("RGBA")  # or else Pillow warns
        return np.asarray(image.convert(self._mode)), int(self._numbers[self._folders[row]])

    def name(self, row: int) -> str:
        return self._files[row]

    def labels(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._numbers[self._folders[rows]], np.int32)

    def colourings(self) -> list[Source]:
        """torchvision and Keras read grey files as RGB unless they are told not to."""
        if self._mode != GREY:
            return [self]
        other = copy.copy(self)
        other._mode, other.words = COLOUR, ["grey images read as RGB"]
        return [self, other]

    def numberings(self, known: Mapping[str, int]) -> list[Source]:
        """Those libraries sort the names as text, which puts 10 before 2. People who write numbers mean them."""
        options = {}
        if all(name in known for name in self._names):
            options["as the model names them"] = [known[name] for name in self._names]
        if are_numbers := all(name.isdecimal() and int(name) < MAX_CLASSES for name in self._names):
            options["by their folders' names"] = list(map(int, self._names))
        options["in the alphabetical order of their folders"] = list(range(len(self._names)))
        if are_numbers:
            options["in the numerical order of their folders"] = np.argsort(
                np.argsort(np.array(self._names, int))
            ).tolist()
        sources: dict[tuple[int, ...], Source] = {}
        for words, numbers in options.items():
            other = copy.copy(self)
            other._numbers, other.words = np.array(numbers), [*self.words, f"classes numbered {words}"]
            sources.setdefault(tuple(numbers), other)
        return list(sources.values())

    def _open(self, row: int) -> Image.Image:
        try:
            with Image.open(self._files[row]) as image:
                image.load()
                return image
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise FatalInputError(f"{self.name(row)} is damaged, or is not an image: {error}") from None
