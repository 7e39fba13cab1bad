"""`towpath cluster`: the commands that make up a Dask cluster."""

import gc
import re
import socket
from pathlib import Path
from typing import Annotated

import typer

from towpath.cli.log_format import LogFormat
from towpath.cli.output import say
from towpath.errors import Invalid

commands, cluster = typer.Typer(), typer.Typer(no_args_is_help=True)
commands.add_typer(cluster, name="cluster", help="Make certificates, start a scheduler, or join a worker.")

Certificates = Annotated[
    Path | None,
    typer.Option(
        envvar="TOWPATH_CERTIFICATES", metavar="DIR", resolve_path=True, help="From `towpath cluster certificates`."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(envvar="TOWPATH_SCHEDULER", metavar="ADDRESS", help="A Dask scheduler, as HOST[:PORT].")
]
DefaultWorker = Annotated[
    str,
    typer.Option(envvar="TOWPATH_WORKER", help="Where steps go that name no `worker`, such as least_load."),
]


@cluster.command()
def certificates(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False)],
    days: Annotated[int, typer.Option(min=1, max=3650, help="How long they are valid.")] = 825,
) -> None:
    """Make the certificates with which server, scheduler and workers know each other."""
    from towpath.executors.cluster.certificates import make_certificates

    expiry = make_certificates(folder, days)
    say(f"Made certificates in {folder}, valid until {expiry:%Y-%m-%d}.")
    say("Each machine needs ca.pem and its own: server.pem, scheduler.pem or worker.pem.")
    say("Whoever has one of these three can run any code on the cluster.")


@cluster.command()
def scheduler(
    host: Annotated[str, typer.Option(help="The address at which server and workers reach it.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8786,
    certificates: Certificates = None,
    log_format: LogFormat = "text",
) -> None:
    """Start Dask's scheduler. It stores nothing, so it can be restarted at any time."""
    from towpath.executors.cluster.settings import ClusterSettings

    _require_one_address(host)
    settings = ClusterSettings(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", certificates)
    from towpath.executors.cluster.daemons import run_scheduler

    _begin(log_format)
    run_scheduler(settings)


@cluster.command()
def worker(
    scheduler: Annotated[str, typer.Argument(envvar="TOWPATH_SCHEDULER", metavar="ADDRESS", help="The scheduler's.")],
    name: Annotated[str | None, typer.Option(help="[default: this machine's name]")] = None,
    label: Annotated[list[str] | None, typer.Option(help="For `worker: label:NAME`. May be repeated.")] = None,
    shared: Annotated[
        list[Path] | None,
        typer.Option(
            envvar="TOWPATH_SHARED",
            exists=True,
            file_okay=False,
            metavar="DIR",
            help="A folder that the server has at the same path. May be repeated.",
        ),
    ] = None,
    slots: Annotated[int, typer.Option(min=1, max=64, help="How many stages it takes at once.")] = 64,
    host: Annotated[str | None, typer.Option(help="[default: its address on the way to the scheduler]")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the scheduler's calls. 0 takes a free one.")] = 0,
    drain: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long a shutdown waits for stages.")] = 30,
    certificates: Certificates = None,
    log_format: LogFormat = "text",
) -> None:
    """Join this machine to a cluster. It joins again whenever it loses the scheduler."""
    from towpath.definitions.placement import ANY_WORKER, LOCAL, WORKER_NAME, checked_placement
    from towpath.executors.cluster.settings import ClusterSettings

    _require_one_address(host)
    name, labels = name or socket.gethostname(), label or []
    for each in (each for each in (name, *labels) if not re.fullmatch(WORKER_NAME, each)):
        raise Invalid(f"'{each}' will not do: a name or a label has up to 100 letters, digits, '_', '-' and '.'.")
    if checked_placement(name) in (LOCAL, *ANY_WORKER):
        raise Invalid(f"`worker: {name}` means something else. Choose another --name.")
    settings = ClusterSettings(scheduler, certificates)
    from towpath.executors.cluster.daemons import run_worker

    _begin(log_format)
    run_worker(settings, name, labels=labels, shared=shared or [], slots=slots, host=host, port=port, drain=drain)


def _require_one_address(host: str | None) -> None:
    if host in ("", "0.0.0.0", "::"):
        raise Invalid("--host takes the one name or address at which the other machines reach this one.")


def _begin(log_format: str) -> None:
    from towpath import logs

    logs.configure(log_format)
    gc.freeze()
    gc.enable()
