"""`Agreement` and `Way`, and the checks that refuse settings under which a vote means nothing."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._models.base import Adapter
from ._models.endpoint import is_repeatable
from ._models.fallback import ModelLike, require_model
from ._models.resolve import Models
from ._support.errors import Misuse
from ._support.keywords import require
from ._support.types import Json
from ._text.paths import schemas_at
from ._user.key import key_parameters
from ._user.parameters import Parameters
from .machine import AgreementSpec, WaySpec


@dataclass(frozen=True)
class Way:
    """One way to ask for a draft in an `Agreement`.

    Args:
        prompt: Words that are added to the request, such as "Work backwards from the result."
        llm: The model that writes these drafts. By default it is the agent's.
        key: The function that reads the answer from these drafts. By default it is the
            `Agreement`'s.
    """

    prompt: str = ""
    _: KW_ONLY
    llm: ModelLike | None = None
    key: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        require("A way", self.prompt, isinstance(self.prompt, str), "a text, or a Way(prompt=...)")
        require_model(self.llm, "A way's llm")
        _validate_key(self.key)


@dataclass(frozen=True)
class Agreement:
    """A critic that approves an answer once it has `lead` votes more than any other answer.

    Each draft is an independent sample, written without sight of the others, and is one vote. See
    docs/agreement.md.

    Args:
        key: A function that takes a draft's text and returns its answer, or `None` if it has none.
            It may also take `context` and `output`. Without a key, the answer is the draft's last
            line, "Answer: ...", or each field of typed output.
        lead: How many votes more than any other answer the approved answer needs.
        ways: The ways to ask for a draft, which take turns. Each is a `Way`, or only its prompt.
        fields: The fields of typed output that must agree, such as "total" or "lines.*.price". By
            default all must agree. It cannot be combined with a key.
    """

    key: Callable[..., Any] | None = None
    lead: int = 2
    ways: Sequence[str | Way] = ()
    fields: Sequence[str] | None = None

    def __post_init__(self) -> None:
        _validate_key(self.key)
        require("lead", self.lead, type(self.lead) is int and self.lead > 0, "1 or more votes")
        require("ways", self.ways, isinstance(self.ways, list | tuple), "a list of texts or Ways")
        object.__setattr__(self, "ways", tuple(self.ways))
        if self.fields is None:
            return
        require("fields", self.fields, _are_names(self.fields), 'a list, as in ["total"]')
        object.__setattr__(self, "fields", tuple(self.fields))
        if any(keys_of(self)):
            raise Misuse("key= gives the whole answer, so fields= would do nothing. Keep one.")


def _are_names(fields: object) -> bool:
    if not isinstance(fields, list | tuple) or not fields:
        return False
    return all(isinstance(name, str) and name for name in fields)


def _validate_key(key: Any) -> None:
    require("key", key, key is None or callable(key), "a function from a draft to its answer")
    if key is not None:
        key_parameters(key)  # raises if the function takes something that it cannot be given


def ways_of(agreement: Agreement | None) -> list[Way]:
    """Return the ways of an agreement, each with the key that applies to it."""
    if agreement is None:
        return []
    given = agreement.ways or [Way()]
    ways = [way if isinstance(way, Way) else Way(way) for way in given]
    return [Way(way.prompt, llm=way.llm, key=way.key or agreement.key) for way in ways]


def keys_of(agreement: Agreement | None) -> tuple[Parameters | None, ...]:
    """Return the key function of each way, or `None` for a way that has none."""
    return tuple(key_parameters(way.key) if way.key else None for way in ways_of(agreement))


def spec_of(agreement: Agreement) -> AgreementSpec:
    """Return the agreement as plain data, without its models and functions."""
    ways = tuple(
        WaySpec(way.prompt, has_model=way.llm is not None, has_key=way.key is not None)
        for way in ways_of(agreement)
    )
    return AgreementSpec(agreement.lead, ways, tuple(agreement.fields or ()))


def require_readable(agreement: Agreement, schema: Json | None) -> None:
    """Refuse a call whose drafts the agreement could not read, before anything is paid for."""
    keys = keys_of(agreement)
    if schema is None:
        if agreement.fields or any(key and "output" in key.required for key in keys):
            raise Misuse("This Agreement is about typed output. Give output_type= (--field).")
        return
    if any(keys) and not all(keys):
        raise Misuse(
            "With output_type, give each way a key=, or none. Otherwise they cannot agree."
        )
    for name in agreement.fields or ():
        if not schemas_at(schema, name.replace("*", "0")):
            known = ", ".join(schema.get("properties", ())) or "none"
            raise Misuse(
                f"The output has no field {name!r} to agree on. It has {known}. "
                "Within a list, write one like lines.*.price."
            )


def require_variety(
    agreement: Agreement, models: Models, escalated_drafts: int, llm_options: Json
) -> None:
    """Refuse a vote among identical requests to a deterministic model, which always agree.

    Args:
        agreement: The agreement.
        models: The models that write the drafts.
        escalated_drafts: The largest number of drafts that `improve_llm` may write.
        llm_options: The sampling options of the call.
    """

    def is_deterministic(model: Adapter) -> bool:
        return is_repeatable(model.options_with(llm_options))

    prompts = [way.prompt.strip() for way in ways_of(agreement)]
    requests = {(prompt, way[0]) for prompt, way in zip(prompts, models.ways, strict=True)}
    deterministic = [model for _, model in requests if is_deterministic(model)]
    if deterministic and len(requests) < max(agreement.lead, 2):
        culprit = deterministic[0]
    elif is_deterministic(models.improver[0]) and escalated_drafts > len(set(prompts)):
        culprit = models.improver[0]
    else:
        return
    raise Misuse(
        f"With temperature 0, top_p 0 or a fixed seed, {culprit.name!r} would only agree with "
        "itself. Remove that option, or give a different one of ways= for each vote needed."
    )
