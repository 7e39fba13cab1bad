"""AWS Signature Version 4, for the few requests that the client has no call for."""

import hmac
from collections.abc import Mapping
from hashlib import sha256

_METHOD = "AWS4-HMAC-SHA256"


def authorization(verb: str, target: str, headers: Mapping[str, str], region: str, key_id: str, secret: str) -> str:
    """`target` is encoded and has its query in order. The headers are in lower case, with the date and body's hash."""
    path, _, query = target.partition("?")
    names, moment = sorted(headers), headers["x-amz-date"]
    lines = [verb, path, query, *(f"{name}:{headers[name]}" for name in names), "", ";".join(names)]
    request = sha256("\n".join([*lines, headers["x-amz-content-sha256"]]).encode()).hexdigest()
    scope = [moment[:8], region, "s3", "aws4_request"]
    signature = f"AWS4{secret}".encode()
    for text in (*scope, "\n".join([_METHOD, moment, "/".join(scope), request])):
        signature = hmac.digest(signature, text.encode(), "sha256")
    credential = "/".join([key_id, *scope])
    return f"{_METHOD} Credential={credential},SignedHeaders={';'.join(names)},Signature={signature.hex()}"
