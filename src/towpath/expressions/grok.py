"""Regular expressions in which `%{NAME:field}` stands for a common part of a log line."""

import re
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from towpath.errors import Invalid, suggest

WHOLE = "__towpath_match"
"""The group around all of a pattern. It tells a miss from a match in which no field takes part."""

PARTS = {
    "WORD": r"\b\w+\b",
    "NOTSPACE": r"\S+",
    "SPACE": r"\s*",
    "DATA": r".*?",
    "GREEDYDATA": r".*",
    "QUOTEDSTRING": r'"(?:[^"\\]|\\.)*"',
    "INT": r"[+-]?[0-9]+",
    "POSINT": r"[1-9][0-9]*",
    "NUMBER": r"[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)",
    "UUID": r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
    "USER": r"[\w.@-]+",
    "EMAILADDRESS": r"[\w.+-]+@%{HOSTNAME}",
    "IPV4": r"\b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b",
    # \B beside :: keeps it from being found in std::bad_alloc.
    "IPV6": r"(?:\b(?:[[:xdigit:]]{1,4}:){6}|"
    r"(?:\b[[:xdigit:]]{1,4}(?::[[:xdigit:]]{1,4})*|\B)::(?:[[:xdigit:]]{1,4}:)*)"
    r"(?:%{IPV4}|[[:xdigit:]]{1,4}(?::[[:xdigit:]]{1,4})?\b|\B)",
    "IP": r"%{IPV6}|%{IPV4}",
    "HOSTNAME": r"[[:alnum:]][[:alnum:]_-]*(?:\.[[:alnum:]][[:alnum:]_-]*)*",
    "IPORHOST": r"%{IP}|%{HOSTNAME}",
    "URIPATH": r"/[^\s?#]*",
    "URIPATHPARAM": r"/\S*",
    "URI": r"[[:alpha:]][[:alnum:]+.-]*://\S+",
    "LOGLEVEL": r"\b(?i:trace|debug|info|notice|warn(?:ing)?|err(?:or)?|crit(?:ical)?|fatal|severe|alert"
    r"|emerg(?:ency)?)\b",
    "TIME": r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?",
    "TIMESTAMP_ISO8601": r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]%{TIME}(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)?",
    "HTTPDATE": r"[0-9]{2}/[[:alpha:]]{3}/[0-9]{4}:%{TIME} [+-][0-9]{4}",
    "SYSLOGTIMESTAMP": r"[[:alpha:]]{3} +[0-9]{1,2} %{TIME}",
}
LINES = {
    "COMMONAPACHELOG": r"%{IPORHOST:clientip} %{NOTSPACE:ident} %{NOTSPACE:auth} \[%{HTTPDATE:timestamp}\]"
    r' "(?:%{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest})"'
    r" %{INT:response} (?:%{INT:bytes}|-)",
    "COMBINEDAPACHELOG": r'%{COMMONAPACHELOG} "(?<referrer>(?:[^"\\]|\\.)*)" "(?<agent>(?:[^"\\]|\\.)*)"',
    "SYSLOGLINE": r"(?<timestamp>%{SYSLOGTIMESTAMP}|%{TIMESTAMP_ISO8601}) %{IPORHOST:logsource}"
    r" (?<program>[^\s\[:]+)(?:\[%{POSINT:pid}\])?: %{GREEDYDATA:message}",
}
_NAMED = PARTS | LINES
_NAMED_GROUP = re.compile(r"(?<!\\)(?:\\\\)*\(\?P?<")
_REFERENCE = re.compile(r"%\{([A-Za-z]\w*)(?::([^}]*))?\}")


@lru_cache(256)
def regex_of(pattern: str) -> str:
    """A regular expression for Polars, with the group `WHOLE` around it."""
    inner = _expanded(pattern)
    # Alone too, or a stray bracket would close the group that goes around it.
    _check(inner)
    _check(regex := f"(?<{WHOLE}>{inner})")
    if not _NAMED_GROUP.search(inner):
        raise Invalid("The pattern names no field. Write (?<field>…) or %{NAME:field} around what you want.")
    return regex


def _check(regex: str) -> None:
    """Pydantic has the same engine as Polars, Rust's, whose syntax differs from Python's."""
    try:
        SchemaValidator(core_schema.str_schema(pattern=regex, regex_engine="rust-regex"))
    except SchemaError as error:
        reason = str(error).rpartition("rror: ")[2].strip().rstrip(".")
        raise Invalid(f"The pattern is not a usable regular expression: {reason}.") from None


def _expanded(pattern: str) -> str:
    def expand(reference: re.Match[str]) -> str:
        name, field = reference.groups()
        if name not in _NAMED:
            raise Invalid(f"There is no %{{{name}}}.{suggest(name, _NAMED, noun='names')}")
        if field is not None and not field.isidentifier():
            raise Invalid(f"In {reference[0]}, give the field a plain name. For a type, add a `cast`.")
        return f"(?{f'<{field}>' if field else ':'}{_expanded(_NAMED[name])})"

    return _REFERENCE.sub(expand, pattern)
