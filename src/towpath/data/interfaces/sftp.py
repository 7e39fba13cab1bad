"""Files on an SSH server."""

from typing import Annotated, Self

from pydantic import field_validator, model_validator

from towpath.data.interfaces.base.folder_tree import Refused
from towpath.data.interfaces.base.network import connection_failed, explain_connection
from towpath.data.interfaces.base.remote_files import RemoteFiles, RemoteFileSettings
from towpath.data.interfaces.base.store import FileStore
from towpath.data.interfaces.sftp_parts.host_keys import trusted_keys
from towpath.sdk import Field, Secret, StepError


class SftpSettings(RemoteFileSettings):
    host: Annotated[str, Field(pattern=r"^[\w.:-]+$", description="The server's name or address.")]
    port: Annotated[int, Field(ge=1, le=65535, description="The server's port.")] = 22
    host_key: Annotated[
        str | None,
        Field(
            description="The server's key, as a SHA256 fingerprint or a line of known_hosts; several on a line each."
            " Without it, `towpath ping` shows the server's key and nothing logs in."
        ),
    ] = None
    user: Annotated[str, Field(min_length=1, description="Who logs in.")]
    password: Annotated[Secret | None, Field(description="The user's password.")] = None
    private_key: Annotated[Secret | None, Field(description="The text of an Ed25519, ECDSA or RSA key.")] = None
    passphrase: Annotated[Secret | None, Field(description="For an encrypted `private_key`.")] = None

    @field_validator("host_key")
    @classmethod
    def _names_keys(cls, text: str | None) -> str | None:
        trusted_keys(text or "")
        return text

    @model_validator(mode="after")
    def _has_a_login(self) -> Self:
        if not (self.password or self.private_key):
            raise ValueError("Give `password` or `private_key`")
        return self


class Sftp(RemoteFiles[SftpSettings]):
    """Files on an SSH server."""

    model = SftpSettings
    extra, client = "sftp", "paramiko"
    example = {
        "host": "files.example.org",
        "host_key": "SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU",
        "user": "towpath",
        "private_key": "${secrets.sftp_key}",
        "path": "in/*.csv",
    }
    guarantee = (
        "Exactly once. A file is uploaded under a hidden name beside its place, and appears whole by a rename that"
        " keeps the permissions of the file it replaces. A file that changes while it is read fails the step."
    )
    limitations = [
        "On a server without `posix-rename`, the old file is first renamed to `.towpath-….old`, so for a moment there"
        " is none. If the write is cut there, it is moved back when the write is discarded.",
        "The login comes only from the resource: never from `~/.ssh`, an agent or an SSH configuration. There are no"
        " jump hosts, SSH certificates, CBC ciphers or SHA-1 signatures.",
        "The host's name in a line of known_hosts is not compared: every key in `host_key` is accepted.",
        "Times have whole seconds, so a change that keeps both the size and the second goes unnoticed.",
        "A glob follows links to files, but not to folders.",
        "Parquet, Arrow and xlsx are copied to the spool before they are read, also for a preview.",
        "It is tested against OpenSSH; passwords only against a stand-in built on paramiko.",
    ]

    @property
    def server(self) -> str:
        return f"sftp://{self.settings.user}@{self.settings.host}:{self.settings.port}"

    def connect(self) -> FileStore:
        from towpath.data.interfaces.sftp_parts.store import SftpStore

        return SftpStore(self.settings, self.server)

    def explain(self, error: Exception) -> StepError | None:
        from paramiko import SFTPError, SSHException
        from paramiko.ssh_exception import IncompatiblePeer

        if isinstance(error, Refused):
            return error.at(self.address)
        if isinstance(error, IncompatiblePeer):
            return StepError(f"{self.server} offers no algorithm that is still considered safe. It needs an update.")
        if isinstance(error, SSHException | SFTPError) or (type(error) is OSError and not error.errno):
            return connection_failed(self.server, "`host`, `port`, that the server offers SFTP,")
        return explain_connection(error, self.server, "`host`, `port`")


INTERFACE = Sftp
