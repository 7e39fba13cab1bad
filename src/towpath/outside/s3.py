"""The S3 client of resources and of the spool."""

from datetime import timedelta
from typing import TYPE_CHECKING

from towpath.outside.environment import without_variables

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig, S3Config, S3Store

_NO_LIMIT = timedelta(days=7)


def s3_client(
    bucket: str,
    *,
    region: str,
    endpoint: str,
    keys: tuple[str | None, str | None, str | None],
    certificates: bytes,
    connect_seconds: float,
    read_seconds: float,
    retry_seconds: float = _NO_LIMIT.total_seconds(),
    prefix: str = "",
    endpoint_names_bucket: bool = False,
) -> "S3Store":
    """`keys` are the id, the secret and the session's token. Without the first two, requests are anonymous."""
    from obstore.store import S3Store

    config: S3Config = {"region": region, "virtual_hosted_style_request": endpoint_names_bucket}
    key_id, secret, token = keys
    if key_id and secret:
        config |= {"access_key_id": key_id, "secret_access_key": secret}
    else:
        config["skip_signature"] = True  # Or it would ask the cloud's metadata service for keys.
    if token:
        config["session_token"] = token
    if endpoint:
        config["endpoint"] = endpoint
    options: ClientConfig = {
        "allow_http": endpoint.startswith("http:"),
        "connect_timeout": timedelta(seconds=connect_seconds),
        "read_timeout": timedelta(seconds=read_seconds),
        "timeout": _NO_LIMIT,  # This one covers a whole download, however well that goes.
    }
    if certificates:
        options["root_certificate"] = certificates
    retries: RetryConfig = {"max_retries": 3, "retry_timeout": timedelta(seconds=retry_seconds)}
    with without_variables(r"AWS_.*|.*_PROXY"):
        return S3Store(bucket, prefix=prefix or None, config=config, client_options=options, retry_config=retries)
