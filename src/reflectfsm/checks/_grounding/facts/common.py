"""Patterns and types that the readers of every kind of fact share."""

import re

# An optional combining accent, which may follow any letter of normalized text.
ACCENT = "[\u0300-\u036f]?"
# Any currency sign in Unicode.
CURRENCY = "[$\u00a3-\u00a5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0]"
# What stands between the two ends of "5-7" or "5 to 7".
RANGE_JOINER = r"(?: ?- ?| to | and | or )"
# A common unit in the singular, as in "2.5 percent" or "a 5-day trial".
SINGULAR_UNIT = re.compile(
    r"[ -](?:(?:business|working|calendar|full) )?(?:second|minute|hour|week|month|year|percent"
    r"|dollar|euro|pound|cent|day(?!,))\b"
)
# The same units with any ending, so also in the plural.
UNIT_PREFIX = re.compile(SINGULAR_UNIT.pattern.removesuffix(r"\b"))

Interpretation = tuple[list[set[str]], set[str]]
"""The pair of a `Fact`'s `readings` and `gives`, which every reader of a fact returns."""
