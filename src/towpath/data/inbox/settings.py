import re
from typing import Annotated, Any, Literal, Self

from pydantic import WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from towpath.data.formats import ReadSettings
from towpath.data.interfaces.base.contract import Types
from towpath.definitions.fields import Duration
from towpath.sdk import Field, FilePath, Resource, Settings

_Pattern = Annotated[str, WithJsonSchema({"type": "string", "format": "regex"})]


class _Queueing(Settings):
    path: Annotated[FilePath | None, Field(description="A glob such as `inbox/*.csv`.")] = None
    resource: Annotated[
        Resource | None, Field(description="Files on disk, S3, SFTP or FTP. Default: what a `change` trigger watches.")
    ] = None
    archive: Annotated[
        FilePath | None,
        Field(description="The folder, on the same system, that each file is moved to when it is done."),
    ] = None
    delete: Annotated[bool, Field(description="Delete each file when it is done. By default it stays.")] = False
    order: Annotated[
        Literal["oldest", "name"] | None, Field(description="Default: `oldest`, or with `numbered`, `name`.")
    ] = None
    settle: Annotated[
        Duration | None,
        Field(description="How long a file must stay as it is. Default: 2s on disk, 15s on SFTP and FTP, none on S3."),
    ] = None
    parallel: Annotated[int, Field(ge=1, le=64, description="How many files are processed at once.")] = 4
    on_bad_file: Annotated[
        Literal["stop", "set_aside"],
        Field(description="Stop the queue, or keep the file in the error store and go on."),
    ] = "stop"
    set_aside: Annotated[
        FilePath | None, Field(description="A folder for bad files. It implies `on_bad_file: set_aside`.")
    ] = None
    duplicates: Annotated[
        Literal["skip", "process"], Field(description="What happens to a file with the content of an earlier one.")
    ] = "skip"
    duplicates_within: Annotated[Duration, Field(description="How long a file's content is remembered.")] = "90d"
    numbered: Annotated[
        _Pattern | None,
        Field(
            description="Finds the sender's number in a name, as a group. A group named `series` tells senders apart."
        ),
    ] = None
    on_gap: Annotated[Literal["alert", "stop"], Field(description="What a missing number does.")] = "alert"
    first_sequence: Annotated[int, Field(ge=0, le=10**15, description="The lowest `${batch.sequence}` to give.")] = 1
    digits: Annotated[int, Field(ge=0, le=18, description="Pads `${batch.sequence}` with zeros.")] = 0
    types: Types = None
    as_bytes: SkipJsonSchema[bool] = False

    @model_validator(mode="after")
    def _has_a_number(self) -> Self:
        if self.numbered and number_group(re.compile(self.numbered)) is None:
            raise ValueError(r"`numbered` needs a group around the digits, as in '_(\d+)\.csv'")
        return self


class CollectSettings(ReadSettings, _Queueing):
    def for_file(self, path: str) -> dict[str, Any]:
        """The settings that read one fetched file as its resource says."""
        of_resource = {key: value for key, value in (self.resource or {}).items() if key in _OF_CONTENT}
        return vars(self) | {"resource": of_resource | {"interface": "file", "path": path}}


_OF_CONTENT = {"types", *(field.alias or name for name, field in ReadSettings.model_fields.items())}


def number_group(pattern: re.Pattern[str]) -> int | None:
    return next((n for n in range(1, pattern.groups + 1) if n != pattern.groupindex.get("series")), None)
