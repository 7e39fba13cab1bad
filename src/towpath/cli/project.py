"""`towpath init`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from towpath.cli.output import say
from towpath.errors import TowpathError

commands = typer.Typer()
STARTER = Path(__file__).with_name("starter")


@commands.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Start a project with sample data and a workflow that runs as it is."""
    files = sorted(STARTER.glob("*.*"))
    if taken := [str(folder / file.name) for file in files if (folder / file.name).exists()]:
        raise TowpathError(f"{' and '.join(taken)} would be overwritten. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
    enter = f"  cd {shlex.quote(str(folder))}\n" if folder != Path() else ""
    say(f"Wrote {' and '.join(file.name for file in files)}. Try:\n\n{enter}  towpath run prepare.yaml")
    say("  towpath preview prepare.yaml --step paid")
