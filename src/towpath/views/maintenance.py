from datetime import datetime
from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model
from towpath.views.access import Password

HoldKind = Literal["contract", "offering", "rejects", "token", "user", "workflow"]


class BackupRequest(Model):
    passphrase: Password
    key_proof: str | None = Field(
        None,
        max_length=64,
        description="For a command in the node's home. It stands in for the passwords of encrypted definitions.",
    )


class BackupContents(Model):
    made_at: datetime
    version: str = Field(description="Of Towpath.")
    definitions: int = 0
    runs: int = 0
    secrets: int = 0
    files: int = Field(0, description="Of the spool.")
    missing: list[str] = Field([], description="Files of state or open rejects that the spool has lost.")


class Backup(Model):
    id: str
    name: str = Field(description="Of its file.")
    size: int
    contents: BackupContents


class HeldBack(Model):
    kind: HoldKind
    name: str
    reason: str
    last_sequence: int | None = Field(description="Of a workflow that collects, as the backup has it.")


class HoldRelease(Model):
    last_sequence: int | None = Field(None, ge=0, lt=10**15, description="The last that the workflow has really used.")


class Restored(Model):
    backup: BackupContents
    ended_runs: list[str]
    holds: list[HeldBack]
    warning: str | None = None


class KeyState(Model):
    fingerprint: str
    next_fingerprint: str | None = Field(description="Of the key that is prepared for the next rotation.")
    next_file: str
    needs_preparing: bool = Field(description="On PostgreSQL, a standby server must get the next key first.")


class Check(Model):
    name: str
    status: Literal["ok", "warning", "failed"]
    finding: str
    advice: str | None = None
