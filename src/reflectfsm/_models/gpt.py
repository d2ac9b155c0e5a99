"""Reads the version from the name of one of OpenAI's GPT models."""

import re

_VERSION = re.compile(r"(?:^|/)gpt-(\d)(?:\.(\d+))?(?!\d)")


def gpt_version(model: str) -> tuple[int, int]:
    """Return a version such as `(5, 6)`, or `(0, 0)` if the name has none.

    Azure's "gpt-35-turbo" has none, and is not taken for version 35.
    """
    match = _VERSION.search(model)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)
