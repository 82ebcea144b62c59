"""Paper 1's findings beside ours, as a Markdown table.

python -m benchmarks.findings.findings --retina DIR --non-modular DIR --hexapod DIR

The folders hold the studies of the files beside this one. Any may be missing or unfinished: only
the replicates that every treatment has finished count. Tests are two-sided, and Holm's correction
runs over all of one study's claims of a difference. A claim of no difference is tested without it,
since correcting would make such a claim easier to meet.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

import cladon
from cladon.analysis import statistics
from cladon.analysis.measures import Measure, measures
from cladon.analysis.records import Records
from cladon.analysis.wording import number, p_value

TIME, FITNESS, Q, DIVERSITY = (
    "generations_to_solve",
    "best_fitness",
    "champion_q",
    "modular_diversity",
)
MATCHES, EARLY_MATCH = "matches", "early_match"
EARLY = 500  # the paper's "a few hundred generations"
ALIGNED = 0.99  # and its "fully aligned"
PAPERS_RUNS = 50

REPRODUCED, NOT_REPRODUCED = "reproduced", "**not reproduced**"
UNCONTRADICTED = f"{REPRODUCED} (no significant difference)"
CONTRADICTED = f"{NOT_REPRODUCED} (contradicted)"

WORDS = {
    TIME: "Generations to solve",
    FITNESS: "Fitness",
    Q: "Q",
    DIVERSITY: "Modular diversity",
    MATCHES: "Matching champions",
    EARLY_MATCH: f"Mean match at generation {EARLY}",
}


@dataclass(frozen=True)
class Claim:
    """Each of `first` stands in `relation` to each of `second`.

    ">" and "<" need a significant difference that way. "=" and "<=" hold unless a significant one
    contradicts them, which is weak evidence when runs are few.
    """

    text: str
    measure: str
    first: str
    relation: str
    second: str

    @property
    def pairs(self):
        return [(a, b) for a in self.first.split(", ") for b in self.second.split(", ")]

    @property
    def is_null(self):
        return "=" in self.relation

    def verdict(self, results):
        sides = [">" if effect > 0.5 else "<" if effect < 0.5 else "=" for effect, _ in results]
        found = [
            side if p < statistics.LEVEL else "="
            for side, (_, p) in zip(sides, results, strict=True)
        ]
        if all(side in self.relation for side in found):
            return UNCONTRADICTED if set(found) == {"="} else REPRODUCED
        if any(side not in f"{self.relation}=" for side in found):
            return CONTRADICTED
        leans = all(side == self.relation for side in sides)
        return f"{NOT_REPRODUCED} ({'same direction, ' * leans}not significant)"


@dataclass(frozen=True)
class Share:
    """Ours is tested against the paper's own count."""

    text: str
    treatment: str
    of_fifty: int


@dataclass(frozen=True)
class Alignment:
    text: str
    treatment: str


STRUCTURE = [
    Claim("Q-Mod has the highest Q", Q, "Q-Mod", ">", "PA, UserMod, ModDiv"),
    Claim("ModDiv has the most modular diversity", DIVERSITY, "ModDiv", ">", "Q-Mod, UserMod, PA"),
    Claim("Q-Mod has more modular diversity than UserMod", DIVERSITY, "Q-Mod", ">", "UserMod"),
    Claim("PA has the least modular diversity", DIVERSITY, "PA", "<", "UserMod, Q-Mod"),
]
FINDINGS = {
    "retina": [
        Claim("UserMod converges faster than PA", TIME, "UserMod", "<", "PA"),
        Claim("ModDiv converges faster than PA", TIME, "ModDiv", "<", "PA"),
        Claim("Both converge faster than Q-Mod", TIME, "UserMod, ModDiv", "<", "Q-Mod"),
        Claim("ModDiv converges faster than BehDiv", TIME, "ModDiv", "<", "BehDiv"),
        Claim("Q-Mod improves when Q counts 25% of the time", TIME, "Q-Mod 25%", "<", "Q-Mod"),
        Claim(
            "UserMod and ModDiv stay faster than that", TIME, "UserMod, ModDiv", "<", "Q-Mod 25%"
        ),
        *STRUCTURE,
        Alignment("UserMod aligns its networks within a few hundred generations", "UserMod"),
        Share("92% of UserMod's champions match the recommended modules", "UserMod", 46),
        Share("22% of Q-Mod's do", "Q-Mod", 11),
        Claim("UserMod's match more often than Q-Mod's", MATCHES, "UserMod", ">", "Q-Mod"),
    ],
    "non-modular": [
        Claim("ModDiv beats PA", FITNESS, "ModDiv", ">", "PA"),
        Claim("UserMod and Q-Mod don't", FITNESS, "UserMod, Q-Mod", "<=", "PA"),
    ],
    "hexapod": [
        Claim("ModDiv beats PA, Q-Mod and UserMod", FITNESS, "ModDiv", ">", "PA, Q-Mod, UserMod"),
        Claim("ModDiv ties with BehDiv", FITNESS, "ModDiv", "=", "BehDiv"),
        Claim("Q-Mod ties with UserMod", FITNESS, "Q-Mod", "=", "UserMod"),
        *STRUCTURE,
        Share("42% of UserMod's champions match the recommended modules", "UserMod", 21),
        Share("None of Q-Mod's do", "Q-Mod", 0),
    ],
}
TITLES = {"retina": "Retina", "non-modular": "Non-modular retina", "hexapod": "Hexapod"}


