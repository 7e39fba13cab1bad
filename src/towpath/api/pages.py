"""The web app's files. They hold no data, so they need no login."""

from mimetypes import guess_type
from pathlib import Path

from starlette.responses import FileResponse, Response
from starlette.types import Scope

STATIC = Path(__file__).with_name("static")
_NOT_PAGES = ("/api/", "/metrics", "/openapi.json", "/assets/")


class Pages:
    def __init__(self) -> None:
        self._assets = {f"/assets/{path.name}": path for path in (STATIC / "assets").glob("*") if path.suffix != ".gz"}

    def response(self, scope: Scope, accept: str, accept_encoding: str) -> Response | None:
        """An asset by its exact path, or the app itself when a browser opens any other address."""
        if scope["method"] not in ("GET", "HEAD"):
            return None
        if asset := self._assets.get(scope["path"]):
            # An asset's name changes with its content.
            headers = {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
            if "gzip" in accept_encoding:
                return FileResponse(
                    f"{asset}.gz", headers=headers | {"Content-Encoding": "gzip"}, media_type=guess_type(asset)[0]
                )
            return FileResponse(asset, headers=headers)
        opened = scope["path"] in ("/", "/login") or (
            "text/html" in accept and not scope["path"].startswith(_NOT_PAGES)
        )
        return FileResponse(STATIC / "index.html") if opened else None
