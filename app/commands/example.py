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
    key = name.removesuffix(".toml").removesuffix(".py")
    if key not in found:
        raise InputError(f'No example is called "{name}". {suggest(name, found)}')
    target = Path(key).with_name(found[key].name)
    try:
        target.parent.mkdir(exist_ok=True)
        with target.open("xb") as copy:
            copy.write(found[key].read_bytes())
    except OSError as error:
        raise InputError(f"{target} can't be written: {error.strerror}.") from None
    command = "python" if target.suffix == ".py" else "cladon run"
    typer.echo(f"Wrote {target}. To run it: {command} {target}")
