"""Puts a model's new values into typed output, at the paths at fault. Every other value stays."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._machine.run import Draft, RefusedReplacement
from .._support.types import Json, Span
from .._text.edits import Edit, Edits
from .._text.paths import is_within, schemas_at, spans_by_path, strict_json
from . import refusal_reasons
from .prompt_parts import object_schema
from .repairs import broken_limit, is_non_answer, wrong_values


class _Document(NamedTuple):
    """A text of strict JSON, and the location of each of its values."""

    source: str
    spans: dict[str, Span]

    @classmethod
    def of(cls, text: str) -> "_Document | None":
        source = strict_json(text)
        return None if source is None else cls(source, spans_by_path(source))

    def text_at(self, path: str) -> str:
        return self.source[slice(*self.spans[path])]

    def value_at(self, path: str) -> Any:
        return json.loads(self.text_at(path)) if path in self.spans else None


def paths_at_fault(draft: Draft, schema: Json) -> tuple[str, ...]:
    """Return the outermost paths that the findings name.

    The result is empty unless each finding names a value of the draft, or a field that it lacks.
    """
    paths = dict.fromkeys(finding.path for finding in draft.findings)
    document = _Document.of(draft.text) if paths and "" not in paths else None
    if document is None:
        return ()
    for path in paths.keys() - document.spans.keys():
        parent = document.spans.get(path.rpartition(".")[0])
        if parent is None or document.source[parent[0]] != "{" or not schemas_at(schema, path):
            return ()
    return tuple(path for path in paths if not any(is_within(path, other) for other in paths))


def reply_schema(schema: Json, paths: Sequence[str]) -> Json | None:
    """Return the schema of an object from each of these paths to its value, if all are known."""
    values: Json = {}
    for path in paths:
        options = [
            {key: value for key, value in option.items() if key != "default"}
            for option in schemas_at(schema, path)
        ]
        if not options:
            return None
        values[path] = options[0] if len(options) == 1 else {"anyOf": options}
    if "$defs" in schema and "$ref" in json.dumps(values):
        return object_schema(values) | {"$defs": schema["$defs"]}
    return object_schema(values)


def read_fields(answer: Draft, base: Draft, paths: Sequence[str]) -> Draft:
    """Return the draft that a model's answer about these paths of `base` makes."""
    old = _Document.of(base.text)
    reply = _Document.of(answer.text)
    if answer.flaw or old is None or reply is None:
        return Draft("", "no_values", refused=(refusal_reasons.of_unreadable(answer),))
    edits = []
    refused = []
    missing: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        if path not in reply.spans:
            refused.append(RefusedReplacement(refusal_reasons.LEFT_OUT, path=path))
            continue
        value = reply.text_at(path)
        if reason := _reason_to_refuse(base, old, reply, path):
            refused.append(RefusedReplacement(reason, value, path=path))
            continue
        if path in old.spans:
            edits.append(Edit(*old.spans[path], value))
        else:
            parent, _, name = path.rpartition(".")
            missing[parent].append(f"{json.dumps(name, ensure_ascii=False)}: {value}")
    edits += [_appending(old, parent, members) for parent, members in missing.items()]
    if not edits:
        return Draft("", "no_values", refused=tuple(refused))
    return Draft(Edits(edits).applied(old.source), refused=tuple(refused))


def _appending(document: _Document, parent: str, members: list[str]) -> Edit:
    """Return the edit that adds these members at the end of an object."""
    start, end = document.spans[parent]
    position = start + len(document.source[start : end - 1].rstrip())
    separator = "" if position == start + 1 else ", "
    return Edit(position, position, separator + ", ".join(members))


def _reason_to_refuse(base: Draft, document: _Document, reply: _Document, path: str) -> str | None:
    """Return why the reply's value may not stand at this path, or `None` if it may."""
    if _has_moved(path, document, reply):
        return refusal_reasons.ROWS_CHANGED
    old = document.value_at(path)
    new = reply.value_at(path)
    for text in set(_strings_in(new)) - set(_strings_in(old)):
        if is_non_answer(old if isinstance(old, str) else "value", text.strip()):
            return refusal_reasons.NON_ANSWER
    offset = base.text.find(document.source)
    if not isinstance(old, str) or offset < 0:
        return None
    start, end = document.spans[path]
    between_quotes = offset + start + 1, offset + end - 1
    if isinstance(new, str):
        return broken_limit(base, between_quotes, reply.text_at(path)[1:-1])
    if new is None and wrong_values(base, between_quotes):  # the sources have no such value
        return None
    if not broken_limit(base, between_quotes, ""):
        return None
    return refusal_reasons.CANNOT_BE_DELETED if new is None else refusal_reasons.NOT_A_STRING


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings_in(item)


def _has_moved(path: str, old: _Document, reply: _Document) -> bool:
    """Return whether the reply is a whole object, in which a list on this path has other rows."""
    for step in re.finditer(r"(?:^|\.)(\d+)(?=\.|$)", path):
        parent = path[: step.start()]
        new_rows = reply.value_at(parent)
        if not isinstance(new_rows, list):
            continue
        old_rows = old.value_at(parent)
        if not isinstance(old_rows, list) or len(old_rows) != len(new_rows):
            return True
        index = int(step[1])
        similarities = [_count_equal_fields(row, new_rows[index]) for row in old_rows]
        if max(similarities) > similarities[index]:
            return True
    return False


def _count_equal_fields(one: object, other: object) -> int:
    if isinstance(one, dict) and isinstance(other, dict):
        return sum(one[name] == other[name] for name in one.keys() & other.keys())
    return 0


def rows_holding(text: str, paths: Sequence[str]) -> dict[str, str]:
    """Return, for each path through a list, that item as it stands. Models miscount indexes."""
    document = _Document.of(text)
    rows = {}
    for path in paths:
        row = re.match(r"(?:.*\.)?\d+(?=\.|$)", path)
        if document and row and row[0] in document.spans:
            rows[path] = " ".join(document.text_at(row[0]).split())
    return rows
