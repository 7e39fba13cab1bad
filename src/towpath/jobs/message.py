"""What messages build on."""

from msgspec import Struct


class Message(Struct, omit_defaults=True):
    pass


class Confined(Message, kw_only=True):
    closed: list[str] = []
    """Globs of the files that a designer's paths may not reach, since their resources have an `allow`."""
