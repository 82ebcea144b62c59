"""Runs without a service around them, for tests of the pure parts."""

from cladon.protocol.plan import Plan
from cladon.protocol.reading import read_experiment
from cladon.workers.evaluation import Evaluator
from cladon.workers.tasks.retina import RetinaTask


def retina_plan(seed=1, **experiment):
    experiment = read_experiment({"task": "retina"} | experiment)
    task = experiment.task_of("default").describe()
    return Plan(settings=experiment.settings("default", task), task=task, seed=seed)


def retina_evaluator(plan):
    return Evaluator(plan, RetinaTask(plan.settings.task, plan.seed, "cpu"))
