"""`start_from` on its way into an experiment: files and results become the networks themselves."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from cladon.protocol import limits
from cladon.protocol.errors import InputError


def carry_networks(start_from: object, folder: Path) -> list[object]:
    """Each entry as JSON, since a coordinator reads no client's files. Paths start at `folder`."""
    entries = start_from if isinstance(start_from, list | tuple) else [start_from]
    networks: list[object] = []
    for entry in entries:
        if isinstance(entry, str | os.PathLike):
            networks.append(read_network_file(folder / entry, limits.EXPERIMENT_BYTES))
        elif hasattr(entry, "runs"):
            networks += [run.champion for run in entry.runs if run.champion]
        elif hasattr(entry, "champion"):
            networks.append(entry.champion)
        elif hasattr(entry, "to_document"):
            networks.append(entry.to_document())
        else:
            networks.append(entry)
    return networks


def read_network_file(path: Path, most: int) -> Mapping[str, object]:
    advice = "Write one with: cladon export STATE champion.json"
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    if len(content) > most:
        raise InputError(f"{path} is past the limit of {most:,} bytes.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(f"{path} isn't a network in JSON. {advice}") from None
    if not isinstance(document, dict) or "nodes" not in document:
        raise InputError(f"{path} holds no network. {advice}")
    return document
