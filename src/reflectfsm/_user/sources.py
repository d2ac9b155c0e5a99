"""Converts `sources=`, in any of its forms, to a dict from name to text."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._support.errors import Misuse
from .._support.plain import plain

Sources = str | Iterable[Any] | Mapping[Any, Any]


def named_sources(given: Any) -> dict[str, str]:
    """Return the text of each source by name. Sources without names are numbered from 1."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        items = [(str(name).strip(), source) for name, source in given.items()]
    else:
        is_one = _text_in(given) is not None or isinstance(given, bytes) or _is_record(given)
        listed = [given] if is_one or not isinstance(given, Iterable) else given
        items = [(str(number), source) for number, source in enumerate(listed, 1)]
    if not items:
        raise Misuse(
            "sources= is empty, so there is nothing to check a draft against. "
            "Give at least one text. "
            "If a search found none, answer without asking the model."
        )
    if len(dict(items)) < len(items):
        raise Misuse("Two sources have the same name. Give each its own.")
    return {_valid_name(name): _text(name, source) for name, source in items}


def _valid_name(name: str) -> str:
    if not name or re.search(r"[\[\]\r\n]", name):
        raise Misuse(
            f"A source is named {name!r}, which cannot be cited as [name]. "
            "Give it a name on one line, without square brackets."
        )
    return name


def _text(name: str, source: Any) -> str:
    text = _text_in(source)
    if text is None and (_is_record(source) or isinstance(source, Mapping | list | int | float)):
        text = json.dumps(plain(source), ensure_ascii=False) if source not in ({}, []) else ""
    if text is None:
        if isinstance(source, os.PathLike):
            hint = "Read it first, with .read_text()."
        else:
            hint = "A dict that is one record goes in a list: sources=[record]."
        raise TypeError(
            f"The source {name} is a {type(source).__name__}. Give a text, a record, or an object "
            f"with page_content or text. {hint}"
        )
    if not text.strip():
        raise Misuse(f"The source {name} is empty. Give its text, or leave it out.")
    return text


def _text_in(source: Any) -> str | None:
    found = (source, getattr(source, "page_content", None), getattr(source, "text", None))
    return next((str(text) for text in found if isinstance(text, str)), None)


def _is_record(source: Any) -> bool:
    return hasattr(source, "model_dump") or hasattr(source, "__dataclass_fields__")
