"""Running sqlglot's parser, and saying in plain words where it stopped."""

from itertools import pairwise
from typing import Any, ClassVar

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType

from towpath.errors import Invalid
from towpath.expressions.sql import TOO_DEEP
from towpath.expressions.sql_lookups import Marked

_MAX_NESTED_TYPES = 6


class ScalarParser(Parser):
    """Leaves calls as they are written, so that one table decides which functions exist."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: Parser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST", "EXTRACT", "TRIM", "SUBSTRING", "POSITION")
    }

    def _warn_unsupported(self) -> None:
        """The caller refuses such statements, so a line in the log would only confuse."""


def tokenize(marked: Marked, dialect: Dialect) -> list[Token]:
    try:
        return dialect.tokenize(marked.sql)
    except TokenError:
        raise Invalid("A quote or a comment in this SQL is not closed. Write '' for a quote inside 'text'.") from None


def statements(marked: Marked, parser: Parser, tokens: list[Token]) -> list[exp.Expr]:
    _limit_backtracking(tokens)
    try:
        return [each for each in parser.parse(tokens, marked.sql) if each and not isinstance(each, exp.Semicolon)]
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise Invalid(TOO_DEEP) from None
        place = error.errors[0] if error.errors else {}
        before = f"{place.get('start_context') or ''}{place.get('highlight') or ''}"[-40:]
        where = f" at the end of `{marked.restore(before).strip()}`" if before else ""
    except (AttributeError, AssertionError, IndexError, KeyError, TypeError, ValueError):
        # sqlglot trips over some malformed input before it can report it.
        where = ""
    raise Invalid(
        f"This SQL cannot be read{where}. Check its brackets and operators; text goes in 'single quotes',"
        ' and a name that has spaces or is a keyword in "double quotes".'
    )


def _limit_backtracking(tokens: list[Token]) -> None:
    """sqlglot tries `date(…)` as a type and then as a call, so each level of them doubles its work."""
    open_types = [0]
    for before, token in pairwise(tokens):
        if token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET):
            open_types.append(open_types[-1] + (before.token_type in Parser.TYPE_TOKENS))
        elif token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET) and len(open_types) > 1:
            open_types.pop()
        if open_types[-1] > _MAX_NESTED_TYPES:
            raise Invalid(TOO_DEEP)
