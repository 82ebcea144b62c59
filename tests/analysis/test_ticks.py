"""The labels along a figure's axes, as matplotlib itself measures them."""

import itertools

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import cladon
from cladon.analysis.records import Records
from cladon.analysis.report.contents import Contents
from cladon.analysis.report.plates import plates
from cladon.analysis.style import house_style
from tests.stores import Made, write_study


@pytest.mark.parametrize(
    ("low", "high"), [(-700_000, -300_000), (2e9, 2.00001e9), (100.19761, 100.19769), (1e-9, 3e-9)]
)
def test_tick_labels_are_exact_and_neither_clipped_nor_overlapping(tmp_path, low, high):
    runs = [Made(10, low + share * (high - low), 10, start=low) for share in (0.5, 1)]
    write_study(tmp_path, {"A": runs})
    study = cladon.open(tmp_path)
    with house_style():
        figures = {
            p.name: p.figure for p in plates(Contents(Records(study.to_status(), study.archive)))
        }
        for name, which in (("fitness", "yaxis"), ("final", "xaxis"), ("fronts", "yaxis")):
            figure = figures[name]
            FigureCanvasAgg(figure).draw()
            axis = getattr(figure.axes[0], which)
            labels = axis.get_ticklabels()
            texts = [
                one.get_text().replace(",", "").replace("\N{MINUS SIGN}", "-") for one in labels
            ]
            assert len(texts) > 1
            assert list(map(float, texts)) == list(axis.get_ticklocs())
            boxes = [text.get_window_extent() for text in (*labels, axis.label)]
            assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)
            assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
