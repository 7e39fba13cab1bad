"""Commands that run something: run, retry and preview."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from towpath.cli.connection import connect, open_transport
from towpath.cli.file_arguments import by_step, definitions_of, input_places, is_data, output_places
from towpath.cli.output import Json, print_json, save, say, shortened, table
from towpath.cli.watching import conclude, watch
from towpath.errors import Forbidden, Invalid, Locked

if TYPE_CHECKING:
    from towpath.client.runs import RunCalls
    from towpath.views.definitions import Interface, ParamInfo, Source
    from towpath.views.runs import Run

commands = typer.Typer()

Target = Annotated[str, typer.Argument(metavar="FILE|NAME", help="A definition file, or a stored workflow.")]
Params = Annotated[list[str] | None, typer.Option("--param", "-p", metavar="KEY=VALUE", help="A parameter.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", metavar="[ID=]FILE", help="The data of an `input` step. - is standard input."),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "--output", "-o", metavar="[ID=]FILE", help="Where an `output` step's data goes. - is standard output."
    ),
]
Format = Annotated[str | None, typer.Option("--format", help="The format of - and of files whose name does not tell.")]
Workflow = Annotated[str | None, typer.Option(help="Which workflow, if FILE holds several.")]
Also = Annotated[list[Path] | None, typer.Option("--with", metavar="PATH", help="More definitions that FILE uses.")]


@commands.command()
def run(
    target: Target,
    params: Params = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Process all rows, but publish nothing.")] = False,
    format: Format = None,
    workflow: Workflow = None,
    also: Also = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first wherever it queues.")] = None,
    wait: Annotated[bool, typer.Option(help="With --no-wait, a server runs it and this prints its id.")] = True,
    as_json: Json = False,
) -> None:
    """Run a workflow. A FILE installs nothing."""
    name, sources = definitions_of(target, workflow, also)
    wanted = by_step(outputs, "--output")
    if as_json and "-" in wanted.values():
        raise Invalid("--json and `--output -` both need standard output. Give the output a file.")
    with _connect(keeps_something=True) as client:
        if not wait and not client.transport.outlives_command:
            raise Invalid("--no-wait needs a server to go on with the run. Start one with `towpath serve`.")
        if format and not wanted and list(_interface(client, name, sources).outputs.values()) == [False]:
            wanted = {} if as_json else {"": "-"}
        if wanted and not _may_read_rows(client):
            raise Forbidden("Fetching an output needs the role designer. Leave out --output.")
        start = partial(
            client.run,
            name,
            _params(client, name, sources, params),
            inputs=input_places(client, inputs, format),
            outputs=output_places(client, wanted, format),
            sources=sources,
            dry_run=dry_run,
            priority=priority,
        )
        if wait:
            _finish(client, start, wanted, as_json)
        elif as_json:
            print_json(start())
        else:
            print(start().id)


@commands.command()
def retry(
    run: Annotated[str, typer.Argument(help="A run's id, or `last`.")], outputs: Outputs = None, as_json: Json = False
) -> None:
    """Go on from the step that failed, with the definitions as they are now."""
    from towpath.client import read_sources

    with _connect() as client:
        failed = client.status(run)
        sources = read_sources(failed.files) if all(map(os.path.isfile, failed.files)) else []
        wanted = by_step(outputs, "--output")
        _finish(
            client,
            partial(client.retry, failed.id, sources, outputs=output_places(client, wanted, None)),
            wanted,
            as_json,
        )


@commands.command()
def preview(
    target: Annotated[str, typer.Argument(metavar="FILE|NAME", help="A workflow, a resource or a data file.")],
    step: Annotated[str | None, typer.Option(metavar="ID", help="[default: the last step with rows]")] = None,
    params: Params = None,
    inputs: Inputs = None,
    rows: Annotated[int, typer.Option("--rows", "-n", help="How many rows to show.")] = 20,
    sample: Annotated[int, typer.Option(help="How many rows to read from each source; 0 for all.")] = 10_000,
    format: Format = None,
    workflow: Workflow = None,
    also: Also = None,
    as_json: Json = False,
) -> None:
    """Show the rows at a step, without publishing or recording anything."""
    from towpath.views.definitions import Source

    name: str | None = None
    if is_data(target):
        sources = [Source(text=json.dumps({"kind": "workflow", "name": "file", "steps": [{"uses": "input"}]}))]
        inputs = [f"={target}"]
    else:
        name, sources = definitions_of(target, workflow, also)
    with _connect() as client:
        given = _params(client, name, sources, params)
        data = input_places(client, inputs, format)
        shown = client.preview(name, given, inputs=data, sources=sources, step=step, rows=rows, sample=sample)
    if as_json:
        print_json(shown)
        return
    names = [column.name for column in shown.columns]
    if names:
        table(names, ([cell and shortened(cell, 70) for cell in row] for row in shown.rows))
    basis = f", from the first {sample:,} rows of each source (--sample 0 reads all)" if shown.sampled else ""
    say(f"\n{len(shown.rows):,} of {shown.total:,} rows at '{shown.step}'{basis}.")


@commands.command()
def attributes(target: Target, workflow: Workflow = None, also: Also = None, as_json: Json = False) -> None:
    """List the attributes that a workflow's steps can look up with ${…}."""
    with connect() as client:
        found = client.attributes(*definitions_of(target, workflow, also))
    if as_json:
        print_json(found)
    else:
        rows = ((f"${{{each.name}}}", "static" if each.static else "dynamic", each.description) for each in found)
        table(("Look-up", "Kind", "What it is"), rows)


