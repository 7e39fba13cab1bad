"""Regular expressions in which `%{NAME:field}` stands for a common part of a log line."""

import re
from functools import lru_cache

import polars as pl

from towpath.errors import StepError, suggest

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
    "IPV6": r"(?:(?:[[:xdigit:]]{1,4}:){6}|(?:[[:xdigit:]]{1,4}(?::[[:xdigit:]]{1,4})*)?::(?:[[:xdigit:]]{1,4}:)*)"
    r"(?:%{IPV4}|[[:xdigit:]]{1,4}(?::[[:xdigit:]]{1,4})?)?",
    "IP": r"%{IPV6}|%{IPV4}",
    "HOSTNAME": r"[[:alnum:]][[:alnum:]_-]*(?:\.[[:alnum:]][[:alnum:]_-]*)*",
    "IPORHOST": r"%{IP}|%{HOSTNAME}",
    "URIPATH": r"/[^\s?#]*",
    "URIPATHPARAM": r"/\S*",
    "URI": r"[[:alpha:]][[:alnum:]+.-]*://\S+",
    "LOGLEVEL": r"(?i:trace|debug|info|notice|warn(?:ing)?|err(?:or)?|crit(?:ical)?|fatal|severe|alert|emerg(?:ency)?)",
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
_REFERENCE = re.compile(r"%\{([A-Za-z]\w*)(?::([^}]*))?\}")


@lru_cache(256)
def compiled(pattern: str) -> tuple[str, list[str]]:
    """A regular expression for Polars, and the fields that it names."""
    inner = _expanded(pattern)
    # Alone too, or a stray bracket would close the group that goes around it.
    _groups(inner)
    regex = f"(?<{WHOLE}>{inner})"
    fields = [name for name in _groups(regex) if name != WHOLE and not name.isdecimal()]
    if not fields:
        raise StepError("`pattern` names no field. Write (?<field>…) or %{NAME:field} around what you want.")
    return regex, fields


def _groups(regex: str) -> list[str]:
    try:
        return list(pl.Series([""]).str.extract_groups(regex).struct.fields)
    except pl.exceptions.PolarsError as error:
        reason = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        raise StepError(f"`pattern` is not a usable regular expression: {reason[1] if reason else error}.") from None


def _expanded(pattern: str) -> str:
    def expand(reference: re.Match[str]) -> str:
        name, field = reference.groups()
        if name not in _NAMED:
            raise StepError(f"`pattern`: there is no %{{{name}}}.{suggest(name, _NAMED, noun='names')}")
        if field is not None and not field.isidentifier():
            raise StepError(f"`pattern`: in {reference[0]}, give the field a plain name. For a type, add a `cast`.")
        return f"(?{f'<{field}>' if field else ':'}{_expanded(_NAMED[name])})"

    return _REFERENCE.sub(expand, pattern)
