"""`Agreement` and `Way`, and the settings under which a vote would be worth nothing."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._machine.spec import AgreementSpec, WaySpec
from .._models.base import Adapter
from .._models.endpoint import is_repeatable
from .._models.fallback import ModelLike, require_model
from .._models.resolve import Models
from .._support.errors import Misuse
from .._support.keywords import require
from .._support.types import Json
from .._text.paths import schemas_at
from .._user import key as keys
from .._user.parameters import Parameters


@dataclass(frozen=True)
class Way:
    """One way to ask: `prompt` is added to the request. It may have its own `llm` and `key`."""

    prompt: str = ""
    _: KW_ONLY
    llm: ModelLike | None = None
    key: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        require("A way", self.prompt, isinstance(self.prompt, str), "a text, or a Way(prompt=...)")
        require_model(self.llm, "A way's llm")
        _require_key(self.key)


@dataclass(frozen=True)
class Agreement:
    """A critic that approves an answer once it has `lead` votes more than any other.

    Each draft is written blind, and is one vote. `key(text)` gives its answer, or `None`. Without
    one, that is its last line, "Answer: ...", or each of the `fields` of typed output. `ways` take
    turns. See docs/agreement.md.
    """

    key: Callable[..., Any] | None = None
    lead: int = 2
    ways: Sequence[str | Way] = ()
    fields: Sequence[str] | None = None

    def __post_init__(self) -> None:
        _require_key(self.key)
        require("lead", self.lead, type(self.lead) is int and self.lead > 0, "1 or more votes")
        require("ways", self.ways, isinstance(self.ways, list | tuple), "a list of texts or Ways")
        names = self.fields if isinstance(self.fields, list | tuple) else ()
        are_names = bool(names) and all(isinstance(name, str) and name for name in names)
        require("fields", self.fields, self.fields is None or are_names, 'a list, as in ["total"]')
        vars(self).update(ways=tuple(self.ways), fields=tuple(names) or None)
        if self.fields and any(keys_of(self)):
            raise Misuse("key= gives the whole answer, so fields= would do nothing. Keep one.")


def _require_key(key: Any) -> None:
    require("key", key, key is None or callable(key), "a function from a draft to its answer")
    if key is not None:
        keys.key_parameters(key)


def ways_of(agreement: Agreement | None) -> list[Way]:
    """Each with the key that reads it."""
    if agreement is None:
        return []
    ways = [way if isinstance(way, Way) else Way(way) for way in agreement.ways or [""]]
    return [Way(way.prompt, llm=way.llm, key=way.key or agreement.key) for way in ways]


def keys_of(agreement: Agreement | None) -> tuple[Parameters | None, ...]:
    return tuple(way.key and keys.key_parameters(way.key) for way in ways_of(agreement))


def spec_of(agreement: Agreement) -> AgreementSpec:
    ways = (WaySpec(w.prompt, w.llm is not None, w.key is not None) for w in ways_of(agreement))
    return AgreementSpec(agreement.lead, tuple(ways), tuple(agreement.fields or ()))


def require_readable(agreement: Agreement, schema: Json | None) -> None:
    """Of one call, before anything is paid for."""
    read_by = keys_of(agreement)
    if schema is None:
        if agreement.fields or any(key and "output" in key.required for key in read_by):
            raise Misuse("This Agreement is about typed output. Give output_type= (--field).")
        return
    if any(read_by) and not all(read_by):
        raise Misuse("With output_type, give each way a key=, or none. Else they cannot agree.")
    for name in (n for n in agreement.fields or () if not schemas_at(schema, n.replace("*", "0"))):
        known = ", ".join(schema.get("properties", ())) or "none"
        raise Misuse(
            f"The output has no field {name!r} to agree on. It has {known}. "
            "Within a list, write one like lines.*.price."
        )


def require_variety(
    agreement: Agreement, models: Models, strong_drafts: int, llm_options: Json
) -> None:
    """A model that repeats itself agrees with itself, whatever it says."""

    def repeats_itself(model: Adapter) -> bool:
        return is_repeatable(model.options_with(llm_options))

    prompts = [way.prompt.strip() for way in ways_of(agreement)]
    asked = {(prompt, way[0]) for prompt, way in zip(prompts, models.ways, strict=True)}
    repeated = [model for _, model in asked if repeats_itself(model)]
    is_too_few = bool(repeated) and len(asked) < max(agreement.lead, 2)
    if is_too_few or (repeats_itself(models.improver[0]) and strong_drafts > len(set(prompts))):
        model = repeated[0] if is_too_few else models.improver[0]
        raise Misuse(
            f"With temperature 0, top_p 0 or a fixed seed, {model.name!r} would only agree with "
            "itself. Remove that option, or give a different one of ways= for each vote needed."
        )
