"""Reading a service's function: its spec for the planner, and how to call it for the runner."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cached_property
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import polars as pl
from pydantic import BaseModel, Field, PydanticUserError, create_model

from towpath.errors import StepError
from towpath.sdk.declaration import Declaration, PortsFrom, declaration_of
from towpath.sdk.settings import Settings
from towpath.sdk.step import Step

InputShape = Literal["frame", "lazy", "stream"]


def _shape(annotation: Any) -> InputShape | None:
    if annotation is pl.DataFrame:
        return "frame"
    if annotation is pl.LazyFrame:
        return "lazy"
    if get_origin(annotation) in (Iterator, Iterable, Generator) and get_args(annotation)[0] is pl.DataFrame:
        return "stream"
    return None


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.declared = declaration_of(function) or Declaration()
        self.inputs: dict[str, InputShape] = {}
        self.variadic = False
        self._step_argument: str | None = None
        self._bundle: tuple[str, type[Settings]] | None = None
        self._fields: dict[str, Any] = {}
        try:
            self._hints = get_type_hints(function, include_extras=True)
        except NameError as error:
            raise StepError(f"Its annotations cannot be read: {error}. Import that name at the top.") from None
        for parameter in inspect.signature(function).parameters.values():
            self._read(parameter)
        if self.declared.rowwise and (list(self.inputs.values()) != ["frame"] or self.variadic):
            raise StepError("A row-wise function takes exactly one pl.DataFrame.")

    def _read(self, parameter: inspect.Parameter) -> None:
        name, annotation = parameter.name, self._hints.get(parameter.name)
        if parameter.kind is parameter.VAR_KEYWORD:
            raise StepError(f"Name each setting instead of **{name}, so that they can be checked.")
        if parameter.kind is not parameter.KEYWORD_ONLY:
            shape = _shape(annotation or pl.DataFrame)
            if shape is None or (annotation is None and parameter.default not in (parameter.empty, None)):
                raise StepError(f"'{name}' is positional, so it is an input. To make it a setting, put `*,` before it.")
            self.inputs[name] = shape
            self.variadic = parameter.kind is parameter.VAR_POSITIONAL
        elif annotation is Step:
            self._step_argument = name
        elif isinstance(annotation, type) and issubclass(annotation, Settings):
            self._bundle = name, annotation
        else:
            default = ... if parameter.default is parameter.empty else parameter.default
            guessed = type(default) if isinstance(default, bool | int | float | str) else Any
            # Under an alias, a setting may have a name that pydantic reserves, such as `schema`.
            self._fields[f"setting_{name}"] = (annotation or guessed, Field(default, alias=name))

    @cached_property
    def _model(self) -> type[BaseModel]:
        if self._bundle and self._fields:
            raise StepError("A function takes its settings one by one or as one `Settings` object, not both.")
        return self._bundle[1] if self._bundle else create_model("Settings", __base__=Settings, **self._fields)

    @cached_property
    def outputs(self) -> list[str]:
        declared, result = self.declared.outputs, self._hints.get("return")
        if isinstance(declared, PortsFrom):
            return list(declared.fixed)
        if declared:
            return list(declared)
        if get_origin(result) is dict and _shape(get_args(result)[-1]):
            raise StepError("A function that returns several tables names them: @service(outputs=[...]).")
        if (
            self.inputs
            and result is not pl.DataFrame
            and getattr(result, "__name__", "") in ("list", "dict", "DataFrame")
        ):
            raise StepError("Rows are a Polars table. Return `pl.DataFrame(…)`, or None if it gives no rows.")
        unsaid = result is None and bool(self.inputs) and not self.only_has_effects
        gives_rows = unsaid or any(map(_shape, (result, *get_args(result))))
        return [""] if gives_rows or self.declared.passes_rows else []

    @cached_property
    def only_has_effects(self) -> bool:
        if "return" in self._hints or self.declared.publishes:
            return self._hints.get("return") is NoneType and not self.declared.publishes
        try:
            nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(self.function)))))
        except (OSError, TypeError, SyntaxError):
            return False
        if isinstance(nodes[1], ast.FunctionDef) and isinstance(nodes[1].body[-1], ast.Raise):
            return False  # It is not finished yet, and there is no telling what it will give.
        return not any(
            isinstance(n, ast.Return | ast.Yield | ast.YieldFrom | ast.Lambda) and getattr(n, "value", True)
            for n in nodes
        )

    def keywords(self, settings: dict[str, Any], step: Step) -> dict[str, Any]:
        keywords: dict[str, Any] = {self._step_argument: step} if self._step_argument else {}
        if self._bundle:
            keywords[self._bundle[0]] = self._model.model_validate(settings)
        elif self._fields:
            keywords |= {name.removeprefix("setting_"): value for name, value in self._model.model_validate(settings)}
        return keywords

    def spec(self) -> dict[str, Any]:
        """The fields of a `ServiceSpec`."""
        declared = self.declared
        return {
            "name": declared.name or self.function.__name__,
            "summary": (inspect.getdoc(self.function) or "").partition("\n")[0],
            "limitations": list(declared.limitations),
            "example": dict(declared.example),
            "settings": settings_schema(lambda: self._model),
            "inputs": list(self.inputs),
            "variadic": self.variadic,
            "outputs": self.outputs,
            "ports_from": declared.outputs.setting if isinstance(declared.outputs, PortsFrom) else None,
            "rowwise": declared.rowwise,
            "publishes": declared.publishes,
            "passes_rows": declared.passes_rows,
            "reports": list(declared.reports),
            "admin_only": declared.admin_only,
            "keeps_running": declared.keeps_running,
            "binds": declared.binds,
            "keeps_state": declared.keeps_state,
        }


def settings_schema(model: Callable[[], type[BaseModel]]) -> dict[str, Any]:
    try:
        schema = model().model_json_schema()
    except PydanticUserError:
        raise StepError(
            "A setting has a type that YAML cannot express. Use text, numbers, dates, paths, lists, dicts"
            " or pydantic models."
        ) from None
    schema.pop("description", None)
    return dict(_inlined(schema, schema.pop("$defs", {}), ()))


def _inlined(schema: Any, definitions: dict[str, Any], inside: tuple[str, ...]) -> Any:
    if isinstance(schema, list):
        return [_inlined(each, definitions, inside) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("$ref"), str):
        name = schema["$ref"].rpartition("/")[2]
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        # A type that contains itself is checked below that point by pydantic alone, in the worker.
        return rest if name in inside else _inlined(definitions[name] | rest, definitions, (*inside, name))
    return {
        key: value if key in ("default", "const", "enum") else _inlined(value, definitions, inside)
        for key, value in schema.items()
        if not (key == "title" and isinstance(value, str))
    }
