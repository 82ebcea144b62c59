"""Workers as Slurm jobs, through submitit."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import structlog
import submitit
from submitit.core.utils import FailedJobError

from cladon import daemons
from cladon.logs import configure_logs
from cladon.protocol.connection import WorkerFile
from cladon.protocol.errors import CladonError, InputError
from cladon.workers.devices import require_gpu
from cladon.workers.supervisor import WorkerOptions

log = structlog.get_logger()

_FAILURES_FOR_EACH_WORKER = 3
_SETTLED_SECONDS = 600
_REFUSAL = "The worker can't run: "  # in a job's log, before the reason


def work(options: WorkerOptions) -> None:
    configure_logs(sys.stderr, as_json=False)
    try:
        if options.device != "cpu":
            require_gpu()
        # submitit warns of the time limit with SIGUSR2. The worker then hands its batches back.
        daemons.work(options, also_stop_on=[signal.SIGUSR2])
    except CladonError as error:
        sys.exit(f"{_REFUSAL}{error}")


def keep_workers(
    options: WorkerOptions,
    count: int,
    gpus: int,
    minutes: int,
    sbatch: dict[str, str],
    logs: Path,
    poll_seconds: float,
) -> None:
    """Keep that many jobs queued or running until interrupted, and then cancel them."""
    if not shutil.which("sbatch"):
        raise InputError("sbatch isn't on the PATH. Run this on a Slurm login node.")
    WorkerFile.read(options.connect)
    options = replace(options, connect=WorkerFile.locate(options.connect).absolute())
    executor = submitit.SlurmExecutor(logs, max_num_timeout=0)
    executor.update_parameters(
        job_name="cladon-worker",
        time=minutes,  # submitit's own default is five
        cpus_per_task=options.processes,
        # Since Slurm 22.05, the srun that starts the worker doesn't inherit sbatch's value.
        setup=['export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"'],
        signal_delay_s=min(60, 15 * minutes),
        stderr_to_stdout=True,
        additional_parameters=sbatch | ({"gpus_per_node": gpus} if gpus else {}),
    )
    jobs: dict[str, submitit.Job[None]] = {}
    failures: list[float] = []
    accepted = False
    said: Counter[str] = Counter()
    try:
        while True:
            while len(jobs) < count:
                try:
                    job = executor.submit(work, options)
                except FailedJobError as error:
                    if not accepted:
                        raise InputError(f"Slurm refused the job: {error}") from None
                    log.warning("sbatch failed, and will be tried again", why=str(error))
                    break
                accepted = True
                jobs[job.job_id] = job
                log.info("job submitted", job=job.job_id, log=str(job.paths.stdout))
            time.sleep(poll_seconds)
            if (states := _states(list(jobs))) is None:
                continue
            for id in jobs.keys() - states.keys():
                ended, now = jobs.pop(id), time.monotonic()
                output = ended.stdout() or ""
                refusal = "".join(re.findall(f"{_REFUSAL}(.*)", output)[-1:])
                log.info("job ended", job=id, **({"why": refusal} if refusal else {}))
                if "joined" not in output:
                    failures = [then for then in failures if now - then < _SETTLED_SECONDS] + [now]
                if len(failures) >= _FAILURES_FOR_EACH_WORKER * count:
                    advice = f"{refusal} See {ended.paths.stdout}".lstrip()
                    raise CladonError(f"Jobs keep ending before they join. {advice}")
            if (counts := Counter(states.values())) != said:
                said = counts
                log.info("workers", **{state.lower(): n for state, n in counts.items()})
    finally:
        if jobs:
            subprocess.run(["scancel", *jobs], env=_without_filters(), check=False)


def _states(ids: list[str]) -> dict[str, str] | None:
    """Of those jobs that haven't ended, or None if Slurm doesn't answer.

    submitit asks sacct, which knows nothing on a cluster without an accounting database.
    """
    # Without --all, the jobs in hidden partitions are left out.
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i %T"]
    answer = subprocess.run(
        command, env=_without_filters(), capture_output=True, text=True, check=False
    )
    if answer.returncode:
        log.warning("squeue failed", why=answer.stderr.strip())
        return None
    states = dict(line.split() for line in answer.stdout.splitlines())
    return {id: states[id] for id in ids if id in states}


def _without_filters() -> dict[str, str]:
    """The environment without a user's defaults, such as SQUEUE_PARTITION, which hide jobs."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
