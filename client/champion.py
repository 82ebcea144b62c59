"""An evolved network to call, look at and take away."""

from __future__ import annotations

import copy
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from cladon.networks.export.circuit import Circuit, GraphCircuit
from cladon.networks.export.image import ImageCircuit, is_stored
from cladon.networks.network import Network
from cladon.protocol import limits
from cladon.protocol.champion import FORMAT, NetworkDocument
from cladon.protocol.document import CheckedNetwork
from cladon.protocol.errors import CladonError, InputError, naming, show
from cladon.protocol.extras import require
from cladon.protocol.files import replacing
from cladon.protocol.schema import validate
from cladon.protocol.starting import read_network_file
from cladon.protocol.table import Array

if TYPE_CHECKING:
    import networkx

    from cladon.networks.export.to_torch import Module

SUFFIXES = (".json", ".onnx", ".pt2", ".pt", ".graphml")


def require_writer(suffix: str) -> None:
    if suffix == ".onnx":
        require("onnx", "Writing ONNX")
    elif suffix in (".pt2", ".pt"):
        require("torch", f"Writing {suffix}")


class Exportable(ABC):
    @abstractmethod
    def to_document(self) -> NetworkDocument: ...

    @abstractmethod
    def _circuit(self) -> Circuit: ...

    def to_networkx(self) -> networkx.DiGraph[str]:
        """Nodes and links with the attributes that they have in the JSON."""
        from cladon.networks.export.to_networkx import to_networkx

        return to_networkx(self.to_document())

    def to_torch(self, *, float64: bool = False) -> Module:
        """A module for rows of inputs, which can be trained further."""
        require("torch", "A torch module")
        from cladon.networks.export.to_torch import Module

        return Module(self._circuit(), float64)

    def save(self, path: str | os.PathLike[str], *, float64: bool = False) -> None:
        """Write .json, .onnx, .pt2 (a torch program), .pt (its weights) or .graphml."""
        suffix = Path(path).suffix.lower()
        if suffix not in SUFFIXES:
            raise InputError(f"{path}: a network's file must end in one of {', '.join(SUFFIXES)}.")
        require_writer(suffix)
        with replacing(path) as file:
            if suffix == ".json":
                file.write(json.dumps(self.to_document(), allow_nan=False, indent=1).encode())
            elif suffix == ".onnx":
                from cladon.networks.export.to_onnx import to_onnx

                file.write(to_onnx(self._circuit(), float64).SerializeToString())
            elif suffix == ".pt2":
                self.to_torch(float64=float64).save_program(file)
            elif suffix == ".pt":
                self.to_torch(float64=float64).save_weights(file)
            else:
                import networkx

                networkx.write_graphml_xml(self.to_networkx(), file)

    def _repr_png_(self) -> bytes | None:
        from cladon.client.notebook import picture

        return picture(self.to_document())


class Champion(Network, Exportable):
    """A network from a result or a file. It maps an array (..., inputs) to (..., outputs)."""

    _document: NetworkDocument

    @classmethod
    def from_document(cls, document: NetworkDocument) -> Self:
        champion = super().from_document(document)
        champion._document = document
        return champion

    def to_document(self) -> NetworkDocument:
        return copy.deepcopy(self._document)

    def _circuit(self) -> Circuit:
        if self._document.get("paints_images"):
            raise InputError(
                "This is the CPPN that painted an image network, not that network. Export from the"
                " run's state folder."
            )
        return GraphCircuit(self._networks)


class ImageChampion(Exportable):
    """Maps images (..., rows, columns) of pixels from 0 to 255 to a score for each class.

    Its JSON and its graph are those of the CPPN that painted it.
    """

    def __init__(self, cppn: NetworkDocument, arrays: Callable[[], Mapping[str, Array]]) -> None:
        """`arrays` gives the weights, when they are first needed."""
        self._cppn, self._get_arrays = cppn, arrays

    @cached_property
    def _arrays(self) -> Mapping[str, Array]:
        return self._get_arrays()

    def __reduce__(self) -> tuple[object, ...]:
        return ImageChampion, (self._cppn, partial(dict, self._arrays))

    def __call__(self, images: ArrayLike) -> Array:
        module, shape = self.to_torch(), self._circuit().input_shape
        import torch

        pixels = np.array(images, np.float32)
        if pixels.shape[-2:] != shape:
            raise InputError(f"This network takes images of shape {shape}, not {pixels.shape}.")
        with torch.no_grad():
            blocks = torch.split(torch.from_numpy(pixels.reshape(-1, *shape)), 1024)
            scores: Array = torch.cat([module(block) for block in blocks]).numpy()
        return scores.reshape(*pixels.shape[:-2], scores.shape[1])

    def save(self, path: str | os.PathLike[str], *, float64: bool = False) -> None:
        if float64:
            raise InputError("An image network is evolved in float32. Leave float64 out.")
        super().save(path)

    def to_document(self) -> NetworkDocument:
        return copy.deepcopy(self._cppn) | {"paints_images": True}

    def _circuit(self) -> Circuit:
        if not is_stored(self._arrays):
            raise CladonError(
                "An image network's weights are stored when its run finishes. Resume or extend it."
            )
        return ImageCircuit(self._arrays)


def load(path: str | os.PathLike[str]) -> Champion:
    """The network in a JSON file that `cladon export` or `save` wrote."""
    document = read_network_file(Path(path), limits.NETWORK_FILE_BYTES)
    if (found := document.get("format")) != FORMAT:
        raise InputError(f"{path} has format {show(found)}, and this release reads {FORMAT}.")
    with naming(path):
        return Champion.from_document(validate(CheckedNetwork, document).document())
