"""The application: the node's operations, and the few routes that are HTTP's own."""

import warnings
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp

from towpath.api import problems
from towpath.api.exposure import Exposure
from towpath.api.guard import Guard
from towpath.api.metrics import Metrics
from towpath.api.routes import add_route, route_class
from towpath.api.sign_on import COOKIE, set_session
from towpath.errors import Forbidden, TowpathError, Unauthenticated
from towpath.node.node import Node
from towpath.node.operation import all_operations
from towpath.node.operations.accounts import log_in
from towpath.node.sign_on import offered
from towpath.views.access import Identity, Login, LoginProvider, Redemption, Session
from towpath.views.protocol import PREFIX


def create_app(node: Node, exposure: Exposure) -> ASGIApp:
    return Guard(create_api(node, exposure), node, exposure)


def create_api(node: Node, exposure: Exposure) -> FastAPI:
    # FastAPI silences this for its own use of pydantic, but our models are built later, on first use.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value 'body'")
    errors: dict[int | str, dict[str, Any]] = {"default": {"model": problems.Problem, "description": "An error."}}
    app = FastAPI(openapi_url=None, redirect_slashes=False, responses=errors)
    for kind in (TowpathError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, problems.handle)
    # Routes are tried in order, and runs and transfers are what is asked most.
    for operation in sorted(
        all_operations(), key=lambda each: not ("/runs" in each.route or "/transfers" in each.route)
    ):
        add_route(app, node, operation)
    metrics = Metrics(node)

    async def login(request: Request, response: Response, body: Login | Redemption) -> Session:
        """With a name and a password, or with a one-time link's code and a new password."""
        session = await log_in(node, body, request.client.host if request.client else "local")
        set_session(response, session, exposure)
        return session

    async def current_login(request: Request) -> Identity | None:
        """Whose session the cookie is, or null."""
        try:
            actor = node.accounts.actor(request.cookies.get(COOKIE, ""))
        except Unauthenticated:
            return None
        return Identity(name=actor.name, role=actor.role)

    async def login_providers() -> list[LoginProvider]:
        """The providers of single sign-on."""
        return offered(node)

    async def health(request: Request) -> Response:
        node.require_open()
        return JSONResponse({"status": "ok"})

    async def scrape(request: Request) -> Response:
        _refuse_hook_tokens(request)
        return Response(metrics.scrape(), media_type=CONTENT_TYPE_LATEST)

    async def openapi(request: Request) -> Response:
        _refuse_hook_tokens(request)
        return JSONResponse(describe(app))

    for method, ending, handler in (
        ("POST", "", login),
        ("GET", "", current_login),
        ("GET", "/providers", login_providers),
    ):
        app.router.add_api_route(
            f"{PREFIX}/login{ending}",
            handler,
            methods=[method],
            operation_id=handler.__name__,
            tags=["accounts"],
            openapi_extra={"security": []},
            route_class_override=route_class(None),
        )
    for path, endpoint in {"/healthz": health, "/metrics": scrape, "/openapi.json": openapi}.items():
        app.router.add_route(path, endpoint, methods=["GET"], include_in_schema=False)
    return app


def _refuse_hook_tokens(request: Request) -> None:
    if hook := request.scope["actor"].hook:
        raise Forbidden(f"This token is only for the webhook '{hook}'.")


@cache
def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="Towpath", version=version("towpath"), routes=app.routes)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    for route in (route for methods in document["paths"].values() for route in methods.values()):
        route["responses"].pop("422", None)  # FastAPI's own shape for it, which is never sent.
        error = route["responses"]["default"]
        error["content"] = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return document
