"""Checking a step's settings, and noting which of them are filled in as its stage starts."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from towpath.definitions.command import HONOURED, INTERFACES, NEEDED, NEEDED_IN_STEP, RUNS_CODE
from towpath.definitions.document import Document
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid
from towpath.expressions import date_patterns, grok, lookups, sql
from towpath.jobs import Sql
from towpath.planning.conform import Conformer, Schema
from towpath.planning.plan import Binding, Settings

SECRET_ROOTS = ("secrets", "node")
_NEVER_LOOKED_UP = ("sql", "secret", "resource", "workflow")
_parse = lru_cache(2048)(sql.parse)
"""A workflow is planned again with each edit, and its SQL mostly stays. Nothing alters a tree."""


def _formats(schema: Any) -> set[str]:
    if isinstance(schema, dict):
        own = {schema["format"]} if isinstance(schema.get("format"), str) else set()
        return own.union(*map(_formats, schema.values()))
    return set().union(*map(_formats, schema)) if isinstance(schema, list) else set()


class SettingsChecker(Conformer):
    noun = "setting"

    def __init__(
        self,
        document: Document,
        complain: Callable[[Location, str], None],
        check_lookup: Callable[[str], None],
        find_resource: Callable[[str], Settings],
    ) -> None:
        super().__init__(complain)
        self._document, self._check_lookup, self._find_resource = document, check_lookup, find_resource
        self._found = Settings()
        self._given: set[str] = set()

    def check(self, values: dict[str, Any], schema: Schema) -> Settings:
        defaults = {
            name: each["default"]
            for name, each in schema.get("properties", {}).items()
            if isinstance(each.get("default"), str) and "${" in each["default"]
        }
        self._given = {name for name, value in values.items() if value is not None}
        self._found.values = self.conform(defaults | values, schema)
        return self._found

    def conform(self, value: Any, schema: Schema | bool, at: Location = ()) -> Any:
        if isinstance(schema, dict) and schema.get(RUNS_CODE):
            return Conformer(self.complain).conform(value, schema, at)
        try:
            if isinstance(value, dict) and any("${" in key for key in value):
                raise Invalid("A key cannot hold a look-up.")
            if isinstance(value, str) and "${" in value:
                return self._looked_up(value, schema if isinstance(schema, dict) else {}, at)
            return super().conform(value, schema, at)
        except Invalid as error:
            self.complain(at, str(error))
            return value

    def scalar(self, value: Any, schema: Schema, at: Location) -> Any:
        match schema.get("format", "") if isinstance(value, str) else "":
            case kind if kind.startswith("sql"):
                self._found.sql.append(parse_sql(value, kind, at, self.public_lookup))
            case "secret":
                if (lookups.whole(value) or "").partition(".")[0] not in SECRET_ROOTS:
                    raise Invalid(
                        "A secret does not belong in a definition. Write ${secrets.NAME} here, then run"
                        " `towpath secret set NAME` or set TOWPATH_SECRET_NAME."
                    )
                self._check_lookup(lookups.names(value)[0])
                self._found.bindings.append(Binding(list(at), "secret", value))
            case "path":
                self._bind("path", value, {}, at)
            case "remote-path":
                self._bind("remote-path", value, {}, at)
            case "resource":
                return self._resource(value, schema, at)
            case "date-pattern":
                date_patterns.parse(value)
            case "regex":
                _check_regex(value)
            case "text-pattern":
                grok.regex_of(value)
        return super().scalar(value, schema, at)

    def _looked_up(self, text: str, schema: Schema, at: Location) -> Any:
        text_branches = [each for each in schema.get("anyOf", [schema]) if each.get("type") == "string"]
        own = text_branches[0].get("format", "") if text_branches else ""
        if own.startswith(("sql", "secret", "path", "remote-path")):
            return self.scalar(text, text_branches[0], at)
        if own in _NEVER_LOOKED_UP or (not text_branches and _holds_guarded_settings(schema)):
            raise Invalid("This cannot be looked up, because it is checked before the run. Write it out.")
        if text_branches and _holds_guarded_settings(schema):
            schema = {"anyOf": [each for each in schema["anyOf"] if not _holds_guarded_settings(each)]}
        self._bind("value", text, schema, at)
        return text

    def _bind(self, kind: Any, text: str, schema: Schema, at: Location) -> None:
        for name in lookups.names(text):
            self.public_lookup(name)
        self._found.bindings.append(Binding(list(at), kind, text, schema, self._document.base, self._document.root))

    def public_lookup(self, name: str) -> None:
        if name.partition(".")[0] in SECRET_ROOTS:
            raise Invalid("A secret can only go into a setting of the type `Secret`, which keeps it out of logs.")
        self._check_lookup(name)

    def _resource(self, name: str, schema: Schema, at: Location) -> dict[str, Any]:
        resource = self._find_resource(name)
        if resource.values:
            _check_demands(name, resource.values, schema, self._given)
        self._found.bindings += [replace(each, location=[*at, *each.location]) for each in resource.bindings]
        return resource.values


def _check_demands(name: str, resource: dict[str, Any], schema: Schema, in_step: set[str]) -> None:
    interface = resource["interface"]
    written = [key for key, value in resource.items() if value is not None and key != "interface"]
    if interface not in (allowed := schema.get(INTERFACES, [interface])):
        raise Invalid(f"'{name}' has the interface `{interface}`. This service takes only `{'`, `'.join(allowed)}`.")
    if stray := [key for key in written if key not in schema.get(HONOURED, {}).get(interface, written)]:
        raise Invalid(
            f"The resource '{name}' sets `{'`, `'.join(stray)}`, which this service cannot honour here."
            " Give it a resource without that."
        )
    if lacking := [key for key in schema.get(NEEDED, {}).get(interface, ()) if key not in written]:
        raise Invalid(f"This service needs `{'`, `'.join(lacking)}` in the resource '{name}'. An admin can add that.")
    if lacking := [key for key in schema.get(NEEDED_IN_STEP, {}).get(interface, ()) if key not in in_step]:
        raise Invalid(f"With the `{interface}` resource '{name}', the step needs `{'`, `'.join(lacking)}` in `with`.")


def _holds_guarded_settings(schema: Schema) -> bool:
    return any(name.startswith((*_NEVER_LOOKED_UP, "path")) for name in _formats(schema))


def _check_regex(pattern: str) -> None:
    try:
        # Python lacks the Unicode classes of Polars' engine.
        re.compile(re.sub(r"\\[pP]\{[^}]*\}", "x", pattern))
    except re.error as error:
        raise Invalid(f"This is not a regular expression: {error}.") from None


def parse_sql(text: str, kind: str, at: Location, check_lookup: Callable[[str], None], *, columns: bool = True) -> Sql:
    parsed = _parse(text, kind, columns=columns)
    for name in parsed.lookups:
        check_lookup(name)
    return Sql(list(at), kind, text, parsed.tree, list(parsed.lookups))
