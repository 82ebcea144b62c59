"""A run's plan: when it begins, when it resumes, and when its task turns out to be another."""

from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import Plan
from cladon.protocol.revision import FREE_TASK_KEYS
from cladon.protocol.status import RunStatus, with_note, with_reason
from cladon.server.progress import TaskIsNoisyError

_EARLY_GENERATIONS = 20  # up to here, a run whose task turns out to be noisy starts again
_NOISY = (
    "The task's scores vary by chance, so it was treated as noisy: survivors were scored again, and"
    " the champion was confirmed on fresh seeds. Declare noisy=True to have that from the start."
)


def planned(
    experiment: Experiment, run: RunStatus, task: Description, earlier: Plan | None
) -> Plan:
    """With an `earlier` plan, the run keeps its settings and only its task is new."""
    if earlier is None:
        settings = experiment.settings(run["treatment"], task)
        settings.check_bulk(task)
        return Plan(settings=settings, task=task, seed=run["seed"])
    if changes := task.differences(earlier.task, ignoring=["version", "noisy"]):
        raise InputError(
            f"The population can't be scored again, as the task's shape has changed:"
            f" {'; '.join(changes)}. Begin a new study."
        )
    noisy = task.noisy or earlier.task.noisy  # which an audit may have found out
    task = task.model_copy(update={"defaults": earlier.task.defaults, "noisy": noisy})
    return resumed(experiment, run["treatment"], earlier.model_copy(update={"task": task}))


def resumed(experiment: Experiment, treatment: str, stored: Plan) -> Plan:
    """The stored plan, with all that the experiment may have changed since."""
    now = experiment.settings(treatment, stored.task)
    free = {key: getattr(now.task, key) for key in FREE_TASK_KEYS}
    changes = {"stop": now.stop, "task": stored.settings.task.model_copy(update=free)}
    settings = stored.settings.model_copy(update=changes)
    return Plan(settings=settings, task=stored.task, seed=stored.seed)


def rescored(run: RunStatus) -> RunStatus:
    reason = f"its population was scored again in generation {run['generations']}"
    run = with_reason(run, reason) | {"metrics": {}, "statistics": {}}
    run.pop("assured_fitness", None)
    return run


def as_noisy(plan: Plan, run: RunStatus, found: TaskIsNoisyError) -> tuple[Plan, RunStatus, bool]:
    """The plan and status under which the run goes on, and whether it keeps its population.

    If it starts again, it gives the result of a task that was declared noisy.
    """
    task = plan.task.model_copy(update={"noisy": True})
    try:
        plan.settings.check(task)
    except InputError as error:
        raise InputError(f"The task is noisy, which takes more trials: {error}") from None
    run = with_note(run, _NOISY) | {"pending": None}
    keeps = found.generation > _EARLY_GENERATIONS
    run = rescored(run) if keeps else run | {"metrics": {}, "statistics": {}, "error": None}
    if not (keeps or found.at_once):
        run = with_reason(run, "its task's noise showed only later, so another run may miss it")
    return Plan(settings=plan.settings, task=task, seed=plan.seed), run, keeps
