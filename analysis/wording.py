"""Numbers and users' names as they are shown."""

import itertools
import math
from collections.abc import Callable, Iterable

_EXACT = 17  # significant digits that tell any two floats apart
_ROUNDING_ERROR = 1e-14  # numbers that differ by a smaller share than this count as equal
_PLAIN_BELOW = 1e12  # larger numbers get an exponent


def number(value: float) -> str:
    """A number on its own. It is shown as a whole number only if it is one."""
    return number_format()(value)


def number_format(
    *groups: Iterable[float | None], targets: Iterable[float | None] = ()
) -> Callable[[float], str]:
    """A function that writes numbers which are shown together, such as those of a column.

    It gives three or four significant digits, and more where these would mislead:

    - Different numbers within one of the `groups` look different.
    - Each of the `targets` is written exactly, and any other number stays on its own side of it.
    - A number that isn't whole doesn't look whole.

    NaN is written as "-". Infinity is "never": the time to solve of a run that didn't.
    """
    limits = _finite(targets)
    neighbours = [
        pair
        for group in groups
        for pair in itertools.pairwise(_finite([*group, *limits]))
        if not math.isclose(*pair, rel_tol=_ROUNDING_ERROR)
    ]

    def tell_apart(digits: int) -> bool:
        return all(
            _read(_written(low, digits, [])) < _read(_written(high, digits, []))
            for low, high in neighbours
        )

    digits = next(filter(tell_apart, range(3, _EXACT)), _EXACT)
    return lambda value: _written(value, digits, limits)


def _finite(values: Iterable[float | None]) -> list[float]:
    return sorted({float(v) for v in values if v is not None and math.isfinite(v)})


def _written(value: float, digits: int, limits: list[float]) -> str:
    if not math.isfinite(value):
        return "-" if math.isnan(value) else "never"
    value, size = float(value) + 0.0, abs(value)  # adding zero drops the sign of -0.0
    if size >= 0.9:
        digits = max(digits, 4, len(str(round(size))) if size < _PLAIN_BELOW else 0)
    if size < _PLAIN_BELOW and not math.isclose(value, round(value), rel_tol=_ROUNDING_ERROR):
        limits = [*limits, round(value)]
    texts = (f"{value:,.{count}g}" for count in range(digits, _EXACT + 1))
    return next(text for text in texts if _is_on_the_same_side(text, value, limits))


def _read(text: str) -> float:
    return float(text.replace(",", ""))


def _is_on_the_same_side(text: str, value: float, limits: Iterable[float]) -> bool:
    shown = _read(text)
    return all((shown < at, shown > at) == (value < at, value > at) for at in limits)


def decimals(value: float, places: int, *limits: float) -> str:
    """With that many decimal places, or more where it would be rounded onto one of the limits."""
    texts = (f"{value:.{count}f}" for count in range(places, 12))
    shortest = f"{value:.{places}f}"
    return next((text for text in texts if _is_on_the_same_side(text, value, limits)), shortest)


def percent(share: float) -> str:
    """A whole percentage, but 0% and 100% only for none and all."""
    return f"{decimals(100 * share, 0, 0, 100)}%"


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
