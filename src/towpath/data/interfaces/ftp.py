"""Files on an FTP server."""

import ftplib
from typing import Annotated

from pydantic import field_validator

from towpath.data.interfaces.base.folder_tree import Refused
from towpath.data.interfaces.base.network import connection_failed, explain_connection
from towpath.data.interfaces.base.remote import CaFile
from towpath.data.interfaces.base.remote_files import RemoteFiles, RemoteFileSettings
from towpath.data.interfaces.base.store import FileStore
from towpath.data.interfaces.ftp_parts.store import FtpStore
from towpath.sdk import Field, Secret, StepError


class FtpSettings(RemoteFileSettings):
    host: Annotated[str, Field(pattern=r"^[\w.:-]+$", description="The server's name or address.")]
    port: Annotated[int, Field(ge=1, le=65535, description="The server's port.")] = 21
    user: Annotated[str, Field(min_length=1, description="Who logs in.")] = "anonymous"
    password: Annotated[Secret | None, Field(description="The user's password.")] = None
    tls: Annotated[
        bool, Field(description="Encrypt the login and the data, and verify the server's certificate and name.")
    ] = True
    ca_file: CaFile = None

    @field_validator("path")
    @classmethod
    def _is_one_line(cls, path: str) -> str:
        if {"\r", "\n"} & set(path):
            raise ValueError("FTP cannot carry a line break in a file's name")
        return path


class Ftp(RemoteFiles[FtpSettings]):
    """Files on an FTP server, by default with explicit TLS (FTPS)."""

    model = FtpSettings
    example = {
        "host": "files.example.org",
        "user": "towpath",
        "password": "${secrets.ftp_password}",
        "path": "in/*.csv",
    }
    guarantee = (
        "Exactly once. A file is uploaded under a hidden name beside its place, and appears whole by a rename. A"
        " transfer counts only if the server confirms it and the sizes agree."
    )
    limitations = [
        "Where a rename cannot replace a file, the old one is first renamed to `.towpath-….old`, so for a moment there"
        " is none. If the write is cut there, it is moved back when the write is discarded.",
        "Writing needs the rights to rename and delete, and names that start with a dot. A new file gets the server's"
        " default permissions.",
        "Data connections are passive and go to `host`, whatever address the server names. There is no active mode,"
        " implicit TLS (port 990) or client certificate.",
        "The server needs `MLST` or `SIZE`. Without `MLSD`, a glob costs two requests a file.",
        "FTP answers alike for what is missing and what the user may not see, so both count as missing. A glob"
        " fails at a folder that is listed but cannot be entered.",
        "A glob fails if the server says in English that it has cut a listing short, as Pure-FTPd does at 10,000.",
        "Most servers' times have whole seconds, so a change that keeps both the size and the second goes unnoticed.",
        "Parquet, Arrow and xlsx are copied to the spool before they are read, also for a preview.",
        "It is tested against pyftpdlib, which also stands in for servers without `MLSD` or that demand session reuse.",
    ]

    @property
    def server(self) -> str:
        return f"ftp://{self.settings.user}@{self.settings.host}:{self.settings.port}"

    def connect(self) -> FileStore:
        return FtpStore(self.settings, self.server)

    def explain(self, error: Exception) -> StepError | None:
        settings = "`host`, `port`, the server's passive ports"
        if isinstance(error, Refused):
            return error.at(self.address)
        if isinstance(error, ftplib.Error):
            return connection_failed(self.server, settings)
        return explain_connection(error, self.server, settings)


INTERFACE = Ftp
