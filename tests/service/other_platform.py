"""A worker that imports this reports another processor."""

import platform

platform.machine = lambda: "another"
