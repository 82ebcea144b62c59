import csv
import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console

import cladon
from cladon.analysis.records import Records
from cladon.analysis.report.contents import Contents
from cladon.analysis.report.files import report_files
from cladon.analysis.report.sheets import sheets
from cladon.protocol.reading import read_experiment
from cladon.terminal.comparison_table import comparison_table
from tests.browser import Tab, chromium
from tests.cluster import ROOT, command, until
from tests.stores import HOSTILE, Made, write_study

ERROR = "-2+3</pre><script>alert(1)</script>\x1b[2J\x00"
SMALL = {
    "task": "retina",
    "replicates": 2,
    "algorithm": {"population": 20},
    "stop": {"generations": 12},
    "treatments": {"PA": {}, "ModDiv": {"objectives": ["modular-diversity"]}},
}


def rows(page, name, folder="."):
    with (page.parent / folder / "data" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def figures(page, suffix, folder="."):
    return sorted(path.stem for path in (page.parent / folder / "figures").glob(f"*.{suffix}"))


def contents_of(state):
    study = cladon.open(state)
    return Contents(Records(study.to_status(), study.archive))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A partly failed study in which every text is an attempt on some reader of it."""
    folder = tmp_path_factory.mktemp("hostile")
    failed = Made(20, 0.7, 20, status="failed", error=ERROR)
    treatments = {
        HOSTILE: [Made(since=10 + k, metrics={"@$\\x$<b>": k}) for k in range(6)],
        "_名前 $\\no$": [*(Made(since=50 + k) for k in range(5)), failed],
        "idle": [None] * 6,
    }
    write_study(folder, treatments, name=HOSTILE)
    done = command("report", folder, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return folder / "report-00000000" / "report.html", done


def test_the_command_prints_the_table_what_cant_be_concluded_and_the_page(hostile):
    page, done = hostile
    assert "52*" in done.stdout
    assert "1 of 18 runs failed" in done.stdout
    assert "Nothing can be said of idle" in done.stdout
    assert done.stdout.endswith(f"Report: {page}\n")


def test_every_figure_comes_as_svg_and_pdf_under_a_name_of_ours(hostile):
    page, _ = hostile
    names = "behavioral-diversity final fitness fronts match modular-diversity networks-best"
    assert figures(page, "svg") == f"{names} networks-median q solved".split()
    assert figures(page, "pdf") == figures(page, "svg")
    assert (page.parent / "figures/fitness.pdf").read_bytes().startswith(b"%PDF")


def test_names_stay_text_in_figures(hostile):
    for path in (hostile[0].parent / "figures").glob("*.svg"):
        texts = "|".join(ElementTree.parse(path).getroot().itertext())
        assert "=1+1<im" in texts
        assert "_名前 $\\no$" in texts


def test_names_and_errors_stay_text_in_sheets(hostile):
    page, _ = hostile
    assert rows(page, "runs.csv")[0]["treatment"] == f"'{HOSTILE}"
    assert rows(page, "runs.csv")[11]["error"].startswith("'-2+3</pre>")
    for path in (page.parent / "data").glob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@", "-2+"))]


def test_the_page_stands_alone_and_shows_text_as_text(hostile, tmp_path):
    alone = tmp_path / "alone.html"
    alone.write_bytes(hostile[0].read_bytes())
    with chromium() as browser:
        tab = Tab(browser)
        page = tab.page
        page.goto(alone.as_uri())
        assert page.inner_text("h1") == page.inner_text("#treatments tbody th") == HOSTILE
        assert page.inner_text(".error").startswith("-2+3</pre><script>alert(1)</script>?[2J")
        assert page.locator("script, [onerror]").count() == 0
        widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
        assert len(widths) == 10
        assert min(widths) > 300
        assert "runs failed" in page.inner_text("#caveats")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        with page.expect_download() as download:
            page.click("text=tests.csv")
        assert (
            download.value.path().read_bytes()
            == (hostile[0].parent / "data/tests.csv").read_bytes()
        )
        assert [url for url in tab.requests if not url.startswith("data:")] == [alone.as_uri()]
        assert not tab.complaints


@pytest.mark.parametrize(
    ("treatments", "said"),
    [
        ({"A": [None, None]}, "nothing can be concluded"),
        (
            {"A": [Made(0)], "B": [Made(0, -1e100, 1, metrics={"cost": sys.float_info.max})]},
            "may be luck",
        ),
        ({"A": [Made(3, status="running")] * 2, "B": [Made(), None]}, "No run of A has finished"),
    ],
)
def test_a_study_with_little_in_it_says_what_cant_be_concluded(tmp_path, treatments, said):
    write_study(tmp_path, treatments)
    page = cladon.report(tmp_path, tmp_path / "out" / "mine.html")
    assert page.name == "mine.html"
    assert said in page.read_text()
    assert not rows(page, "tests.csv", "mine-files")


def test_two_pages_in_one_folder_keep_their_own_figures_and_data(tmp_path):
    ids = {"a": write_study(tmp_path, {"a": [Made(3)]}), "b": write_study(tmp_path, {"b": [None]})}
    for name, id in ids.items():
        page = cladon.report(tmp_path, tmp_path / f"paper/{name}.html", study=id)
    for name in ids:
        assert rows(page, "runs.csv", f"{name}-files")[0]["treatment"] == name
    assert "fitness" in figures(page, "pdf", "a-files")

    (page.parent / "a-files/figures/mine.svg").touch()
    cladon.report(tmp_path, tmp_path / "paper/a.html", study=ids["b"])
    assert figures(page, "*", "a-files") == ["mine"]


def test_a_near_miss_isnt_shown_as_the_target(tmp_path):
    made = {"A": [Made(3, 0.9499994, 3)] * 3, "B": [Made(3, 0.9, 3)] * 3}
    write_study(tmp_path, made, stop={"generations": 3, "fitness": 0.95})
    files = report_files(contents_of(tmp_path), pdf=False)
    assert b"Solved means a fitness of 0.95," in files["report.html"]
    assert b"<td>0.949999<small>0.949999 to 0.949999<" in files["report.html"]
    assert files["report.html"].count(b"<td>0.949999</td>") == 3
    assert b"fitness 0.949999, Q" in files["figures/networks-best.svg"]


def test_the_terminals_table_never_cuts_a_number_short(tmp_path):
    made = {f"treatment {k}": [Made(fitness=-1_234_567.891 - k / 1e6, q=k / 7e5)] for k in (1, 2)}
    write_study(tmp_path, made)
    console = Console(width=60, record=True)
    console.print(comparison_table(contents_of(tmp_path)))
    text = console.export_text()
    assert "…" not in text
    assert "-1,234,567.891001" in text


def test_the_sheets_have_every_treatment_and_metric_and_the_runs_assured_fitness(tmp_path):
    run = Made(3, assured=0.75, metrics={f"m{k}": k for k in range(15)})
    write_study(tmp_path, {f"T{k}": [run] for k in range(26)})
    files = sheets(contents_of(tmp_path))
    *_, last = csv.DictReader(files["runs.csv"].decode().splitlines())
    assert (last["treatment"], last["metric:m14"]) == ("T25", "14")
    assert (last["best_fitness"], last["assured_fitness"], last["solved"]) == ("1", "0.75", "0")
    assert b"T25,metric:m14" in files["treatments.csv"]
    assert b"T25" in files["fronts.csv"]


def test_a_hexapods_report_has_its_footfalls(tmp_path):
    gait = {
        "seconds": np.arange(1, 11) / 10,
        "footfalls": np.eye(10, 6, dtype=bool),
        "capsules": np.zeros((10, 13, 2, 3)),
        "radii": np.ones(13),
    }
    write_study(tmp_path, {"A": [Made(arrays=gait, metrics={"distance": 3})]}, task="hexapod")
    assert "footfalls-1" in figures(cladon.report(tmp_path), "svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "Alpah"}, 'No treatment is called "Alpah"'),
        ({"solved_at": float("nan")}, "must be finite"),
        ({"study": "other"}, "No study has the id or name"),
        ({"output": "cladon.sqlite"}, "can't be written to cladon.sqlite"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, options, message):
    write_study(tmp_path, {"Alpha": [None]})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cladon.InputError, match=message):
        cladon.report(tmp_path, **options)
    assert cladon.open(tmp_path).name == "made"


def test_run_writes_the_report_that_a_coordinator_gives_for_its_experiment(service, tmp_path):
    (tmp_path / "small.json").write_text(json.dumps(SMALL))
    done = command("run", "small.json", "--state", "state", "--workers", 1, "--json", cwd=tmp_path)
    local = tmp_path / f"state/report-{json.loads(done.stdout)['study']}/report.html"
    assert f"Report: {local.relative_to(tmp_path)}" in done.stderr
    assert "Mod. div." in done.stderr
    assert f"cladon {cladon.__version__}, numpy" in local.read_text()

    study = service.client.submit(local.parent / "data/experiment.json").wait(timeout=200)
    remote = cladon.report(service.state / "client.json", tmp_path / "remote", study=study.id)
    for name in ("treatments.csv", "tests.csv", "curves.csv", "fronts.csv"):
        assert rows(remote, name) == rows(local, name) != []
    assert {row["digest"] for row in rows(local, "runs.csv")} == {r.digest for r in study.runs}


def test_a_running_study_is_reported_from_its_checkpoint(service, tmp_path):
    endless = SMALL | {"replicates": 1, "treatments": {}, "stop": {"generations": 10**9}}
    study = service.client.submit(endless)
    try:
        until(lambda: len(study.refresh().runs[0].history["generation"]))
        page = cladon.report(study, tmp_path)
    finally:
        study.delete()
    assert "fitness" in figures(page, "svg")
    assert "1 of 1 run yet to finish" in page.read_text()


@pytest.mark.parametrize(
    "file",
    [
        *sorted(ROOT.glob("examples/papers/*.toml")),
        *sorted(ROOT.glob("benchmarks/findings/*.toml")),
    ],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_the_papers_experiments_are_valid(file):
    read_experiment(file).check()