def early_match(run, _):
    at = run.history["mean_distance"][run.history["generation"] == EARLY]
    return 1 - at[0] if len(at) else np.nan


class Sample:
    """A study's values, for the replicates that every treatment has finished."""

    def __init__(self, folder):
        stored = cladon.open(folder)
        records = Records(stored.to_status(), stored.archive)
        self.treatments = {treatment.name: treatment for treatment in records.treatments}
        self.replicates = set.intersection(
            *({run.replicate for run in treatment.finished} for treatment in records.treatments)
        )
        self.measures = {measure.key: measure for measure in measures(records)}
        self.measures[EARLY_MATCH] = Measure(EARLY_MATCH, "", early_match)

    def values(self, key, name):
        if name not in self.treatments or key not in self.measures:
            return np.empty(0)
        treatment = self.treatments[name]
        runs = [run for run in treatment.finished if run.replicate in self.replicates]
        return self.measures[key].values(runs, treatment)

    def has(self, key, *names):
        return all(len(self.values(key, name)) > 1 for name in names)

    def figures(self, key, names):
        def figure(values):
            if key == MATCHES:
                return f"{values.sum():.0f}/{len(values)} ({values.mean():.0%})"
            solved = f" ({np.isfinite(values).sum()} solved)" if key == TIME else ""
            return number(float(np.median(values))) + solved

        return f"{WORDS[key]}: " + ", ".join(f"{n} {figure(self.values(key, n))}" for n in names)

    def tests(self, claims):
        """The effect and p for each (claim, first, second)."""
        found = {}
        for claim in claims:
            test = statistics.fisher if claim.measure == MATCHES else statistics.mann_whitney
            for pair in (pair for pair in claim.pairs if self.has(claim.measure, *pair)):
                found[claim, *pair] = test(*(self.values(claim.measure, n) for n in pair))
        family = [key for key in found if not key[0].is_null]
        corrected = zip(family, statistics.holm([found[key].p for key in family]), strict=True)
        return found | {key: (found[key].effect, p) for key, p in corrected}


def judge(finding, sample, tests):
    """Our figures, the test, its p values and the verdict; or None without data."""
    if isinstance(finding, Claim):
        results = [tests.get((finding, *pair)) for pair in finding.pairs]
        if None in results:
            return None
        return (
            sample.figures(finding.measure, f"{finding.first}, {finding.second}".split(", ")),
            "Fisher" if finding.measure == MATCHES else "Mann-Whitney",
            ", ".join(f"{p_value(p)} (A {effect:.2f})" for effect, p in results)
            + " (uncorrected)" * finding.is_null,
            finding.verdict(results),
        )
    key, name = MATCHES if isinstance(finding, Share) else EARLY_MATCH, finding.treatment
    if not sample.has(key, name):
        return None
    values, figures = sample.values(key, name), sample.figures(key, [name])
    if isinstance(finding, Share):
        p = statistics.fisher(values, np.arange(PAPERS_RUNS) < finding.of_fifty).p
        test = f"Fisher, against the paper's {finding.of_fifty}/{PAPERS_RUNS}"
        return (
            figures,
            test,
            f"{p_value(p)} (uncorrected)",
            CONTRADICTED if p < statistics.LEVEL else UNCONTRADICTED,
        )
    aligned = int((values >= ALIGNED).sum())
    p = stats.binomtest(aligned, len(values)).pvalue
    return (
        f"{figures}; {aligned}/{len(values)} runs reach {ALIGNED}",
        "Sign test",
        f"{p_value(p)} (uncorrected)",
        REPRODUCED if 2 * aligned > len(values) and p < statistics.LEVEL else NOT_REPRODUCED,
    )


def rows(study, folder):
    findings, sample, tests = FINDINGS[study], None, {}
    if folder and (folder / "cladon.sqlite").exists():
        sample = Sample(folder)
        tests = sample.tests(finding for finding in findings if isinstance(finding, Claim))
    for finding in findings:
        title = f"{TITLES[study]}: {finding.text}"
        if judged := sample and judge(finding, sample, tests):
            yield title, str(len(sample.replicates)), *judged
        else:
            yield title, "", "", "", "", "not run"


def table(folders):
    head = ["Paper 1 finds", "Runs each", "Our medians or counts", "Test", "p (Holm)", "Verdict"]
    lines = [head, *(row for study in FINDINGS for row in rows(study, folders.get(study)))]
    first, *rest = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([first, "|---" * len(head) + "|", *rest])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for study in FINDINGS:
        parser.add_argument(f"--{study}", dest=study, type=Path, metavar="DIR")
    print(table(vars(parser.parse_args())))


if __name__ == "__main__":
    main()
