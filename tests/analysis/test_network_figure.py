import matplotlib.colors
import numpy as np
import pytest
from matplotlib.figure import Figure

from cladon.analysis.layout import lay_out
from cladon.analysis.network_figure import COLORS, draw_network, save_network_figure


def network(links, modules, **more):
    roles = {"i": "input", "h": "hidden", "o": "output"}
    return {
        "format": 1,
        "nodes": [{"id": id, "role": roles[id[0]], "module": m} for id, m in modules.items()],
        "links": [{"source": a, "target": b, "weight": -1} for a, b in map(str.split, links)],
        **more,
    }


MODULES = {"i0": 0, "i1": 1, "h0": 0, "h1": 1, "o0": 1}
CHAINS = ["i0 h0", "i1 h1", "h0 o0", "h1 o0"]


@pytest.mark.parametrize("more", [{}, {"dynamics": "ctrnn"}])
def test_a_hidden_neuron_sits_at_the_mean_of_its_neighbours(more):
    places = lay_out(network(CHAINS, MODULES, **more))
    assert places[2:4] == pytest.approx((places[:2] + places[4]) / 2, abs=0.002)


@pytest.mark.parametrize("more", [{}, {"dynamics": "ctrnn"}])
def test_neurons_with_the_same_links_are_drawn_apart(more):
    places = lay_out(network(["i0 h0", "i0 h1", "h0 o0", "h1 o0"], MODULES, **more))
    assert np.linalg.norm(places[2] - places[3]) > 0.07


def test_each_module_has_its_own_colour():
    axes = Figure().subplots()
    draw_network(network(CHAINS, MODULES), axes)
    drawn = {
        matplotlib.colors.to_hex(points.get_facecolor()[0]).upper(): len(points.get_offsets())
        for points in axes.collections[2:]
    }
    assert drawn == {COLORS[0]: 2, COLORS[1]: 3}


def test_a_network_without_links_is_drawn(tmp_path):
    save_network_figure(network([], {"i0": 0, "o0": 1}), tmp_path / "empty.png", r"$\not math$")
    assert (tmp_path / "empty.png").stat().st_size > 1000
