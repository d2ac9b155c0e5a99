"""`output_type=`: a pydantic type's schema, and a draft validated against it."""

import re
from copy import deepcopy
from functools import lru_cache
from typing import Any

from .._core.plain import adapter
from .._core.values import Json

_MOST_ERRORS = 10


@lru_cache(maxsize=256)
def _schema(kind: Any) -> Json:
    return adapter(kind).json_schema()


def unfenced(text: str) -> str:
    """What is inside the text's code fence, unless the text is bare JSON or has none."""
    if text.lstrip().startswith(("{", "[", '"')):
        return text
    opened = re.search(r"```[\w-]*+[ \t\r]*+\n?", text)
    inside, closed, _ = text[opened.end() :].rpartition("```") if opened else ("", "", "")
    return inside if closed else text


class OutputType:
    """Serves one run, and remembers what it parsed, so that validators run once for a draft."""

    def __init__(self, kind: Any) -> None:
        try:
            if isinstance(kind, str):
                raise TypeError
            self.schema = deepcopy(_schema(kind))
        except (TypeError, RuntimeError) as error:
            raise TypeError(
                "output_type takes a type that pydantic can read from JSON, such as a BaseModel "
                f"class or list[int], not {kind!r}."
            ) from error
        self._kind = kind
        self._parsed: dict[str, Any] = {}

    def parse(self, text: str) -> Any:
        if text not in self._parsed:
            self._parsed[text] = adapter(self._kind).validate_json(unfenced(text))
        return self._parsed[text]

    def check(self, text: str) -> list[str]:
        """The validators' messages, as a check's reasons."""
        from pydantic import ValidationError

        try:
            self.parse(text)
        except ValidationError as error:
            return [_reason(detail) for detail in error.errors()[:_MOST_ERRORS]]
        return []


def _reason(detail: Any) -> str:
    message = str(detail["msg"]).removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return f"{'.'.join(map(str, detail['loc']))}: {message}" if detail["loc"] else message
