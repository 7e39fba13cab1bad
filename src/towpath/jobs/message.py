"""The base of all messages."""

from msgspec import Struct


class Message(Struct, omit_defaults=True):
    pass
