"""`criteria=` as one text, or as named criteria that the critic judges one by one."""

from collections.abc import Mapping, Sequence

from .._support.errors import Misuse

Criteria = str | Mapping[str, str] | Sequence[str]


def validate_criteria(criteria: Criteria | None) -> str | dict[str, str] | list[str] | None:
    """A copy that cannot change under the agent."""
    if criteria is None or isinstance(criteria, str):
        return criteria
    if not isinstance(criteria, Mapping | list | tuple):
        raise TypeError(
            f"criteria must be text, a dict from name to text, or a list of texts, "
            f"not {type(criteria).__name__}."
        )
    pairs = (
        criteria.items() if isinstance(criteria, Mapping) else zip(criteria, criteria, strict=True)
    )
    for name, text in pairs:
        if not all(isinstance(part, str) and part.strip() for part in (name, text)):
            raise Misuse(
                f"The criterion {name!r:.60} needs a name and a text, as in "
                'criteria={"tone": "Warm, with no apology."}.'
            )
    return dict(criteria) if isinstance(criteria, Mapping) else list(criteria)


def combine_criteria(*sources: Criteria | None) -> str | dict[str, str]:
    """Beside named ones, a text is its own name. Two texts under one name must both be met."""
    given = [
        s for s in map(validate_criteria, sources) if s and (not isinstance(s, str) or s.strip())
    ]
    if len(texts := [source for source in given if isinstance(source, str)]) == len(given):
        return "\n".join(texts)
    named: dict[str, tuple[str, list[str]]] = {}
    for source in given:
        listed = [source] if isinstance(source, str) else source
        for name in listed:
            text = source[name] if isinstance(source, dict) else name
            as_read = name.strip().lower()  # in a critic's reply
            named.setdefault(as_read, (name, []))[1].append(text)
    return {name: " ".join(dict.fromkeys(texts)) for name, texts in named.values()}


def extra_criteria(own: Criteria | None, earlier: str | dict[str, str]) -> str | dict[str, str]:
    """What an earlier run's criteria, which may have begun with these, add to `own`."""
    ours = combine_criteria(own)
    if isinstance(earlier, str):
        return earlier.removeprefix(ours).strip() if isinstance(ours, str) else earlier
    named = ours if isinstance(ours, dict) else {ours: ours}
    rest = {name: text.removeprefix(named.get(name, "")).strip() for name, text in earlier.items()}
    return {name: text for name, text in rest.items() if text} or earlier
