"""How every figure looks, whatever the user's own matplotlib settings."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import matplotlib.style

_STYLE = {
    "text.parse_math": False,  # a name with dollar signs stays a name
    "font.size": 8.5,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # else matplotlib measures the whole panel to place its title
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.7,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "xtick.color": "#555555",
    "ytick.color": "#555555",
    "xtick.labelcolor": "#222222",
    "ytick.labelcolor": "#222222",
    "legend.frameon": False,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "svg.fonttype": "none",  # text stays text, in any script that the reader has a font for
    "svg.hashsalt": "cladon",
    "pdf.fonttype": 42,  # journals refuse Type 3
}


@contextmanager
def house_style(changes: Mapping[str, object] | None = None) -> Iterator[None]:
    with (
        matplotlib.style.context(["default", _STYLE | dict(changes or {})]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield
