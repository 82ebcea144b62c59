"""Paper 2's four settings beside its figures and the controls. The same state folder resumes.

python -m benchmarks.mnist_findings benchmarks/findings/mnist.toml --state cladon-runs/mnist
"""

import argparse
from pathlib import Path
from statistics import median

import cladon

METRICS = {
    "test_accuracy": "champion",
    "first_test_accuracy": "generation 0's",
    "random_test_accuracy": "random weights",
    "small_head_accuracy": "small head: champion",
    "first_small_head_accuracy": "small head: generation 0's",
    "random_small_head_accuracy": "small head: random weights",
}


def report(study):
    for treatment in dict.fromkeys(run.treatment for run in study.runs):
        runs = [run for run in study.runs if run.treatment == treatment and run.metrics]
        print(
            f"{treatment}: {len(runs)} runs of {runs[0].evaluations if runs else 0:,} evaluations"
        )
        rows = {
            words: [100 * run.metrics[name] for run in runs if name in run.metrics]
            for name, words in METRICS.items()
        }
        rows["fitness"] = [run.best_fitness for run in runs]
        rows["modular diversity"] = [run.statistics["modular_diversity"] for run in runs]
        for words, values in rows.items():
            if values:
                each = ", ".join(f"{value:.2f}" for value in values)
                print(f"  {words:28} median {median(values):6.2f}  ({each})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--state", type=Path)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    report(cladon.run(options.file, state=options.state, workers=options.workers))


if __name__ == "__main__":
    main()
