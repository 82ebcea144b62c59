"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

MODULE_COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
BETWEEN_MODULES = "#8a8a8a"

# Yellow is too faint for a line. Marker shapes tell treatments apart in grey print too.
_TREATMENT_COLORS = ("#333333", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_MARKERS = "osD^vphX"


def treatment_color(index: int, treatments: int) -> str:
    """The first of several is usually the control, and is grey."""
    return _TREATMENT_COLORS[(index + (treatments == 1)) % len(_TREATMENT_COLORS)]


def treatment_marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]
