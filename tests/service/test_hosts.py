"""Across machines: a partition, a Ray cluster and Slurm, each inside namespaces of its own."""

import json
import os
import re
import secrets
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from cladon.server.credentials import Credentials
from tests.cluster import CLADON, until
from tests.service.hosts import Hosts, needs_namespaces
from tests.service.tasks import logged

pytestmark = needs_namespaces

TASK = ["--task", "tests.service.tasks:Logged"]
REFUSAL = f"--gpus can't be used on {socket.gethostname()}: "
HAS_GPU = bool(shutil.which("nvidia-smi"))


class Site:
    """A coordinator on host 0, with an endless study that gets its end when the test is done."""

    def __init__(self, hosts):
        self.hosts, self.state = hosts, hosts.folder / "state"
        self.worker_file = self.state / "worker.json"
        self.serve()
        (hosts.folder / "study.json").write_text(json.dumps(logged(10**6, seconds=0.02)))
        self.id = self.ask("submit", hosts.folder / "study.json")["study"]

    def serve(self):
        (self.hosts.folder / "coordinator.log").touch()
        starts = self.count("listening")
        options = ["--host", "0.0.0.0", "--advertise", Hosts.address(0), "--worker-timeout", 3]
        command = [*CLADON, "serve", "--state", self.state, *options]
        self.coordinator = self.hosts.start(0, "coordinator.log", *command)
        until(lambda: self.count("listening") > starts)

    def count(self, event):
        return self.hosts.log("coordinator.log").count(event)

    def ask(self, *arguments, host=0):
        return json.loads(self.hosts.cladon(host, *arguments, "--connect", self.state, "--json"))

    def wait_for_results_from(self, workers):
        until(
            lambda: (
                [w["evaluations"] > 0 for w in self.ask("status")["workers"]] == [True] * workers
            )
        )

    def finish_like(self, calm, host=0):
        generations = self.ask("pause", self.id)["runs"][0]["generations"] + 2
        self.ask("extend", self.id, "--generations", generations)
        self.ask("resume", self.id)
        (run,) = self.ask("watch", self.id, host=host)["runs"]
        assert (run["digest"], run["failed_evaluations"]) == (
            calm.run(logged(generations)).digest,
            0,
        )


def test_a_study_over_three_hosts_survives_a_partition_and_kills(tmp_path, calm):
    with Hosts(tmp_path, 3) as hosts:
        site = Site(hosts)
        worker = [*CLADON, "worker", "--connect", site.worker_file, "--processes", 1, *TASK]
        for number in (1, 2):
            hosts.start(number, "workers.log", *worker)
        site.wait_for_results_from(2)

        hosts.cut_off(2)
        until(lambda: site.count("fell silent"))
        hosts.connect(2)
        site.wait_for_results_from(2)

        hosts.power_off(1)
        site.coordinator.kill()
        site.coordinator.wait()
        site.serve()
        site.wait_for_results_from(1)
        site.finish_like(calm, host=1)
        assert json.loads((site.state / "client.json").read_text())["url"].startswith("https")


def test_ray_moves_a_worker_off_a_node_that_it_loses(tmp_path, calm):
    # Ray's socket paths must be short.
    with tempfile.TemporaryDirectory() as short, Hosts(tmp_path, 2) as hosts:
        site, head = Site(hosts), f"{Hosts.address(0)}:6379"
        env = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": short,
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_timeout_ms": "2000",
            "RAY_enable_worker_prestart": "0",
        }

        def start_node(number, *options):
            common = ["--node-ip-address", Hosts.address(number), "--object-store-memory", 10**8]
            command = ["ray", "start", "--block", "--disable-usage-stats", *common, *options]
            if number:  # with a folder of its own, or older releases mix up the nodes' addresses
                mount = 'mount -t tmpfs none "$RAY_TMPDIR" && exec "$0" "$@"'
                command = ["unshare", "--mount", "sh", "-c", mount, *command]
            hosts.start(number, f"ray-{number}.log", *command, env=env)
            until(lambda: "Ray runtime started" in hosts.log(f"ray-{number}.log"))

        start_node(0, "--head", "--num-cpus", 2, "--num-gpus", 1, "--include-dashboard=false")
        start_node(1, "--address", head, "--num-cpus", 1)
        scale = ["scale", "ray", "--connect", site.worker_file, "--address", head, "--workers", 2]
        scaling = hosts.start(0, "scale.log", *CLADON, *scale, *TASK, env=env)
        until(lambda: "nodes=2 placed=2" in hosts.log("scale.log"))
        site.wait_for_results_from(2)

        hosts.power_off(1)
        until(lambda: "nodes=1 placed=2" in hosts.log("scale.log").partition("nodes=2")[2])
        site.wait_for_results_from(2)
        assert site.count("worker joined") >= 3
        site.finish_like(calm)
        scaling.terminate()
        assert scaling.wait() == 0
        until(lambda: not site.ask("status")["workers"])

        if not HAS_GPU:  # Ray grants one all the same
            joined = site.count("worker joined")
            assert hosts.start(0, "gpus.log", *CLADON, *scale, "--gpus", 0.5, env=env).wait(60) == 1
            assert REFUSAL in hosts.log("gpus.log")
            assert site.count("worker joined") == joined


