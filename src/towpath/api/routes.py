"""A route for each of the node's operations, made from its signature."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args
from urllib.parse import quote

from fastapi import Body, FastAPI, Header
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import compile_path

from towpath.api import bodies
from towpath.errors import Unauthenticated
from towpath.node.node import Node
from towpath.node.operation import Call, Download, Operation
from towpath.spool import SpooledFile
from towpath.views.protocol import HEADERS, PREFIX, UNLOCK_HEADER
from towpath.views.runs import Update

_FROM_THE_REQUEST = ("call", "content", "query")
_MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "jsonl": "application/x-ndjson"}
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


def route_class(operation: Operation | None) -> type[APIRoute]:
    class CheckedRoute(APIRoute):
        """Checks the role first, so that nothing is read for a caller who may not ask."""

        def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
            """Only what matching needs. Building all routes' validators would be a fifth of a server's start."""
            self.path, self.endpoint, self.methods = path, endpoint, set(options["methods"])
            self.path_regex, self.path_format, self.param_convertors = compile_path(path)
            self._complete = partial(super().__init__, path, endpoint, **options)

        def __getattr__(self, name: str) -> Any:
            vars(self).pop("_complete", lambda: None)()
            return super().__getattribute__(name)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handler = super().get_route_handler()

            async def checked(request: Request) -> Response:
                if operation:
                    operation.admit(request.scope["actor"])
                return await handler(await bodies.parsed(request) if self.body_field else request)

            return checked

    return CheckedRoute


def add_route(app: FastAPI, node: Node, operation: Operation) -> None:
    method, path = operation.route.split()
    signature = inspect.signature(operation.function)
    result, takes = signature.return_annotation, signature.parameters
    respond = _responder(operation, result)

    async def endpoint(request: Request, **arguments: Any) -> Response:
        if "content" in takes:
            arguments["content"] = request.stream()
        if "query" in takes:
            arguments["query"] = {k: v for k, v in request.query_params.items() if k not in ("token", "wait")}
        if operation.streams and (seen := request.headers.get("last-event-id", "")).isdecimal():
            arguments["after"] = int(seen[:18])
        tickets = tuple(request.headers.get(UNLOCK_HEADER, "").replace(",", " ").split())
        answer = await operation.perform(Call(node, request.scope["actor"], tickets), arguments)
        return await respond(while_valid(answer, request) if operation.streams else answer)

    async def while_valid(updates: AsyncIterator[Update], request: Request) -> AsyncIterator[Update]:
        with suppress(Unauthenticated):
            async for update in updates:
                if node.accounts.actor(request.scope["token"]) != request.scope["actor"]:
                    return
                yield update

    parameters = [_as_fastapi_reads_it(each) for name, each in takes.items() if name not in _FROM_THE_REQUEST]
    request = inspect.Parameter("request", inspect.Parameter.KEYWORD_ONLY, annotation=Request)
    endpoint.__dict__["__signature__"] = inspect.Signature([request, *parameters])
    plain = not operation.streams and result not in (None, Download)
    answers: dict[int | str, dict[str, Any]] = {200: _BYTES} if result is Download else {}
    if operation.streams:
        answers[200] = {"model": get_args(result)[0], "description": "Server-sent events, each with this as its data."}
    app.router.add_api_route(
        PREFIX + path,
        endpoint,
        methods=[method],
        status_code=operation.status,
        response_model=result if plain else None,
        response_class=app.router.default_response_class if plain else _Events if operation.streams else Response,
        responses=answers,
        operation_id=operation.function.__name__,
        name=operation.function.__name__,
        tags=[operation.function.__module__.rpartition(".")[2]],
        description=f"{inspect.getdoc(operation.function)}\n\nRole: {operation.role}.",
        openapi_extra={"requestBody": _BYTES} if "content" in takes else None,
        route_class_override=route_class(operation),
    )


def _as_fastapi_reads_it(parameter: inspect.Parameter) -> inspect.Parameter:
    annotation: Any = parameter.annotation
    if parameter.name in HEADERS:
        shown = parameter.name != "content_type"
        annotation = Annotated[annotation, Header(alias=HEADERS[parameter.name], include_in_schema=shown)]
    elif parameter.name == "body":
        annotation = Annotated[annotation, Body()]
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)


class _Events(StreamingResponse):
    media_type = "text/event-stream"


def _responder(operation: Operation, result: Any) -> Callable[[Any], Awaitable[Response]]:
    adapter = None if operation.streams or result in (None, Download) else TypeAdapter(result)
    is_definition = operation.route.endswith("/definitions/{kind}/{name}")

    async def respond(value: Any) -> Response:
        if operation.streams:
            # The first comes before the headers, so that a refusal is an ordinary error.
            return _Events(_events(await anext(value, None), value), headers={"X-Accel-Buffering": "no"})
        if isinstance(value, Download):
            headers = {
                "Content-Disposition": f"attachment; filename*=UTF-8''{quote(value.name)}",
                "Content-Length": str(sum(map(_size, value.paths))),
            }
            media_type = _MEDIA_TYPES.get(value.name.rpartition(".")[2], "application/octet-stream")
            return StreamingResponse(_chunks(value.paths), headers=headers, media_type=media_type)
        if adapter is None:
            return Response(status_code=operation.status)
        headers = {"ETag": f'"{value["version"]}"'} if is_definition else {}
        return Response(adapter.dump_json(value), operation.status, headers, "application/json")

    return respond


async def _events(update: Update | None, later: AsyncIterator[Update]) -> AsyncIterator[str]:
    while update:
        resume_at = f"id: {update.logs[-1].line}\n" if update.logs else ""
        yield f"{resume_at}data: {update.model_dump_json()}\n\n"
        update = await anext(later, None)


def _size(file: Path | SpooledFile) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.size


def _chunks(paths: Sequence[Path | SpooledFile]) -> Iterator[bytes]:
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                yield chunk
