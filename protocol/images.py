"""Networks that read images, as layers of feature maps (Verbancsics and Harguess 2013)."""

from typing import Final, Literal, NamedTuple, TypeAlias

from cladon.protocol.schema import Model, Positive

SubstrateName: TypeAlias = Literal["cnn", "dense"]

SIDE: Final = 28  # of an image, in pixels
CLASSES: Final = 10
AXES: Final = 4  # of a neuron's position: x, y, feature and layer


class Layer(Model):
    """Square maps, fully connected to the layer before unless they have a `kernel`.

    A layer with a kernel is a convolution, followed by the mean of each 2 x 2 block. Its `side`
    is the one after that.
    """

    side: Positive
    maps: Positive
    kernel: Positive | None = None


class Architecture(NamedTuple):
    """The first layer is the image. Every neuron's output is `height * tanh(slope * sum)`."""

    layers: tuple[Layer, ...]
    height: float
    slope: float


def architecture(name: SubstrateName) -> Architecture:
    """Paper 2's networks. The last two layers are the head."""
    if name == "cnn":  # LeNet-5
        shapes = [(32, 1, None), (14, 6, 5), (5, 16, 5), (1, 120, None), (1, 84, None)]
        height, slope = 1.7159, 2 / 3
    else:
        sizes = [(SIDE, 1), (16, 3), (8, 3), (6, 8), (3, 8), (1, 100), (1, 64)]
        shapes = [(side, maps, None) for side, maps in sizes]
        height, slope = 1, 1 / 2
    layers = [Layer(side=side, maps=maps, kernel=kernel) for side, maps, kernel in shapes]
    return Architecture((*layers, Layer(side=1, maps=CLASSES)), height, slope)
