"""The option of every command that keeps running. Hand its value to `towpath.logs.configure`."""

from typing import Annotated

import typer

LogFormat = Annotated[
    str,
    typer.Option(metavar="text|json", envvar="TOWPATH_LOG_FORMAT", help="json prints one object a line."),
]
