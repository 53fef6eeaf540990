"""Counts and lists as messages and pages spell them."""

from collections.abc import Sequence

# How people and programs write that there is no value, in lower case.
MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "\\n"}
    | {"<na>", "missing", "unknown", "(empty)", "inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)


def counted(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if round(n) == 1 else 's'}"


def first_few(names: Sequence[str], most: int, total: int | None = None) -> str:
    """Such as "a, b and 3 more". With a `total`, only the first names need be given."""
    more = (len(names) if total is None else total) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
