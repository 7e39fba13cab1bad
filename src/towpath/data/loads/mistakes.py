"""What a load says in the same words, whichever database it fills."""

from towpath.errors import StepError


def invalid_sql(what: str, hint: str = "", *, lacks_table: bool) -> StepError:
    # A database's guess at a missing name misleads if the table is only waiting for its first load.
    advice = "If another schedule loads it, run that one first." if lacks_table else ""
    return StepError(" ".join(filter(None, (f"The SQL is not valid: {what}.", advice, hint))))


def names_differ_only_in_case() -> StepError:
    return StepError("Two columns of the resource differ only in case. Rename one.")
