"""A definition as it was written, with what it takes to point at a mistake in it."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from towpath.definitions.fields import Definition
from towpath.definitions.kinds import KINDS
from towpath.definitions.service import PYTHON_REFERENCE
from towpath.definitions.spec import ServiceSpec
from towpath.definitions.workflow import Workflow
from towpath.definitions.yaml_text import Lines, Location
from towpath.errors import Invalid, Problem, suggest

AND_AUTHOR = ", "
"""Stands between the authors of one version. No account's name has it."""

_EXPECTED = {
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "list_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


@dataclass(eq=False)
class Document:
    data: Any
    base: str
    """The folder that its relative paths count from."""
    file: str = ""
    lines: Lines = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    """The text of each Python file that it names, and of the modules beside those that they import."""
    specs: dict[str, ServiceSpec] = field(default_factory=dict)
    """What a worker found out about each `FILE.py:FUNCTION`, and each service of a package."""
    version: int | None = None
    root: str | None = None
    """The folder that its paths may not leave, unless an admin wrote it."""
    follows_data_root: bool = False
    author: str = ""
    tables: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """Of an entity: those that each load's SQL reads, once known. They are stored with it, since parsing is slow."""
    kinds: ClassVar[Mapping[str, type[Definition]]] = KINDS

    @property
    def kind(self) -> str:
        return self.model.kind

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def model(self) -> Definition:
        """Its sound part, so that mistakes of every sort are found in one go. `problems` has the rest."""
        if self._checked[0] is None:
            raise Invalid(*self.problems)
        return self._checked[0]

    @property
    def designers(self) -> list[str]:
        """Its authors, unless an admin wrote it. A generated workflow can have several."""
        return self.author.split(AND_AUTHOR) if self.root else []

    @property
    def problems(self) -> list[Problem]:
        return self._checked[1]

    @cached_property
    def _checked(self) -> tuple[Definition | None, list[Problem]]:
        if not isinstance(self.data, dict):
            return None, [self.problem((), "A definition is a mapping with `kind` and `name`.")]
        kind = self.data.get("kind")
        if not isinstance(kind, str) or kind not in self.kinds:
            start = "A definition needs a `kind`." if kind is None else f"There is no kind '{kind}'."
            return None, [self.problem(("kind",), start + suggest(str(kind or ""), self.kinds, noun="kinds"))]
        try:
            return self.kinds[kind].model_validate(self.data), []
        except ValidationError as error:
            return _without_mistakes(self.kinds[kind], self.data, error), list(
                self._explain(self.kinds[kind], error.errors())
            )

    def problem(self, location: Location, message: str) -> Problem:
        known = (location[:length] for length in range(len(location), -1, -1))
        line = next((self.lines[prefix] for prefix in known if prefix in self.lines), None)
        origin = self.file or (f"{self.kind} {self.name}" if self.version else "")
        return Problem(message, field_name(location), origin, line)

    def python_references(self) -> Iterator[tuple[Location, str]]:
        """Every `FILE.py:FUNCTION` in it. The document may still be invalid."""
        if not isinstance(self.data, dict):
            return
        found: list[tuple[Location, Any]] = []
        if self.data.get("kind") == "service":
            found = [(("python",), self.data.get("python"))]
        elif self.data.get("kind") == "test":
            found = [(("service",), self.data.get("service"))]
        elif isinstance(steps := self.data.get("steps"), list):
            found = [(("steps", n, "uses"), step.get("uses")) for n, step in enumerate(steps) if isinstance(step, dict)]
        yield from ((at, text) for at, text in found if isinstance(text, str) and PYTHON_REFERENCE.fullmatch(text))

    def services(self) -> dict[str, Location]:
        """What the steps of a workflow use, and where each first does."""
        steps = self.model.steps if isinstance(self.model, Workflow) else []
        return {step.uses: ("steps", index, "uses") for index, step in reversed(list(enumerate(steps)))}

    def _explain(self, model: type[BaseModel], errors: list[ErrorDetails]) -> Iterable[Problem]:
        messages = {}
        for error in errors:
            location = tuple(part for part in error["loc"] if part != "[key]")
            messages[location] = _message(model, location, error)
        for location, message in messages.items():
            meant = f"Did you mean '{location[-1]}'?" if location else None
            siblings = (text for other, text in messages.items() if other[:-1] == location[:-1])
            # A misspelt key is one mistake, not an unknown key plus a missing one.
            if not (message == "This is required." and meant and any(meant in text for text in siblings)):
                yield self.problem(location, message)


def _without_mistakes(model: type[Definition], data: dict[str, Any], error: ValidationError) -> Definition | None:
    sound = deepcopy(data)
    # Inner ones first, while what holds them is still there.
    for location in sorted((each["loc"] for each in error.errors()), key=len, reverse=True):
        if location[:1] == ("steps",) and len(location) > 2:
            sound["steps"][location[1]].pop(location[2], None)
        elif location[:1] == ("params",) and len(location) > 1:
            sound["params"][location[1]] = {"type": "object", "default": None}
        elif location and location[0] != "params":
            sound.pop(str(location[0]), None)
    try:
        return model.model_validate(sound)
    except ValidationError:
        return None


def field_name(location: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _message(model: type[BaseModel], location: Location, error: ErrorDetails) -> str:
    match error["type"]:
        case "missing":
            return "This is required."
        case "extra_forbidden":
            hint = suggest(str(location[-1]), _keys_at(model, location[:-1]), noun="keys")
            if location[0] == "steps" and len(location) == 3 and "Did you mean" not in hint:
                hint = " A service's settings go under `with`."
            return f"There is no key '{location[-1]}'.{hint}"
        case "literal_error":
            allowed = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"'{error['input']}' is not possible here.{suggest(str(error['input']), allowed)}"
        case kind if kind in _EXPECTED:
            return f"This must be {_EXPECTED[kind]}."
        case _:
            return error["msg"].removeprefix("Value error, ").rstrip(".") + "."


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    annotations = {info.alias or name: info.annotation for name, info in model.model_fields.items()}
    if not location:
        return list(annotations)
    inner = _model_within(annotations.get(str(location[0])))
    # What is left may start with a list index or a mapping's key, which name no field.
    rest = location[1:] if inner is annotations.get(str(location[0])) else location[2:]
    return _keys_at(inner, rest) if inner else []


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)
