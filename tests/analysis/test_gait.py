import numpy as np

from cladon.analysis.gait import Gait, footfall_diagram


def test_the_diagram_has_a_bar_for_each_spell_on_the_ground():
    footfalls = np.zeros((6, 6), bool)
    footfalls[:, 1] = [1, 1, 0, 0, 0, 1]
    gait = Gait(np.arange(1, 7) / 2, footfalls, np.zeros((6, 13, 2, 3)), np.ones(13))
    feet = footfall_diagram(gait, r"$\frac$").axes[0]
    spans = [
        [tuple(bar.get_extents().intervalx) for bar in c.get_paths()] for c in feet.collections
    ]
    assert spans == [[], [(0, 1), (2.5, 3)], [], [], [], []]
    assert feet.get_yticklabels()[1].get_text() == "front left (50%)"
    feet.figure.draw_without_rendering()  # the title is text, not a formula
