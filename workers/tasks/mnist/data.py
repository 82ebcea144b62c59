"""MNIST (LeCun, Cortes and Burges), or other images in its format."""

import functools
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cladon.protocol.errors import InputError
from cladon.protocol.extras import require
from cladon.protocol.images import CLASSES, SIDE
from cladon.protocol.table import Array
from cladon.workers.tasks.mnist.idx import read_idx

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
CHECKSUMS = {  # of the gzipped files
    "train-images-idx3-ubyte": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}
_LAYOUTS = (".", "raw", "MNIST/raw", "FashionMNIST/raw")  # the last three are torchvision's


class Images(NamedTuple):
    pixels: Array  # uint8 (images, 28, 28)
    labels: Array  # uint8 (images,)

    def take(self, rows: Array) -> "Images":
        return Images(self.pixels[rows], self.labels[rows])


class Data(NamedTuple):
    training: Images
    test: Images
    fingerprint: str  # of the contents, however they were packed


def load(folder: str | None) -> Data:
    """From that folder, or else CLADON_MNIST's, or else the user's cache.

    A folder's name may come over the network, so only the four known names are read there, nothing
    is written, and no message quotes a file.
    """
    folder = folder or os.environ.get("CLADON_MNIST")
    paths = _find(Path(folder).expanduser()) if folder else _download()
    return _read(tuple((path, path.stat().st_mtime_ns) for path in paths))


def balanced_samples(images: Images, sizes: list[int], rng: np.random.Generator) -> list[Images]:
    """Samples of those sizes that share no image, each with as many of every class."""
    ends = np.cumsum(sizes) // CLASSES
    counts = np.bincount(images.labels, minlength=CLASSES)
    if counts.min() < ends[-1]:
        raise InputError(
            f"The training set has {counts.min()} images of class {counts.argmin()}, and this run"
            f" needs {ends[-1]} of each. Lower task.training_images or task.scoring_images."
        )
    classes = (np.flatnonzero(images.labels == label) for label in range(CLASSES))
    drawn = np.column_stack([rng.choice(rows, ends[-1], replace=False) for rows in classes])
    return [images.take(rows.ravel()) for rows in np.split(drawn, ends[:-1])]


def _find(folder: Path) -> list[Path]:
    def present(place: Path, name: str) -> Path | None:
        spellings = name, name.replace("-idx", ".idx")
        paths = (place / f"{spelling}{end}" for spelling in spellings for end in ("", ".gz"))
        return next(filter(os.path.isfile, paths), None)

    found = [{name: present(folder / layout, name) for name in CHECKSUMS} for layout in _LAYOUTS]
    fullest = max(found, key=lambda paths: sum(map(bool, paths.values())))
    if missing := [name for name, path in fullest.items() if not path]:
        problem = f"lacks {', '.join(missing)}" if os.path.isdir(folder) else "is not a folder"  # noqa: PTH112
        raise InputError(
            f"{folder.absolute()} {problem}. Point task.data or CLADON_MNIST at a folder on the"
            " worker with the four IDX files, gzipped or not. With neither, MNIST is downloaded."
        )
    return [path.absolute() for path in fullest.values() if path]


def _download() -> list[Path]:
    require("pooch", "Downloading MNIST", "mnist")
    import pooch

    cache = Path(pooch.os_cache("cladon")) / "mnist"

    def fetch(name: str) -> Path:
        for mirror in MIRRORS:
            try:
                url, checksum = f"{mirror}{name}.gz", CHECKSUMS[name]
                return Path(pooch.retrieve(url, checksum, f"{name}.gz", cache))
            except (OSError, ValueError) as error:  # no connection, or a wrong checksum
                why = (
                    "its checksum was wrong" if type(error) is ValueError else type(error).__name__
                )
        urls = "".join(f"\n  {MIRRORS[0]}{name}.gz" for name in CHECKSUMS)
        raise InputError(
            f"Can't download {name}.gz ({why}). Fetch these on any machine:{urls}\nThen put them in"
            f" {cache}, or in a folder that task.data or CLADON_MNIST names."
        )

    return [fetch(name) for name in CHECKSUMS]


@functools.lru_cache(1)
def _read(files: tuple[tuple[Path, int], ...]) -> Data:
    """Each path comes with its time, so that a file that was replaced is read again."""
    paths, parts, digest = [path for path, _ in files], [], hashlib.sha256()
    for images, labels in (paths[:2], paths[2:]):
        part = Images(read_idx(images, (SIDE, SIDE)), read_idx(labels, ()))
        if len(part.pixels) != len(part.labels):
            raise InputError(
                f"{images} has {len(part.pixels):,} images, but {labels} has {len(part.labels):,}"
                " labels. Take both from the same data set."
            )
        if part.labels.max() >= CLASSES:
            raise InputError(f"{labels} has labels above 9. Use a data set with ten classes.")
        parts.append(part)
        for array in part:
            digest.update(array.data)
    return Data(parts[0], parts[1], digest.hexdigest()[:12])
