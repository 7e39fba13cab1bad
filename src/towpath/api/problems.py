"""Errors as `application/problem+json`."""

import math
from dataclasses import asdict
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from towpath import errors
from towpath.definitions.document import field_name
from towpath.views.protocol import STATUSES

MEDIA_TYPE = "application/problem+json"


class Mistake(BaseModel):
    message: str
    field: str
    file: str
    line: int | None


class Problem(BaseModel):
    title: str
    status: int
    detail: str
    problems: list[Mistake] = []
    locked: list[str] = Field([], description="With status 423: each `kind/name` whose password it takes.")


def problem_response(error: Exception) -> JSONResponse:
    headers: dict[str, str] = {}
    if isinstance(error, RequestValidationError):
        # Not the input itself, which may be a password.
        found = [errors.Problem(f"{each['msg']}.", field_name(each["loc"][1:])) for each in error.errors()[:50]]
        error = errors.Invalid(*found)
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, errors.TowpathError):
        status, detail = next(code for kind, code in STATUSES.items() if isinstance(error, kind)), str(error)
    else:
        status, detail = 500, "Towpath met an unexpected fault. The server's log has it."
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status in (429, 503):
        headers["Retry-After"] = str(math.ceil(getattr(error, "seconds", 1)))
    content = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    problems = {"problems": list(map(asdict, error.problems))} if isinstance(error, errors.Invalid) else {}
    locked = {"locked": error.locked} if isinstance(error, errors.Locked) else {}
    return JSONResponse(content | problems | locked, status, headers, MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> JSONResponse:
    return problem_response(error)
