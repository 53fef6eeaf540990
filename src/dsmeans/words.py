"""How people write numbers and gaps, and how messages and pages spell counts and lists."""

import re
from collections.abc import Sequence

# How people and programs write that there is no value, in lower case.
MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "\\n"}
    | {"<na>", "missing", "unknown", "(empty)", "inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
CURRENCY = "[$€£¥₹]"
_LOOKS_NUMERIC = re.compile(
    rf"[-+−(]?{CURRENCY}? ?[-+−]?(\d+([.,' ’\u00a0\u202f]\d\d\d)*([.,]\d+|\.)?|[.,]\d+)"
    rf"([eE][-+]?\d+)?(\s?(%|{CURRENCY}))?[-)]?"
)


def looks_numeric(cell: str) -> bool:
    """A quick judgement of one trimmed cell."""
    return _LOOKS_NUMERIC.fullmatch(cell) is not None


def counted(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if round(n) == 1 else 's'}"


def first_few(names: Sequence[str], most: int, total: int | None = None) -> str:
    """Such as "a, b and 3 more". With a `total`, only the first names need be given."""
    more = (len(names) if total is None else total) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
