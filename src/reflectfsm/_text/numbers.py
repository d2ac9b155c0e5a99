"""The patterns that find where a number is written, without reading its value.

They are strings without groups, so that they can be part of larger patterns.

Reading a value has two sets of rules that differ on purpose. A vote (`ballot`) accepts only
unambiguous English forms, so that different answers never count as one. `sourced()` considers every
way to read a number, in several languages.
"""

NUMBER = r"\d+(?:[.,]\d+)*"
"""Digits with any separators between them, as in "5", "1,200.50" or "2.1.3"."""

NUMBER_OR_TIME = r"\d+(?:[.,:]\d+)*"
"""The same, but a time or a ratio such as "17:30" also counts as one number."""
