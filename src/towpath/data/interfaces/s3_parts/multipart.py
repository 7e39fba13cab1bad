"""The requests of a multipart upload. The client hides an upload's id, so no other process could complete its own."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from hashlib import sha256
from html import escape, unescape
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from ssl import SSLContext
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode, urlsplit

from towpath.data.interfaces.base.network import verifying_context
from towpath.data.interfaces.s3_parts.answers import Failed, element
from towpath.data.interfaces.s3_parts.signing import authorization
from towpath.definitions.fields import seconds

if TYPE_CHECKING:
    from towpath.data.interfaces.s3 import S3Settings

_PAUSES = (0.1, 0.3, 1.0)
_MOST_ANSWER_BYTES = 1 << 20


class Multipart:
    def __init__(self, settings: "S3Settings") -> None:
        self._settings = settings
        self._server = urlsplit(settings.bucket_url)
        self._path = f"{self._server.path}/{quote(settings.path)}"

    def create(self, metadata: Mapping[str, str]) -> str:
        headers = {f"x-amz-meta-{name}": value for name, value in metadata.items()}
        if not (upload := unescape(element("UploadId", self._patiently("POST", {"uploads": ""}, b"", headers)[1]))):
            raise Failed("<Code>NoUploadId</Code>", 200)
        return upload

    def put(self, upload: str, number: int, part: bytes) -> str:
        """The part's tag."""
        return self._patiently("PUT", {"partNumber": str(number), "uploadId": upload}, part, {})[0].getheader(
            "ETag", ""
        )

    def complete(self, upload: str, tags: Sequence[str], *, replaces: bool) -> None:
        """It is tried once, since only the caller knows what a lost answer means."""
        listed = "".join(
            f"<Part><PartNumber>{number}</PartNumber><ETag>{escape(tag)}</ETag></Part>"
            for number, tag in enumerate(tags, 1)
        )
        body = f"<CompleteMultipartUpload>{listed}</CompleteMultipartUpload>".encode()
        try:
            answer = self._request("POST", {"uploadId": upload}, body, {} if replaces else {"if-none-match": "*"})[1]
        except Failed as failure:
            if replaces or failure.code != "NotImplemented":
                raise
            return self.complete(upload, tags, replaces=True)
        # The status is sent before the work is done.
        if "</CompleteMultipartUploadResult>" not in answer:
            raise Failed(answer)
        return None

    def abort(self, upload: str) -> None:
        try:
            self._patiently("DELETE", {"uploadId": upload}, b"", {})
        except Failed as failure:
            if failure.code != "NoSuchUpload":
                raise

    def _patiently(
        self, verb: str, query: dict[str, str], body: bytes, headers: dict[str, str]
    ) -> tuple[HTTPResponse, str]:
        for pause in _PAUSES:
            try:
                return self._request(verb, query, body, headers)
            except Failed as failure:
                if 0 < failure.status < 500 and failure.status not in (408, 429) and failure.code != "RequestTimeout":
                    raise
            time.sleep(pause)
        return self._request(verb, query, body, headers)

    def _request(
        self, verb: str, query: dict[str, str], body: bytes, headers: dict[str, str]
    ) -> tuple[HTTPResponse, str]:
        target = f"{self._path}?{urlencode(sorted(query.items()), quote_via=quote)}"
        try:
            with closing(self._connect()) as connection:
                connection.request(verb, target, body, self._signed(verb, target, body, headers))
                answer = connection.getresponse()
                text = answer.read(_MOST_ANSWER_BYTES).decode(errors="replace")
        except (OSError, HTTPException, ValueError) as error:
            raise Failed(str(error)) from None
        if answer.status >= 300:
            raise Failed(f"{answer.status} {answer.reason} {text}", answer.status)
        return answer, text

    def _signed(self, verb: str, target: str, body: bytes, headers: dict[str, str]) -> dict[str, str]:
        own = self._settings
        headers = headers | {"host": self._server.netloc}
        if not (own.access_key_id and own.secret_access_key):
            return headers
        headers["x-amz-date"] = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers["x-amz-content-sha256"] = sha256(body).hexdigest()
        if own.session_token:
            headers["x-amz-security-token"] = own.session_token
        signature = authorization(verb, target, headers, own.region, own.access_key_id, own.secret_access_key)
        return headers | {"authorization": signature}

    def _connect(self) -> HTTPConnection:
        patience = seconds(self._settings.timeout)
        if self._server.scheme == "http":
            return HTTPConnection(self._server.netloc, timeout=patience)
        return HTTPSConnection(self._server.netloc, timeout=patience, context=self._tls)

    @cached_property
    def _tls(self) -> SSLContext:
        return verifying_context(self._settings.ca_file)
