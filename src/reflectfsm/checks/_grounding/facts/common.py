"""What the readers of each kind of fact share."""

import re

ACCENT = "[\u0300-\u036f]?"
CURRENCY = "[$\u00a3-\u00a5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0]"
UNTIL = r"(?: ?- ?| to | and | or )"
UNIT = re.compile(
    r"[ -](?:(?:business|working|calendar|full) )?(?:second|minute|hour|week|month|year|percent"
    r"|dollar|euro|pound|cent|day(?!,))\b"
)
UNITS = re.compile(UNIT.pattern.removesuffix(r"\b"))

Read = tuple[list[set[str]], set[str]]
"""A `Fact`'s `readings`, and what it `gives`."""
