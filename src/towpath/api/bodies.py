"""Reading a request's JSON or YAML within limits."""

from typing import Any

import msgspec
from starlette.requests import Request

from towpath.definitions import yaml_text
from towpath.errors import Invalid, TooLarge
from towpath.outside.bodies import read_at_most

MAX_BYTES = 2 * yaml_text.MAX_BYTES
MAX_BYTES_UNAUTHENTICATED = 2**14

# A number that a float would change stays text, as it does in YAML.
_decoder = msgspec.json.Decoder(float_hook=yaml_text.plain_value)


class ParsedRequest(Request):
    """A request whose body has been read and checked."""

    raw: bytes
    parsed: Any

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


async def parsed(request: Request) -> ParsedRequest:
    limit = MAX_BYTES if "actor" in request.scope else MAX_BYTES_UNAUTHENTICATED
    refusal = TooLarge(f"This request may have {limit:,} bytes. Send data as an upload.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    raw = await read_at_most(limit, request.stream(), refusal)
    others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    result = ParsedRequest(
        {**request.scope, "headers": [*others, (b"content-type", b"application/json")]}, request.receive
    )
    result.raw = raw
    result.parsed = _value(raw, "yaml" in request.headers.get("content-type", "")) if raw else None
    return result


def _value(raw: bytes, is_yaml: bool) -> Any:
    too_deep = Invalid(f"A request may nest {yaml_text.MAX_DEPTH} levels deep.")
    try:
        if is_yaml:
            if len(documents := yaml_text.load(raw.decode("utf-8-sig"), "body")) != 1:
                raise Invalid("The body must be one YAML document. POST /api/v1/apply takes several.")
            return documents[0][0]
        level = [value := _decoder.decode(raw)]
    except RecursionError:
        raise too_deep from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(f"The body cannot be read: {error}.") from None
    for _ in range(yaml_text.MAX_DEPTH + 1):
        containers = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        )
        if not (level := [item for container in containers for item in container]):
            return value
    raise too_deep
