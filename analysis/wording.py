"""Numbers and users' names as they are shown."""

import math


def number(value: float) -> str:
    """Infinity is the time to solve of a run that never did."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else "never"
    if 100 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) >= 0.9 else f"{value + 0:.3g}"


def p_value(p: float) -> str:
    if f"{p:.2g}" == "0.05":  # which side of the level it is on must show
        return f"{math.floor(p * 1e4) / 1e4:.4f}"
    return f"{p:.2g}" if p >= 1e-3 else f"{p:.0e}".replace("e-0", "e-")


def printable(text: str) -> str:
    """Without control characters, which XML forbids and which can reorder a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def label(name: str, width: int = 24) -> str:
    """One line for a figure. A long name loses its middle, since names often differ at the end."""
    name = printable(name).replace("\n", " ")
    return name if len(name) <= width else f"{name[: width // 2]}…{name[1 - width // 2 :]}"


def in_words(metric: str) -> str:
    words = metric.replace("_", " ")
    return words[:1].upper() + words[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
