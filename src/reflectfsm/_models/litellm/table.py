"""Reads facts and prices from litellm's table of models, without importing litellm."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ..._support.types import Json

_FILE = "model_prices_and_context_window_backup.json"
_LONG_PROMPT_TOKENS = 272_000


@cache
def entry(name: str) -> Json:
    """Return what the table says of a model, which is nothing if it is not listed.

    Parsing the whole table would take longer than the rest of a program's start, so only the one
    entry is parsed. It is found by its indentation.
    """
    package = find_spec("litellm")
    if package is None or package.origin is None:
        return {}
    try:
        table = Path(package.origin).with_name(_FILE).read_bytes()
    except OSError:
        return {}
    start = table.rfind(f"\n    {json.dumps(name)}: {{".encode())
    if start < 0:
        return {}
    text = table[table.index(b": {", start) + 2 : table.index(b"\n    }", start) + 6]
    facts: Json = json.loads(text)
    return facts


def cost(facts: Json, usage: Json, service_tier: object) -> float | None:
    """Return the cost of a reply from OpenAI, or `None` if it does not give its token counts."""
    prompt_tokens = usage.get("prompt_tokens")
    output_tokens = usage.get("completion_tokens")
    if not (isinstance(prompt_tokens, int) and isinstance(output_tokens, int)):
        return None
    length = "_above_272k_tokens" if prompt_tokens > _LONG_PROMPT_TOKENS else ""
    tier = f"_{service_tier}"

    def price(kind: str) -> float:
        """Return the most specific price that is listed, or else that of plain input."""
        names = (kind + length + tier, kind + length, kind + tier, kind)
        listed = next((name for name in names if name in facts), None)
        return float(facts[listed]) if listed else price("input_cost_per_token")

    details = usage.get("prompt_tokens_details") or {}
    read = int(details.get("cached_tokens") or 0)
    written = int(details.get("cache_write_tokens") or 0)
    return (
        (prompt_tokens - read - written) * price("input_cost_per_token")
        + read * price("cache_read_input_token_cost")
        + written * price("cache_creation_input_token_cost")
        + output_tokens * price("output_cost_per_token")
    )
