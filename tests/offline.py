"""A user's task evolved with no service around it, for tests that need many runs."""

import math

import numpy as np

from cladon.protocol.description import Description
from cladon.protocol.messages import Failed, Job
from cladon.protocol.plan import Plan
from cladon.protocol.reading import read_runnable
from cladon.protocol.table import Table
from cladon.server import checkpoint
from cladon.server.evolution.history import Samples
from cladon.server.evolution.loop import Evolution
from cladon.server.evolution.noise import NoisyEvolution
from cladon.workers.catalog import Catalog
from cladon.workers.jobs import Jobs


class JobFailedError(Exception):
    pass


class Offline:
    def __init__(self, source, seed=1, **changes):
        self.jobs = Jobs(Catalog([source] if callable(source) else []), "cpu")
        self.seed = seed
        experiment = read_runnable(source, **changes)
        described = self._perform("describe", experiment.task_of("default").model_dump_json())
        task = Description.model_validate_json(described.description)
        self.plan = Plan(settings=experiment.settings("default", task), task=task, seed=seed)
        self._json = self.plan.model_dump_json()
        self.errors, self.generations, self.asked = [], [], []

    def _perform(self, kind, plan, rows=None):
        job = Job(lease=1, kind=kind, plan=plan, rows=rows or Table({}), seed=self.seed)
        reply = self.jobs.perform(job).reply
        if isinstance(reply, Failed):
            raise JobFailedError(reply.error)
        return reply

    def evolve(self, chaos=None, state=None, pause_at=math.inf):
        """To the end. With `chaos`, results come shuffled and split, and restarts lose some."""
        loop = NoisyEvolution if self.plan.task.noisy else Evolution
        evolution, out = loop(self.plan, state), []
        self.generations += evolution.catch_up()
        while not (evolution.finished or evolution.hopeless):
            for rows in evolution.ask(processes=3):
                self.asked.append(rows)
                cut = chaos.integers(len(rows)) if chaos else 0
                out += [part for part in (rows.slice(0, cut), rows.slice(cut, len(rows))) if part]
            if evolution.evaluations >= pause_at:
                break
            rows = out.pop(chaos.integers(len(out)) if chaos else 0)
            done = self._perform("evaluate", self._json, rows)
            self.errors += [done.error] if done.error else []
            failed = np.isnan(done.rows["fitness"])
            for part in (
                done.rows.take(np.flatnonzero(~failed)),
                Table({"id": rows["id"][failed]}),
            ):
                self.generations += evolution.tell(part) if part else []
            if chaos and chaos.random() < 0.1:
                saved = checkpoint.dump(evolution.state, Samples())
                evolution, out = loop(self.plan, checkpoint.load(saved)[0]), []
        return evolution

    def finalize(self, evolution):
        return self._perform("finalize", self._json, evolution.state.champion)
