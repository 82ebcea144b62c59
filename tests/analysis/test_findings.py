from benchmarks.findings.findings import table
from tests.stores import Made, write_study


def test_findings_are_judged_on_the_replicates_that_every_treatment_finished(tmp_path):
    def runs(since, q, distance=0.5):
        return [Made(since=since + k, q=q + k / 1000, distance=distance) for k in range(11)]

    made = {
        "PA": runs(40, 0.1),
        "UserMod": runs(10, 0.2, distance=0),
        "Q-Mod": runs(80, 0.5),
        "ModDiv": runs(60, 0.3),
        "BehDiv": [*runs(61, 0.3)[:10], None],
    }
    write_study(tmp_path, made)
    lines = table({"retina": tmp_path, "hexapod": tmp_path / "missing"}).splitlines()[2:]
    rows = {cells[0]: cells[1:] for cells in (line[2:-2].split(" | ") for line in lines)}
    assert rows["Retina: UserMod converges faster than PA"][::4] == ["10", "reproduced"]
    for finding, verdict in {
        "Retina: ModDiv converges faster than PA": "**not reproduced** (contradicted)",
        "Retina: ModDiv converges faster than BehDiv": "**not reproduced** (same direction, not",
        "Retina: Q-Mod has the highest Q": "reproduced",
        "Retina: 22% of Q-Mod's do": "reproduced (no significant difference)",
        "Retina: Q-Mod improves when Q counts 25% of the time": "not run",
        "Hexapod: ModDiv ties with BehDiv": "not run",
    }.items():
        assert rows[finding][-1].startswith(verdict)
