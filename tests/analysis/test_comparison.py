"""Which runs count, in tables, tests and curves."""

import math

import numpy as np
import pytest
from scipy import stats

import cladon
from cladon.analysis.records import Records
from cladon.analysis.report.contents import Contents
from cladon.protocol.revision import with_stop
from cladon.server.store import Store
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


def test_evaluations_to_solve_are_the_historys_count(service):
    sizes = {str(size): {"algorithm": {"population": size}} for size in (10, 30)}
    noisy = {"task": {"name": "Dice", "noisy": True}, "stop": {"generations": 50, "fitness": 0.3}}
    study = service.client.submit(noisy | {"treatments": sizes}).wait(timeout=200)
    contents = Contents(Records(study.to_status(), study.archive))
    for run in study.runs:
        found = contents.estimates[run.treatment]["evaluations_to_solve"].value
        assert found == run.history["evaluations"][-1] > int(run.treatment) * (run.generations + 1)


def test_evaluations_to_solve_are_exact_between_the_rows_of_a_long_history(analyse):
    sizes = {"A": {"algorithm": {"population": 10}}, "B": {"algorithm": {"population": 20}}}
    made = {"A": [Made(2000, since=1234)], "B": solving(0)}
    contents = analyse(made, treatments=sizes, stop={"generations": 2000})
    found = [contents.estimates[name]["evaluations_to_solve"].value for name in "AB"]
    assert found == [12_350, math.inf]


def test_equal_populations_with_unequal_re_evaluation_are_compared_in_evaluations(analyse):
    made = {"A": [Made(9, since=9)], "B": [Made(9, since=9, assured=1)]}
    contents = analyse(made, algorithm={"population": 10}, stop={"fitness": 1})
    assert [contents.estimates[name]["evaluations_to_solve"].value for name in "AB"] == [100, 200]


def test_a_noisy_run_is_solved_once_its_assured_fitness_reaches_the_target(analyse):
    confirmed = [Made(generations, 0.95, 10, assured=0.91) for generations in (20, 30)]
    lucky = [Made(fitness=0.93, since=5, assured=0.85)] * 2
    runs = [*confirmed, *lucky, Made(fitness=0.7, assured=0.6)]
    contents = analyse({"A": runs}, stop={"generations": 100, "fitness": 0.9})
    assert contents.estimates["A"]["solved"].text == "2/5"
    (treatment,) = contents.records.treatments
    times = [treatment.generations_to_solve(run) for run in treatment.runs]
    assert times == [20, 30, math.inf, math.inf, math.inf]
    solved = curve(contents, "solved")
    assert np.interp([19, 20, 100], solved.generations, solved.median).tolist() == [0, 20, 40]
    said = " ".join(contents.caveats)
    assert "In 2 runs the champion's mean reached the target" in said
    assert "estimates" not in said


def test_a_noisy_run_that_only_its_mean_got_to_the_stop_isnt_said_to_have_stopped(analyse):
    runs = [Made(fitness=0.93, assured=0.85)] * 3
    contents = analyse({"A": runs}, stop={"generations": 100, "fitness": 0.9})
    assert not any("Runs stopped" in caveat for caveat in contents.caveats)


def test_a_noisy_runs_time_to_another_target_allows_for_its_margin(analyse):
    contents = analyse({"A": [Made(since=100, assured=0.875)]}, solved_at=0.622)
    assert contents.estimates["A"]["generations_to_solve"].value == 50  # the mean's is 25
    assert any("Times to solve are estimates" in caveat for caveat in contents.caveats)


def test_a_noisy_runs_fitness_isnt_carried_past_its_budget_of_evaluations(analyse):
    sizes = {"A": {"algorithm": {"population": 10}}, "B": {"algorithm": {"population": 20}}}
    made = {"A": [Made(99, assured=0.9)], "B": [Made(49, since=9, assured=0.9)]}
    contents = analyse(made, treatments=sizes, stop={"evaluations": 2000})
    assert curve(contents, "fitness", 1).generations[-1] == 49


def test_a_target_above_any_treatments_stop_is_refused(analyse):
    stops = {"A": {}, "B": {"stop": {"fitness": 0.9}}}
    with pytest.raises(cladon.InputError, match=r'0\.90001, is above .* "B" stop at 0\.9,'):
        analyse({"A": solving(5), "B": solving(5)}, solved_at=0.90001, treatments=stops)


def test_the_target_is_the_present_stop_even_for_runs_that_werent_restarted(tmp_path):
    id = write_study(
        tmp_path, {"A": [Made(fitness=0.6)]}, stop={"generations": 100, "fitness": 0.7}
    )
    store = Store(tmp_path)
    store.revise(id, with_stop(store.experiment(id), {"fitness": 0.9}), [])
    assert Records(store.study(id), store).targets == [0.9]
    assert Records(store.study(id), store, solved_at=0.8).targets == [0.8]
    store.close()


def test_a_column_has_the_digits_that_tell_its_medians_and_their_intervals_apart(analyse):
    def runs(*values):
        return [Made(fitness=value) for value in values]

    made = {"A": runs(100.1991, 100.1991, 100.19912), "B": runs(*[100.1976] * 3)}
    found = [own["best_fitness"] for own in analyse(made).estimates.values()]
    assert [one.text for one in found] == ["100.1991", "100.1976"]
    assert found[0].interval == "100.1991 to 100.19912"
