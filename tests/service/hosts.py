"""Hosts made of network namespaces, joined by a switch of their own and by nothing else."""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.cluster import CLADON, ROOT


def _can_make_hosts():
    if not shutil.which("ip") or not shutil.which("unshare") or os.geteuid():
        return False
    return not subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode


needs_namespaces = pytest.mark.skipif(
    not _can_make_hosts(), reason="making network namespaces takes root and iproute2"
)


class Hosts:
    def __init__(self, folder, count):
        tag = secrets.token_hex(3)
        self.folder, self._switch = folder, f"cladon-{tag}-switch"
        self._names = [f"cladon-{tag}-{number}" for number in range(count)]
        self._started = []

    def __enter__(self):
        _ip("netns", "add", self._switch)
        _ip("-n", self._switch, "link", "add", "switch", "up", "type", "bridge")
        for number, name in enumerate(self._names):
            _ip("netns", "add", name)
            _ip("-n", name, "link", "set", "lo", "up")
            peer = ["peer", "name", f"port{number}", "netns", self._switch]
            _ip("-n", name, "link", "add", "eth0", "type", "veth", *peer)
            _ip("-n", name, "address", "add", f"{self.address(number)}/24", "dev", "eth0")
            _ip("-n", name, "link", "set", "eth0", "up")
            self.connect(number)
        return self

    def __exit__(self, *_):
        for number in range(len(self._names)):
            self.power_off(number)
        for process in self._started:
            process.wait()
        for name in (*self._names, self._switch):
            _ip("netns", "delete", name)

    @staticmethod
    def address(number):
        return f"10.77.0.{number + 1}"

    def connect(self, number):
        _ip("-n", self._switch, "link", "set", f"port{number}", "up", "master", "switch")

    def cut_off(self, number):
        """Its link stays up, so its packets vanish with no error on either side."""
        _ip("-n", self._switch, "link", "set", f"port{number}", "nomaster")

    def power_off(self, number):
        """Kill all that runs on a host: only this object puts anything there."""
        while pids := _ip("netns", "pids", self._names[number]).split():
            for pid in pids:
                with contextlib.suppress(psutil.NoSuchProcess):
                    psutil.Process(int(pid)).kill()

    def _on(self, number, command, env):
        path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
        inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        arguments = ["ip", "netns", "exec", self._names[number], *map(str, command)]
        return {"args": arguments, "cwd": ROOT, "env": inherited | {"PATH": path} | dict(env)}

    def start(self, number, log, *command, env=()):
        with (self.folder / log).open("a") as file:
            process = subprocess.Popen(**self._on(number, command, env), stdout=file, stderr=file)
        self._started.append(process)
        return process

    def output(self, number, *command, env=()):
        done = subprocess.run(**self._on(number, command, env), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def log(self, name):
        return (self.folder / name).read_text()

    def cladon(self, number, *arguments):
        return self.output(number, *CLADON, *arguments)


def _ip(*arguments):
    return subprocess.check_output(["ip", *arguments], text=True)
