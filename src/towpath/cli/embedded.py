"""A node inside the command's own process, for when no server runs."""

import asyncio
import inspect
import shutil
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from dataclasses import replace
from queue import SimpleQueue
from typing import Annotated, Any, BinaryIO, TypeVar, get_origin

from pydantic import TypeAdapter, ValidationError

from towpath.access.actor import Actor
from towpath.errors import Invalid, Problem
from towpath.home import Home, local_user
from towpath.node.node import Node
from towpath.node.operation import Call, Download, find_operation
from towpath.views.access import Role

Result = TypeVar("Result")
_END = object()


class EmbeddedTransport:
    """The node has its own thread, so Ctrl-C interrupts only the command, which can then ask it to cancel."""

    shares_files = True
    outlives_command = False

    def __init__(self, home: Home) -> None:
        self.tickets: dict[str, str] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        # Whoever can open the home can read and change all of it anyway.
        self._call = Call(self._await(self._open(home)), Actor(local_user(), Role.ADMIN))

    async def _open(self, home: Home) -> Node:
        await (node := Node(home)).open()
        return node

    def _await(self, work: Coroutine[Any, Any, Result]) -> Result:
        # Not `run_coroutine_threadsafe`: Ctrl-C can strike inside its future's locking, and break or hang it.
        started: list[asyncio.Task[Result]] = []
        ended: SimpleQueue[asyncio.Task[Result]] = SimpleQueue()

        def start() -> None:
            started.append(task := asyncio.create_task(work))
            task.add_done_callback(ended.put)

        def cancel() -> None:
            for task in started:
                task.cancel()

        try:
            self._loop.call_soon_threadsafe(start)
            return ended.get().result()
        except KeyboardInterrupt:
            self._loop.call_soon_threadsafe(cancel)
            raise

    def call(self, route: str, result: type[Result], **arguments: Any) -> Result:
        operation = find_operation(route)
        given = {name: value for name, value in arguments.items() if value is not None}
        if "content" in given:
            given["content"] = _as_stream(given["content"])
        for name, parameter in inspect.signature(operation.function).parameters.items():
            if name in given and get_origin(parameter.annotation) is Annotated and given[name] != parameter.default:
                _check(name, given[name], parameter.annotation)
        call = replace(self._call, tickets=tuple(self.tickets.values()))
        answer: Result = self._await(operation.perform(call, given))
        return answer

    def stream(self, route: str, item: type[Result], **arguments: Any) -> Iterator[Result]:
        items: Any = self.call(route, object, **arguments)

        async def next_item() -> Any:
            return await anext(items, _END)

        while (each := self._await(next_item())) is not _END:
            yield each

    def download(self, route: str, file: BinaryIO, **arguments: Any) -> None:
        for path in self.call(route, Download, **arguments).paths:
            with path.open("rb") as source:
                shutil.copyfileobj(source, file)

    def close(self) -> None:
        self._await(self._call.node.close())
        self._await(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _as_stream(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk


def _check(name: str, value: Any, annotation: Any) -> None:
    """What the API checks on the way in."""
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        raise Invalid(Problem(error.errors()[0]["msg"] + ".", name)) from None
