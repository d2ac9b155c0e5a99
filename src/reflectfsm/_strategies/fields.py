"""Puts a model's new values into typed output, at the paths at fault. Every other value stays."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .._machine.run import Draft
from .._support.types import Json, Span
from .._text.edits import Edit, Edits
from .._text.paths import is_within, schemas_at, spans_by_path, strict_json
from .repairs import is_field_within_limits, is_non_answer, wrong_values


def paths_at_fault(draft: Draft, schema: Json) -> tuple[str, ...]:
    """None, unless each finding names a value of the draft, or a field that it lacks."""
    paths = dict.fromkeys(finding.path for finding in draft.findings)
    if not paths or "" in paths or (source := strict_json(draft.text)) is None:
        return ()
    spans = spans_by_path(source)
    for path in paths.keys() - spans.keys():
        parent = spans.get(path.rpartition(".")[0])
        if parent is None or source[parent[0]] != "{" or not schemas_at(schema, path):
            return ()
    return tuple(path for path in paths if not any(is_within(path, other) for other in paths))


def reply_schema(schema: Json, paths: Sequence[str]) -> Json | None:
    """Of an object from each path to its value."""
    values: Json = {}
    for path in paths:
        if not (found := schemas_at(schema, path)):
            return None
        found = [{k: v for k, v in one.items() if k != "default"} for one in found]
        values[path] = found[0] if len(found) == 1 else {"anyOf": found}
    closed = {"required": list(paths), "additionalProperties": False}
    definitions = (
        {"$defs": schema["$defs"]} if "$ref" in json.dumps(values) and "$defs" in schema else {}
    )
    return {"type": "object", "properties": values, **closed, **definitions}


def read_fields(answer: Draft, base: Draft, paths: Sequence[str]) -> Draft:
    """Return the draft that a model's answer about these paths of `base` makes."""
    source, reply = strict_json(base.text), strict_json(answer.text)
    if answer.flaw or source is None or reply is None:
        return Draft("", "no_values")
    ours, theirs, edits = spans_by_path(source), spans_by_path(reply), []
    added: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        if path not in theirs or _has_moved(path, (source, ours), (reply, theirs)):
            continue
        value = reply[slice(*theirs[path])]
        if not _is_usable(base, source, ours.get(path), value):
            continue
        if path in ours:
            edits.append(Edit(*ours[path], value))
        else:
            parent, _, name = path.rpartition(".")
            added[parent].append(f"{json.dumps(name, ensure_ascii=False)}: {value}")
    for parent, members in added.items():
        start, end = ours[parent]
        at = start + len(source[start : end - 1].rstrip())
        edits.append(Edit(at, at, ("" if at == start + 1 else ", ") + ", ".join(members)))
    return Draft(Edits(edits).applied(source)) if edits else Draft("", "no_values")


def _is_usable(base: Draft, source: str, span: Span | None, value: str) -> bool:
    """Return whether a JSON value may replace the one at `span` in `source`, or fill a gap."""
    old = json.loads(source[slice(*span)]) if span else None
    new = json.loads(value)
    had = set(_strings_in(old))
    for text in set(_strings_in(new)) - had:
        if is_non_answer(old if isinstance(old, str) else "value", text.strip()):
            return False
    offset = base.text.find(source)
    if not (span and isinstance(old, str)) or offset < 0:
        return True
    content = offset + span[0] + 1, offset + span[1] - 1
    if not isinstance(new, str):  # such as null, for a value that the sources do not have
        return bool(wrong_values(base, content)) or is_field_within_limits(base, content, "")
    return is_field_within_limits(base, content, value[1:-1])


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _has_moved(path: str, *sides: tuple[str, dict[str, Span]]) -> bool:
    """The reply is a whole object, in which a list on the way there has other rows, or order."""
    for step in re.finditer(r"(?:^|\.)(\d+)(?=\.|$)", path):
        parent, index = path[: step.start()], int(step[1])
        ours, theirs = (
            json.loads(text[slice(*spans[parent])]) if parent in spans else None
            for text, spans in sides
        )
        if not isinstance(theirs, list):
            continue
        if not isinstance(ours, list) or len(ours) != len(theirs):
            return True
        alike = [_likeness(row, theirs[index]) for row in ours]
        if max(alike) > alike[index]:
            return True
    return False


def _likeness(one: object, other: object) -> int:
    if isinstance(one, dict) and isinstance(other, dict):
        return sum(one[name] == other[name] for name in one.keys() & other.keys())
    return 0


def rows_holding(text: str, paths: Sequence[str]) -> dict[str, str]:
    """For a path through a list, that item as it stands. Models miscount from an index."""
    source = strict_json(text) or ""
    spans, rows = spans_by_path(source), {}
    for path in paths:
        if (row := re.match(r"(?:.*\.)?\d+(?=\.|$)", path)) and row[0] in spans:
            rows[path] = " ".join(source[slice(*spans[row[0]])].split())
    return rows
