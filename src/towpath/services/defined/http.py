"""A remote HTTP service: rows go out as JSON, and its answer takes their place."""

import io
import json
import uuid
from contextlib import closing
from hashlib import sha256
from itertools import chain
from typing import Any, NoReturn

import httpx2
import msgspec
import polars as pl

from towpath.data import formats
from towpath.data.interfaces.http_parts.failures import BadStatus
from towpath.data.interfaces.http_parts.session import Session
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.data.interfaces.http_parts.writing import of_one_size
from towpath.sdk import ORIGIN, Rows, Settings, Step, StepError, service

MAX_ANSWER_BYTES = 256 * 2**20


class Endpoint(HttpSettings):
    rowwise: bool = False


class CallSettings(Settings):
    fixed: Endpoint
    settings: dict[str, Any]


class _Answer(msgspec.Struct):
    rows: list[msgspec.Raw]


@service(raw=True)
def call(rows: Rows, *, given: CallSettings, step: Step) -> Rows:
    fixed, first = given.fixed, next(rows)
    batches = chain([first], rows)
    origins = first[ORIGIN].clear()
    # Any answer may bring a new column or type, so all are read as one file.
    answers = step.scratch / "answers.json"
    with closing(Session(fixed)) as session, session.explaining(), answers.open("wb") as file:
        file.write(b"[")
        for index, batch in enumerate(
            of_one_size(batches, fixed.batch_rows) if fixed.rowwise else [pl.concat(batches)]
        ):
            records = _exchange(session, _request(batch, given.settings), f"{step.idempotency_key}/{index}")
            if fixed.rowwise and len(records) != batch.height:
                raise StepError(
                    f"{fixed.shown_url} answered {batch.height:,} rows with {len(records):,}. A row-wise service"
                    " gives one row for each, in order. If this one does not, leave out `rowwise`."
                )
            file.writelines([b",\n" * bool(records and file.tell() > 1), b",\n".join(records)])
            origins.append(batch[ORIGIN])
        file.write(b"]")
    if fixed.rowwise and origins.is_empty():
        yield first
        return

    def refuse(position: int, text: str, reason: str) -> NoReturn:
        raise StepError(f"Record {position:,} of what {fixed.shown_url} answered: {reason}.")

    source = formats.Source(answers, f"the answer of {fixed.shown_url}", lambda: step.scratch, step.progress, refuse)
    for batch in formats.read(source, formats.ReadSettings(format="json", compression="none")):
        yield batch.with_columns(origins.gather(batch[ORIGIN] - 1)) if fixed.rowwise else batch.drop(ORIGIN)


def _request(rows: pl.DataFrame, settings: dict[str, Any]) -> bytes:
    body = io.BytesIO()
    body.write(b'{"settings":' + msgspec.json.encode(settings) + b',"rows":')
    formats.write(iter([rows.drop(ORIGIN)]), body, "rows.json", formats.WriteSettings())
    body.write(b"}")
    return body.getvalue()


def _exchange(session: Session, body: bytes, key: str) -> list[msgspec.Raw]:
    place = session.settings.shown_url
    # With other rows, a retry must not reuse a key: the server would give the answer to the earlier ones.
    digest = sha256(json.dumps(key).encode() + body).digest()
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    headers["Idempotency-Key"] = str(uuid.UUID(bytes=digest[:16], version=4))
    content = bytearray()

    def receive(response: httpx2.Response) -> None:
        content.clear()
        for piece in response.iter_bytes():
            content.extend(piece)
            if len(content) > MAX_ANSWER_BYTES:
                raise StepError(f"{place} answered with over {MAX_ANSWER_BYTES >> 20} MB. Use smaller batches.")

    status = session.post(body, headers, receive)
    if 300 <= status < 400:
        raise StepError(f"{place} answered with a redirect, which is never followed. Put its address in `url`.")
    if status not in (200, 201):
        error = BadStatus(status, place)
        raise StepError(str(error).replace("resource's", "service's"), retryable=error.retryable)
    try:
        answer = msgspec.json.decode(content, type=_Answer | list[msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise StepError(f'{place} must answer with JSON: {{"rows": [...]}}, or the list alone.') from None
    return answer.rows if isinstance(answer, _Answer) else list(answer)
