"""`towpath serve`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from towpath.cli.cluster import Certificates, DefaultWorker, Scheduler
from towpath.cli.connection import existing
from towpath.cli.log_format import LogFormat
from towpath.home import DEFAULT_PORT, Home

commands = typer.Typer()
File = typer.Option(exists=True, dir_okay=False, resolve_path=True, metavar="FILE", help="In PEM.")


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="Other than loopback needs --url, and TLS or --proxy.")] = "127.0.0.1",
    url: Annotated[str | None, typer.Option(help="The address that users reach it at.")] = None,
    tls_cert: Annotated[Path | None, File] = None,
    tls_key: Annotated[Path | None, File] = None,
    proxy: Annotated[
        str | None,
        typer.Option(metavar="ADDRESSES", help="The addresses or networks of the proxy that does TLS for it."),
    ] = None,
    data_root: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, resolve_path=True, help="Designers' files. [default: this folder]"),
    ] = None,
    drain: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long a shutdown waits for runs.")] = 30,
    lease: Annotated[
        float,
        typer.Option(
            min=1,
            max=3600,
            metavar="SECONDS",
            envvar="TOWPATH_LEASE",
            help="On PostgreSQL: how long this server may be silent before a standby takes over.",
        ),
    ] = 6,
    scheduler: Scheduler = None,
    certificates: Certificates = None,
    worker: DefaultWorker = "local",
    log_format: LogFormat = "text",
) -> None:
    """Serve the API, and fire triggers."""
    from towpath import imports, logs
    from towpath.api.exposure import Exposure

    imports.take_turns()
    logs.configure(log_format)
    exposure = Exposure(host, port, url, tls_cert, tls_key, proxy)
    from towpath.api.server import run_server
    from towpath.node.cluster import ClusterChoice

    cluster = ClusterChoice(scheduler, certificates, worker)
    gc.enable()
    run_server(existing(Home.find()), exposure, cluster, data_root, drain=drain, lease=lease)