@contextmanager
def _connect(*, keeps_something: bool = False) -> "Iterator[RunCalls]":
    """Only this share of the client, since each other one brings models that take time to build."""
    from towpath.client.runs import RunCalls

    with open_transport(keeps_something=keeps_something) as transport:
        yield RunCalls(transport)


def _interface(client: "RunCalls", name: str | None, sources: "list[Source]") -> "Interface":
    from towpath.client.definitions import DefinitionCalls

    return DefinitionCalls(client.transport).interface(name, sources)


def key_values(options: list[str] | None) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for option in options or ():
        key, equals, value = option.partition("=")
        if not equals or key in given:
            raise Invalid(f"Give each parameter once, as -p {key}=VALUE.")
        given[key] = value
    return given


def _params(client: "RunCalls", name: str | None, sources: "list[Source]", options: list[str] | None) -> dict[str, Any]:
    given = key_values(options)
    asks = sys.stdin is not None and sys.stdin.isatty()
    if not given and not asks:
        return given
    try:
        declared = _interface(client, name, sources).params
    except Locked:
        return given  # A stored workflow runs without its password.
    for key, param in declared.items():
        if key not in given and param.required and asks:
            given[key] = _ask(key, param)
        if key in given and param.type == "file":
            given[key] = client.file(os.path.expanduser(given[key]))
    return given


def _ask(name: str, param: "ParamInfo") -> str:
    from towpath.planning.params import check_answer

    if param.description:
        say(param.description)
    while True:
        answer = str(typer.prompt(f"{name} ({', '.join(param.choices) or param.type})", err=True))
        if not (problem := check_answer(answer, param.type, param.choices)):
            return answer
        say(problem)


def _finish(client: "RunCalls", start: "Callable[[], Run]", files: dict[str, str], as_json: bool) -> None:
    ended = watch(client, start)
    conclude(ended)
    for step in ended.outputs:
        file = files.get(step, files.get(""))
        if file is None and (
            as_json
            or not _may_read_rows(client)
            or len(ended.outputs) > 1
            or _is_binary_for_a_terminal(ended.outputs[step])
        ):
            say(f"To get the output '{step}': towpath download {ended.id} {step} --output FILE")
        else:
            save(file or "-", partial(client.download, ended.id, step))
            client.delete_output(ended.id, step)
    if as_json:
        print_json(ended)
    if ended.status != "completed":
        raise typer.Exit(1)


def _may_read_rows(client: "RunCalls") -> bool:
    from towpath.client.access import AccessCalls

    return client.transport.shares_files or AccessCalls(client.transport).whoami().role in ("designer", "admin")


def _is_binary_for_a_terminal(name: str) -> bool:
    return sys.stdout.isatty() and name.endswith((".parquet", ".arrow", ".xlsx"))
