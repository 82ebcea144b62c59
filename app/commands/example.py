"""`cladon example`: the package's examples, for a user without the repository."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from cladon.protocol.errors import InputError, suggest


def example(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None,
) -> None:
    """Copy one of the examples into this folder."""
    found = {
        folder + Path(file.name).stem: file
        for folder, package in (("", "cladon.examples"), ("papers/", "cladon.examples.papers"))
        for file in sorted(files(package).iterdir(), key=str)
        if file.name.endswith((".toml", ".py")) and not file.name.startswith("_")
    }
    if name is None:
        typer.echo("\n".join(found))
        return
    source = found.get(name.removesuffix(".toml").removesuffix(".py"))
    if source is None:
        raise InputError(f'No example is called "{name}". {suggest(name, found)}')
    try:
        with Path(source.name).open("xb") as copy:
            copy.write(source.read_bytes())
    except OSError as error:
        raise InputError(f"{source.name} can't be written: {error.strerror}.") from None
    command = "python" if source.name.endswith(".py") else "cladon run"
    typer.echo(f"Wrote {source.name}. To run it: {command} {source.name}")
