"""Which runs count, in tables, tests and curves."""

import math

import numpy as np
import pytest
from scipy import stats

import cladon
from cladon.analysis.records import Records
from cladon.analysis.report.contents import Contents
from tests.stores import Made, write_study


@pytest.fixture
def analyse(tmp_path):
    def analyse(made, baseline=None, solved_at=None, **experiment):
        write_study(tmp_path, made, **experiment)
        study = cladon.open(tmp_path)
        options = {"baseline": baseline, "solved_at": solved_at}
        return Contents(Records(study.to_status(), study.archive, **options))

    return analyse


def curve(contents, key, index=0):
    (curves,) = (own for quantity, own in contents.curves.items() if quantity.key == key)
    return curves[index]


def solving(*generations):
    return [Made(since=g) if g else Made(fitness=0.9, since=1) for g in generations]


def test_a_run_that_never_solved_ranks_after_all_that_did(analyse):
    times = {"A": [10, 20, 20, 30, 0], "B": [20, 90, 0, 0, 0], "C": [1, 2, 3, 4, 5]}
    contents = analyse({name: solving(*own) for name, own in times.items()})
    medians = [contents.estimates[name]["generations_to_solve"].value for name in times]
    assert medians == [20, math.inf, 3]
    assert contents.estimates["B"]["solved"].text == "2/5"
    found = sorted(
        (c for (key, *_), c in contents.comparisons.items() if key == "generations_to_solve"),
        key=lambda c: c.p,
    )
    for c in found:
        first, second = ([g or 999 for g in times[t.name]] for t in (c.first, c.second))
        assert c.p == pytest.approx(stats.mannwhitneyu(first, second).pvalue)
    assert found[0].corrected == pytest.approx(3 * found[0].p)


def test_tests_use_only_the_replicates_that_both_treatments_finished(analyse):
    others = [Made(fitness=0.6, status="failed", error="no"), Made(status="paused"), None]
    contents = analyse({"A": solving(1, 2, 3, 4, 5, 6), "B": solving(7, 8, 9) + others})
    found = contents.comparisons["generations_to_solve", "B", "A"]
    assert (found.runs, found.effect, found.p) == ((3, 3), 1, pytest.approx(0.1))
    assert contents.estimates["B"]["solved"].text == "3/3"
    said = " ".join(contents.caveats)
    assert "1 of 12 runs failed" in said
    assert "2 of 12 runs yet to finish" in said
    assert "only 3 finished replicates in common, and it takes 4" in said


def test_only_fitness_is_carried_forward_and_only_from_runs_that_finished(analyse):
    runs = [
        Made(33, since=33),
        Made(57, since=57),
        Made(fitness=0.8),
        Made(15, 0.6, 15, status="paused"),
    ]
    contents = analyse({"A": runs}, stop={"generations": 100, "fitness": 1})
    fitness, q = curve(contents, "fitness"), curve(contents, "q")
    assert (fitness.median[-1], fitness.runs[[0, 15, 16, -1]].tolist()) == (1, [4, 4, 3, 3])
    assert q.generations.tolist() == list(range(0, 101, 10))  # not 15, 33 or 57
    assert q.runs.tolist() == [4, 4, 3, 3, 2, 2, 1, 1, 1, 1, 1]
    assert q.firm.tolist() == [True] * 6 + [False] * 5
    solved = curve(contents, "solved")
    assert np.interp([32, 33, 57, 100], solved.generations, solved.median) == pytest.approx(
        [0, 100 / 3, 200 / 3, 200 / 3]
    )
    assert any("stop.fitness" in caveat for caveat in contents.caveats)


def test_marks_show_where_a_treatment_differs_from_the_baseline(analyse):
    made = {
        name: [Made(q=q + k / 100) for k in range(8)]
        for name, q in (("High", 0.6), ("Base", 0.3), ("Same", 0.3))
    }
    contents = analyse(made, baseline="Base")
    (marks,) = (own for quantity, own in contents.marks.items() if quantity.key == "q")
    shown = [(m.treatment.name, m.generation, m.effect) for m in marks if m.corrected < 0.05]
    assert shown == [("High", generation, 1) for generation in range(10, 101, 10)]
    assert not contents.caveats


def test_a_lower_target_is_reached_earlier(analyse):
    contents = analyse({"A": [Made(since=80)]}, solved_at=0.75)
    assert contents.estimates["A"]["generations_to_solve"].value == 40


def test_populations_of_different_sizes_are_compared_in_evaluations(analyse):
    sizes = {"A": {"algorithm": {"population": 10}}, "B": {"algorithm": {"population": 100}}}
    contents = analyse({"A": solving(49), "B": solving(9)}, treatments=sizes)
    assert [contents.estimates[name]["evaluations_to_solve"].value for name in "AB"] == [500, 1000]


def test_a_long_history_is_thinned_but_keeps_its_start_and_its_end(analyse):
    fitness = curve(analyse({"A": [Made(25_000)]}, stop={"generations": 25_000}), "fitness")
    assert len(fitness.generations) <= 200
    assert fitness.generations[[0, 1, 2, -1]].tolist() == [0, 1, 2, 25_000]
