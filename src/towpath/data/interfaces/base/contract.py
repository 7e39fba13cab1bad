"""What every interface declares and does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from towpath.data.casting import TypeName, cast_columns
from towpath.sdk import Field, Rows, Settings, Step, StepError

Types = Annotated[
    dict[str, TypeName] | None, Field(description="Column types. Without one, a cell of a text format stays text.")
]
Mode = Literal["append", "replace", "merge"]


class ResourceSettings(Settings):
    types: Types = None


S = TypeVar("S", bound=ResourceSettings)


class Interface(ABC, Generic[S]):
    """One resource, for one step or job. The first line of a subclass's docstring is its summary."""

    model: ClassVar[type[ResourceSettings]]
    example: ClassVar[Mapping[str, Any]]
    guarantee: ClassVar[str]
    limitations: ClassVar[Sequence[str]]
    extra: ClassVar[str] = ""
    client: ClassVar[str] = ""
    """The module that `extra` installs. Import it inside methods, so that all else works without it."""
    step_settings: ClassVar[Sequence[str]] = ("types",)
    """What a step may override. Never anything that says where the resource is, or who asks."""
    one_of: ClassVar[Sequence[str]] = ()
    """Settings of which a resource has exactly one."""
    as_bytes = False
    """For files: they are read for `decode` or written from `encode`, whatever their names and settings say."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @property
    @abstractmethod
    def address(self) -> str:
        """Names the place in messages, and orders what is published there. It is stored, so it holds no secret."""

    @abstractmethod
    def read(self, step: Step) -> Rows:
        """One consistent state of the source, as at least one batch, each with `ORIGIN` last."""

    @abstractmethod
    def write(self, rows: Rows, step: Step) -> None:
        """Stage batches that have `ORIGIN`. Nobody sees them until the run publishes."""

    @abstractmethod
    def ping(self) -> str:
        """Connect, change nothing, and say in a sentence what is there. A place that is still empty is no failure."""

    def explain(self, error: Exception) -> StepError | None:
        """Our own words for an error of the client, whose text may quote cells or passwords. None for any other."""
        return None

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, StepError) or not (explained := self.explain(error)):
                raise
            raise explained from None

    def typed(self, rows: Rows, step: Step) -> Rows:
        types = self.settings.types
        return (cast_columns(batch, types, step) for batch in rows) if types and not self.as_bytes else rows
