"""Finalising a sample of a run's earlier champions beside its last, to show how it got there."""

import numpy as np

from cladon.protocol.table import Array, Table, concatenate


def is_milestone(generation: int) -> bool:
    """0, 3, 10, 30, 100, 300 and so on."""
    return generation != 1 and str(generation).rstrip("0") in ("", "1", "3")


class Retrospect:
    """Hands out the champions one at a time, the last one last, and each only once."""

    def __init__(self, earlier: Table | None, last: Table, tracked: list[str]) -> None:
        """Both tables have the columns `id`, `seed`, `generation` and the genome's own."""
        if earlier is not None:
            before = np.flatnonzero(earlier["generation"] < last["generation"][0])
            last = concatenate([last, earlier.take(before)])
        self._champions, self._tracked = last.take(np.argsort(last["generation"])), tracked
        self._metrics: dict[int, dict[str, float]] = {}  # by id

    def next(self) -> Table | None:
        ids = self._champions["id"].tolist()
        waiting = [id for id in ids if id not in self._metrics and id != ids[-1]] + ids[-1:]
        if waiting[0] in self._metrics:
            return None
        names = [name for name in self._champions.columns if name != "generation"]
        return self._champions.take([ids.index(waiting[0])]).only(names)

    def tell(self, metrics: dict[str, float]) -> None:
        """The metrics of the champion that `next` gave."""
        if (champion := self.next()) is not None:
            self._metrics[int(champion["id"][0])] = metrics

    def findings(self) -> tuple[dict[str, float], dict[str, Array]]:
        """The tracked metrics of generation 0's champion, and of all by generation."""
        rows = [self._metrics[id] for id in self._champions["id"].tolist()]
        curves = {name: [row.get(name, np.nan) for row in rows] for name in self._tracked}
        arrays = {f"{name}_by_generation": np.array(curve) for name, curve in curves.items()}
        return (
            {f"first_{name}": rows[0][name] for name in self._tracked if name in rows[0]},
            arrays | ({"generations": self._champions["generation"]} if arrays else {}),
        )
