"""Cron expressions, with Debian cron's rules for clock changes."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from towpath.errors import Invalid, suggest

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggest(name, available_timezones())
        raise Invalid(
            f"There is no time zone '{name}'.{hint if 'Did you mean' in hint else ' Write it as in Europe/Brussels.'}"
        ) from None


def ticks(cron: str, timezone: str, start: float, *, backwards: bool = False) -> Iterator[float]:
    """The instants strictly after `start`, or strictly before it."""
    origin = datetime.fromtimestamp(start, zone(timezone))
    if backwards and origin.fold and len(cron.split()) < 6:
        # cronsim goes back by the wall clock, which would skip the rest of the repeated hour's first pass.
        origin = datetime.fromtimestamp(start + 7200, origin.tzinfo)
    try:
        moments = CronSim(_NICKNAMES.get(cron, cron), origin, backwards)
    except CronSimError as error:
        raise Invalid(
            f"This is not a cron expression ({str(error).lower()}). It has minute, hour, day, month and weekday,"
            ' as in "0 3 * * *".'
        ) from None
    return _strictly_onwards((moment.timestamp() for moment in moments), start, -1 if backwards else 1)


def _strictly_onwards(instants: Iterator[float], last: float, direction: int) -> Iterator[float]:
    # Started inside a repeated hour, cronsim yields that hour's first pass; and times in a gap all fall on its end.
    for instant in instants:
        if (instant - last) * direction > 0:
            yield (last := instant)


def instant(text: str, timezone: str) -> float:
    """An ISO time. One without an offset is in `timezone`."""
    try:
        moment = datetime.fromisoformat(text)
        if not 1971 <= moment.year <= 9000:
            raise ValueError
    except ValueError:
        raise Invalid("Write a time as 2027-01-31T09:00, with or without an offset such as +01:00.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone(timezone))).timestamp()


def spelled(seconds: float, timezone: str) -> str:
    return datetime.fromtimestamp(seconds, zone(timezone)).isoformat(timespec="seconds")
