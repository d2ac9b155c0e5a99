"""What the readers of each kind of fact share."""

import re

ACCENT = "[\u0300-\u036f]?"
CURRENCY = "[$\u00a3\u20ac\u00a5\u20b9]"
UNTIL = r"(?: ?- ?| to | and | or )"
UNIT = re.compile(
    r"[ -](?:(?:business|working|calendar|full) )?(?:second|minute|hour|week|month|year|percent"
    r"|dollar|euro|pound|cent|day(?!,))\b"
)
UNITS = re.compile(UNIT.pattern.removesuffix(r"\b"))

Read = tuple[list[set[str]], set[str]]
"""A `Fact`'s `readings`, and what it `gives`."""
