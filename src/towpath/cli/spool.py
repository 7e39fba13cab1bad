"""The commands that give a store another spool."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from towpath.cli.output import Json, print_json, say
from towpath.errors import Conflict, NotFound
from towpath.home import SERVER, Home

if TYPE_CHECKING:
    from towpath.spool import Spool
    from towpath.store import Store

Result = TypeVar("Result")

commands, spool_commands = typer.Typer(), typer.Typer(no_args_is_help=True)
commands.add_typer(spool_commands, name="spool", help="Move the spool, or go on without one that is lost.")


@spool_commands.command()
def move(
    target: Annotated[str, typer.Argument(help="An empty folder, or s3://BUCKET/PREFIX.")], as_json: Json = False
) -> None:
    """Move all that the spool holds. TOWPATH_SPOOL still names the old place, and no server may be running."""
    from towpath.node.own_spool import move_spool

    old, new = _spool(home := Home.find()), _spool(home, target)
    files, size = _while_idle(home, lambda store: move_spool(store, old, new))
    for each in (old, new):
        each.close()
    if as_json:
        print_json({"location": new.place.location, "files": files, "bytes": size})
    say(f"Moved {files:,} files of {size:,} bytes in all. From now on, set TOWPATH_SPOOL={new.place.location}")


@spool_commands.command()
def adopt(yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Go on with the empty spool in TOWPATH_SPOOL, since the store's own is lost for good."""
    from towpath.node.own_spool import adopt_spool

    spool = _spool(home := Home.find())
    if not yes:
        typer.confirm(
            f"State, rejects and results that are not in {spool.place.location} stay lost. Go on?", abort=True
        )
    _while_idle(home, lambda store: adopt_spool(store, spool))
    say(f"The spool is {spool.place.location}. A step whose state is missing fails until it has a new `id`.")


def _spool(home: Home, location: str | None = None) -> "Spool":
    from towpath.spool import SpoolPlace, open_spool

    return open_spool(SpoolPlace.from_environment(home.path, location), home.path / "local")


def _while_idle(home: Home, work: Callable[["Store"], Awaitable[Result]]) -> Result:
    import asyncio

    async def do() -> Result:
        with _idle_store(home) as store:
            return await work(store)

    return asyncio.run(do())


@contextmanager
def _idle_store(home: Home) -> Iterator["Store"]:
    from towpath.node.owners import Owners
    from towpath.store import Store

    if not (home.exists and home.path.is_dir()):
        raise NotFound(f"{home.path} is no home. Set TOWPATH_HOME.")
    busy = Conflict("A server or a command is using this spool. Stop it first.")
    if not (lock := home.lock(SERVER)):  # Commands that start from here on wait for it.
        raise busy
    with lock, closing((store := Store(home.store)).database):
        owners = Owners(home, store)
        with store.locks.as_node():
            others = {run.owner for run in store.runs.active()} - {SERVER}
        if any(map(owners.is_alive, others | ({SERVER} if home.database_url else set()))):
            raise busy
        yield store
