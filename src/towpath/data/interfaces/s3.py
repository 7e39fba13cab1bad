"""Objects in S3, or in a store that speaks its protocol."""

import re
import time
from collections.abc import Generator, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import field_validator, model_validator

from towpath.data.interfaces.base.read_ahead import PIECE_BYTES
from towpath.data.interfaces.base.remote import CaFile
from towpath.data.interfaces.base.remote_files import RemoteFiles, RemoteFileSettings
from towpath.data.interfaces.base.store import Entry, FileStore
from towpath.data.interfaces.s3_parts.answers import Failed
from towpath.data.interfaces.s3_parts.failures import explain
from towpath.data.interfaces.s3_parts.upload import AT_ONCE, INTENT, PART_BYTES, Upload, part_size
from towpath.definitions.fields import seconds
from towpath.errors import existing_output
from towpath.outside.s3 import s3_client
from towpath.sdk import Field, Rows, Secret, Step, StepError
from towpath.sdk.step import KEEPS_FILES, Intent

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta

_PAUSE_SECONDS = 5
_DOMAINS = {"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}
"""By the first part of a region's name."""


class S3Settings(RemoteFileSettings):
    bucket: Annotated[str, Field(pattern=r"^[\w.-]+$", description="The bucket's name.")]
    endpoint: Annotated[
        Annotated[str, Field(pattern=r"^https?://[^@\s]+$")] | None,
        Field(
            description="The URL of a store other than Amazon's. The bucket is added to its path, unless it holds"
            " `{bucket}`, as in `https://{bucket}.example.org`. With `http://`, nothing is encrypted."
        ),
    ] = None
    region: Annotated[str, Field(pattern=r"^[\w.-]+$", description="The bucket's region.")] = "us-east-1"
    access_key_id: Annotated[Secret | None, Field(description="Left out: requests are anonymous.")] = None
    secret_access_key: Annotated[Secret | None, Field(description="It goes with `access_key_id`.")] = None
    session_token: Annotated[Secret | None, Field(description="For temporary keys.")] = None
    ca_file: CaFile = None

    @field_validator("path")
    @classmethod
    def _is_a_key(cls, path: str) -> str:
        if {"", ".", ".."} & set(path.lstrip("/").split("/")):
            raise ValueError("name an object or a glob, such as in/*.csv, with no empty part, `.` or `..`")
        return path.lstrip("/")

    @model_validator(mode="after")
    def _has_both_keys_or_none(self) -> Self:
        if bool(self.access_key_id) != bool(self.secret_access_key):
            raise ValueError("Give both `access_key_id` and `secret_access_key`, or neither")
        return self

    @property
    def bucket_url(self) -> str:
        if self.endpoint:
            pattern = self.endpoint.rstrip("/") + "/{bucket}" * ("{bucket}" not in self.endpoint)
            return pattern.replace("{bucket}", self.bucket)
        host = f"s3.{self.region}.{_DOMAINS.get(self.region.partition('-')[0], 'amazonaws.com')}"
        # Amazon's certificates cover no name with a dot, and old buckets may have names that no host can.
        is_label = re.fullmatch(r"[a-z0-9-]{3,63}", self.bucket)
        return f"https://{self.bucket}.{host}" if is_label else f"https://{host}/{self.bucket}"


class Bucket(FileStore):
    def __init__(self, settings: S3Settings) -> None:
        self.client = s3_client(
            settings.bucket,
            region=settings.region,
            endpoint=settings.bucket_url,
            endpoint_names_bucket=True,
            keys=(settings.access_key_id, settings.secret_access_key, settings.session_token),
            certificates=Path(settings.ca_file).read_bytes() if settings.ca_file else b"",
            connect_seconds=seconds(settings.timeout),
            read_seconds=seconds(settings.timeout),
        )

    def stat(self, path: str) -> Entry | None:
        try:
            return _entry(self.client.head(path))
        except FileNotFoundError:
            return None

    def entries(self, folder: str, *, recursive: bool) -> Iterable[Entry]:
        if recursive:
            return (_entry(each) for page in self.client.list(folder or None, chunk_size=1000) for each in page)
        return map(_entry, self.client.list_with_delimiter(folder or None)["objects"])

    def find(self, pattern: str) -> list[Entry]:
        """Consoles mark a folder by an empty object `name/`, which the client lists as `name`."""
        found = super().find(pattern)
        return [each for each in found if each.size or ((own := self.stat(each.path)) and not own.size)]

    def open(self, entry: Entry) -> Generator[bytes]:
        """A store hangs up on a reader that pauses, as a slow step makes it. It then goes on where it was."""
        from obstore.exceptions import BaseError

        options: GetOptions = {"if_match": entry.version} if entry.version else {}
        position = 0
        while True:
            pieces, has_paused = self.client.get(entry.path, options=options).stream(PIECE_BYTES), False
            try:
                for piece in pieces:
                    position, since = position + len(piece), time.monotonic()
                    yield bytes(piece)
                    has_paused |= time.monotonic() - since > _PAUSE_SECONDS
                return
            except (BaseError, OSError):
                if not (has_paused and entry.version and position < entry.size):
                    raise
            options["range"] = {"offset": position}

    def upload(self, file: Path, path: str, metadata: dict[str, str] | None = None) -> None:
        self.client.put(path, file, attributes=metadata, chunk_size=part_size(file), max_concurrency=AT_ONCE)

    def rename(self, path: str, new_path: str) -> None:
        """A copy and a delete, so it is not atomic. Amazon copies up to 5 GB."""
        self.client.rename(path, new_path)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.client.delete(path)


def _entry(found: "ObjectMeta") -> Entry:
    return Entry(found["path"], found["size"], found["last_modified"].timestamp(), found["e_tag"] or "")


class S3(RemoteFiles[S3Settings]):
    """Objects in Amazon S3, or in a store that speaks its protocol."""

    model = S3Settings
    extra, client = "s3", "obstore"
    example = {
        "bucket": "billing",
        "path": "in/*.csv",
        "region": "eu-west-1",
        "access_key_id": "${secrets.s3_key_id}",
        "secret_access_key": "${secrets.s3_secret}",
    }
    guarantee = (
        "An object appears whole or not at all, when the run publishes. It waits in the spool, and from 8 MB on also as"
        " the parts of an unfinished upload, which nobody can read. It has the intent's id in its metadata, so that"
        " recovery does not upload it again. Under `collect` it replaces no object and appears once."
    )
    limitations = [
        "Keys come only from the resource: never from `AWS_…` variables, a profile or an instance's role.",
        "Outside `collect`: if a crash follows the publishing at once, and the object is moved or replaced before"
        " recovery, it is sent again.",
        "Removing the parts of a failed run needs `s3:AbortMultipartUpload`, and a crash may still leave some. Give the"
        " bucket a rule that removes them after a day or more.",
        "Under `collect`, an object is sent again in one case: the answer to its last request is lost, recovery comes"
        " 23 hours or more after the upload began, and the object has been taken away. Its upload may have expired.",
        "Under `collect`, an object has at most 440 GB.",
        "Amazon's directory buckets are not supported, and `region` must be the bucket's own.",
        "Archiving an object copies it, which Amazon does up to 5 GB.",
        "A glob fails in a folder that holds a key with `//`, a part `.` or `..`, or a control character.",
        "Writes carry no `Content-MD5`, so Amazon refuses them where Object Lock has a default retention.",
        "Parquet, Arrow and xlsx are copied to the spool before they are read, also for a preview.",
        "The client follows a store's redirect, also to another host, which gets `session_token` but no signature.",
        "It is tested against MinIO, not against Amazon's own service.",
    ]

    @property
    def server(self) -> str:
        return self.settings.bucket_url if self.settings.endpoint else f"s3://{self.settings.bucket}"

    def connect(self) -> Bucket:
        return Bucket(self.settings)

    def ping(self) -> str:
        from obstore.exceptions import BaseError

        # Asking for one object does not tell a missing bucket from a missing key. But not everyone may list.
        try:
            next(iter(self.connect().client.list(self.settings.path, chunk_size=1)), None)
        except BaseError as error:
            if "<Code>AccessDenied<" not in str(error):
                raise
        return super().ping()

    def is_unchanged(self, store: FileStore, entry: Entry) -> bool:
        return True  # The request named the version.

    def stage(self, rows: Rows, intent: Intent, step: Step) -> None:
        """S3 has no rename, and a copy would write everything twice. But it hides an upload until it is completed."""
        keeps_files, upload = intent.facts.get(KEEPS_FILES), self._upload(intent)
        with upload.sending():
            self.encode(upload.following(rows), intent, step)
            if keeps_files:
                self._refuse_other_object(intent)
                upload.finish()
            elif intent.file.stat().st_size >= PART_BYTES:
                with suppress(Failed):  # Publishing sends it all again, and says so if that fails too.
                    upload.finish()

    def publish(self, intent: Intent) -> None:
        if intent.repeat and self._writer() == intent.id:
            return
        upload = self._upload(intent)
        if intent.facts.get(KEEPS_FILES):
            self._publish_once(upload, intent)
            return
        if upload.is_ready:
            with suppress(Failed):
                upload.complete()
                return
            if self._writer() == intent.id:
                return
        upload.give_up()
        self.connect().upload(intent.file, self.settings.path, {INTENT: intent.id})

    def _publish_once(self, upload: Upload, intent: Intent) -> None:
        self._refuse_other_object(intent)
        try:
            upload.complete_once()
        except Failed as failure:
            if failure.code != "PreconditionFailed":
                raise
            if self._writer() != intent.id:  # An earlier try may have ended only now.
                raise existing_output(self.address) from None

    def discard(self, intent: Intent) -> None:
        self._upload(intent).abort()

    def _upload(self, intent: Intent) -> Upload:
        from towpath.data.interfaces.s3_parts.multipart import Multipart

        return Upload(Multipart(self.settings), intent)

    def _writer(self) -> str | None:
        """The id of the intent that wrote the object, if any did. None if there is no object to be seen."""
        from obstore.exceptions import PermissionDeniedError

        with suppress(FileNotFoundError, PermissionDeniedError):
            return self.connect().client.get(self.settings.path, options={"head": True}).attributes.get(INTENT, "")
        return None

    def _refuse_other_object(self, intent: Intent) -> None:
        if self._writer() not in (None, intent.id):
            raise existing_output(self.address)

    def explain(self, error: Exception) -> StepError | None:
        from obstore.exceptions import BaseError, PreconditionError

        if not isinstance(error, BaseError | OSError | Failed) or getattr(error, "errno", None):
            return None
        if isinstance(error, PreconditionError | FileNotFoundError) and "<Code>NoSuchBucket<" not in str(error):
            return self.changed(self.settings.path)
        return explain(str(error), self.server, self.address)


INTERFACE = S3