SLURM = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
CommunicationParameters=NoAddrCache
TaskPlugin=task/affinity
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:1
PartitionName=short Nodes=ALL Default=YES
PartitionName=unlisted Nodes=ALL Hidden=YES
"""
STATES = "import sys, cladon.scale.slurm_workers as slurm; print(slurm._states(sys.argv[1:]))"


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """One host that runs Slurm, and the environment in which its commands find it."""
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("Slurm and munge aren't installed")
    with (
        tempfile.TemporaryDirectory() as short,
        Hosts(tmp_path_factory.mktemp("slurm"), 1) as hosts,
    ):
        folder = Path(short)
        folder.chmod(0o755)  # for a user other than root
        (folder / "slurm.conf").write_text(SLURM.format(host=socket.gethostname(), folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # named, but never used
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        (folder / "spool").mkdir()
        env = {"SLURM_CONF": str(folder / "slurm.conf")}
        hosts.output(0, "mungekey", "--create", "--keyfile", folder / "munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        hosts.start(0, "munge.log", "munged", "-F", "-f", f"--socket={folder}/munge.socket", *files)
        until((folder / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            hosts.start(0, f"{daemon}.log", daemon, "-D", env=env)
        until(lambda: "idle" in hosts.output(0, "sinfo", env=env))
        yield hosts, env


def test_slurm_replaces_a_job_that_is_cancelled_or_out_of_time(slurm, tmp_path, calm):
    hosts, env = slurm
    site = Site(hosts)

    def jobs():
        return hosts.output(0, "squeue", "-h", "-o", "%i %l", env=env).splitlines()

    scale = ["scale", "slurm", "--connect", site.worker_file, "--workers", 2, "--poll", 1]
    options = ["--logs", tmp_path / "jobs", "--sbatch", "partition=short", *TASK]
    filters = {"SQUEUE_PARTITION": "unlisted", "SCANCEL_PARTITION": "unlisted"}  # a user's defaults
    scaling = hosts.start(0, "scale.log", *CLADON, *scale, *options, env=env | filters)
    site.wait_for_results_from(2)
    (first, limit), (second, _) = map(str.split, jobs())
    assert limit == "4:00:00"

    hosts.output(0, "scancel", first, env=env)
    hosts.output(0, "scancel", "--signal=USR2", second, env=env)  # as before its time limit
    until(lambda: site.count("it said goodbye") == 2 and site.count("worker joined") == 4)
    site.finish_like(calm)
    scaling.terminate()
    assert scaling.wait() == 0
    until(lambda: not jobs())


def scale_without_a_coordinator(folder):
    Credentials.of(folder).publish(folder, Hosts.address(0), 1, 1)
    return [*CLADON, "scale", "slurm", "--connect", folder, "--logs", folder, "--poll", 0.5]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_slurm_worker_is_bound_to_all_the_cores_that_it_asked_for(slurm, tmp_path):
    hosts, env = slurm
    scale = scale_without_a_coordinator(tmp_path)
    scaling = hosts.start(
        0, "cpus.log", *scale, "--cpus", 2, env=env | {"SLURM_CPU_BIND": "v,threads"}
    )
    (mask,) = until(
        lambda: re.findall(
            r"mask (0x\w+) set", "".join(map(Path.read_text, tmp_path.glob("*.out")))
        )
    )
    scaling.terminate()
    assert (int(mask, 16).bit_count(), scaling.wait()) == (2, 0)


@pytest.mark.skipif(HAS_GPU, reason="the node's GPU would work")
def test_slurm_jobs_without_a_working_gpu_never_join_and_say_why(slurm, tmp_path):
    hosts, env = slurm
    scale = scale_without_a_coordinator(tmp_path)
    assert hosts.start(0, "gpus.log", *scale, "--gpus", 1, env=env).wait(60) == 1
    assert f"Jobs keep ending before they join. {REFUSAL}" in hosts.log("gpus.log")


def test_a_slurm_job_in_a_hidden_partition_is_not_taken_for_ended(slurm, tmp_path):
    """Slurm hides nothing from root, so the job and the squeue that looks for it are nobody's."""
    hosts, env = slurm
    nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    (tmp_path / "squeue").write_text(f'#!/bin/sh\nexec {nobody} {shutil.which("squeue")} "$@"')
    (tmp_path / "squeue").chmod(0o755)
    held = ["--parsable", "--hold", "--partition=unlisted", "--chdir=/", "--wrap=true"]
    job = hosts.output(0, *nobody.split(), "sbatch", *held, env=env).strip()
    said = hosts.output(
        0,
        sys.executable,
        "-Pc",
        STATES,
        job,
        env=env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
    )
    hosts.output(0, "scancel", job, env=env)
    assert said.strip() == str({job: "PENDING"})
