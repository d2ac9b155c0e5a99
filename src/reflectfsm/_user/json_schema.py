"""A JSON Schema as `output_type`. It may be a stranger's: it fetches nothing, and cannot hang."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema
import regex
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7, DRAFT202012

from .._core.values import Finding, Json, Misuse
from .._support.text import clipped
from .typed import MOST_ERRORS, Unfit, as_meant, read

_PATTERN_SECONDS = 2
_MOST_ALTERNATIVES = 1000
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_UNSUPPORTED = ("$dynamicRef", "$recursiveRef", "patternProperties")


class JsonSchema:
    def __init__(self, given: Json) -> None:
        is_old = "/draft-0" in str(given.get("$schema"))
        kind = jsonschema.Draft7Validator if is_old else jsonschema.Draft202012Validator
        try:
            kind.check_schema(given)
        except jsonschema.SchemaError as error:
            said = f"{error.json_path}: {clipped(error.message, 200)}"
            raise Misuse(f"The JSON Schema is not valid. Mend it at {said}.") from None
        self.schema = _self_contained(given, DRAFT7 if is_old else DRAFT202012)
        ours = jsonschema.validators.extend(kind, {"pattern": _pattern})  # type: ignore[no-untyped-call]
        self._validator = ours(self.schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)

    def validated(self, text: str) -> Any:
        """The value that the text plainly means. Raises `Unfit`, with reasons for the model."""
        _, data = read(text, self.schema)
        if self._validator.is_valid(data):
            return data
        data = as_meant(data, self.schema, self.schema)
        if errors := list(islice(self._validator.iter_errors(data), MOST_ERRORS)):
            raise Unfit(list(map(_finding, errors)))
        return data

    def strict(self, text: str) -> str:
        """A fix. Whoever gives a schema reads the text with a parser of their own."""
        try:
            value = self.validated(text)
        except Unfit:
            return text
        try:
            is_strict = json.loads(text) == value
        except ValueError:
            is_strict = False
        return text if is_strict else json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=64)
def compiled(schema: str) -> JsonSchema:
    return JsonSchema(json.loads(schema))


def _self_contained(root: Json, draft: Any) -> Json:
    """With each reference as `#/$defs/name`, which is the form that providers and the core know."""
    parts = list(_parts(root, draft))
    for part in parts:
        part.pop("$schema", None)  # either would make another validator, or another root
        part.pop("$id", None)
        for name in (name for name in _UNSUPPORTED if name in part):
            raise Misuse(f"The JSON Schema has {name}, which is not supported. Leave it out.")
    resolver = Registry().resolver_with_root(draft.create_resource(root))
    known = {id(part) for part in [*parts, *root.get("$defs", {}).values()]}
    targets: dict[str, Json] = {}
    for reference in (part["$ref"] for part in parts if "$ref" in part):
        try:
            targets[reference] = resolver.lookup(reference).contents
        except (Unresolvable, ValueError, TypeError):
            targets[reference] = {}
        if not reference.startswith("#") or id(targets[reference]) not in known:
            raise Misuse(
                f"The JSON Schema's $ref {reference!r:.80} names no part of it, and nothing is "
                "fetched. Put that part into $defs."
            )
    for part in parts:
        _require_finite(part, targets)
    names = {id(target): name for name, target in root.get("$defs", {}).items()}
    for number, part in enumerate(part for part in parts if "$ref" in part):
        target = targets[part["$ref"]]
        part["$ref"] = f"#/$defs/{names.setdefault(id(target), f'part_{number}')}"
    bare = {name: value for name, value in root.items() if name not in ("$defs", "definitions")}
    named = {names[id(target)]: bare if target is root else target for target in targets.values()}
    return bare | {"$defs": named} if named else bare


def _parts(schema: Any, draft: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        for inner in draft.subresources_of(schema):
            yield from _parts(inner, draft)


def _require_finite(schema: Json, targets: dict[str, Json]) -> None:
    """Of the schemas that one value is held to."""
    waiting: list[Any] = [schema]
    for _ in range(_MOST_ALTERNATIVES):
        if not waiting:
            return
        if isinstance(part := waiting.pop(), dict):
            waiting += [part[name] for name in _IN_PLACE if name in part]
            waiting += [targets[part["$ref"]]] if "$ref" in part else []
        elif isinstance(part, list):
            waiting += part
    raise Misuse(
        f"The JSON Schema refers to itself in a circle, or has over {_MOST_ALTERNATIVES:,} "
        "alternatives for one value. Simplify it."
    )


def _pattern(_: Any, pattern: str, value: Any, __: Json) -> Iterator[jsonschema.ValidationError]:
    """`re` would hold the interpreter's lock while it backtracks."""
    limits: Json = {"concurrent": True, "timeout": _PATTERN_SECONDS}
    if isinstance(value, str) and not regex.search(pattern, value, **limits):
        yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")


def _finding(error: jsonschema.ValidationError) -> Finding:
    nearest = jsonschema.exceptions.best_match([error])
    path, said = ".".join(map(str, nearest.absolute_path)), clipped(nearest.message, 300)
    return Finding(f"{path}: {said}" if path else said, path=path)
