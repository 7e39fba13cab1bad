"""Letting several threads be the first to hand Polars an array.

Polars' stand-in for NumPy copies NumPy's names on first use, and one of them replaces its own `_globals`. A second
thread that has come as far then fails with a TypeError.
"""

from polars import _dependencies


def mend() -> None:
    """A property of the class outranks what is copied into the stand-in."""
    _dependencies._LazyModule._globals = property(lambda _: vars(_dependencies), lambda *_: None)  # type: ignore[assignment]
