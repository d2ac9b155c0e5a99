"""Validates and merges `criteria=`: one text, or named criteria that are judged one by one."""

from collections.abc import Mapping, Sequence

from .._support.errors import Misuse

Criteria = str | Mapping[str, str] | Sequence[str]


def validate_criteria(criteria: Criteria | None) -> str | dict[str, str] | list[str] | None:
    """Validate criteria, and return a copy so that the caller's later edits have no effect."""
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
    """Merge criteria into one text, or into a dict if any of them are named or listed.

    In a dict, a plain text serves as its own name. Texts under the same name must all be met.
    """
    given = [source for source in map(validate_criteria, sources) if source]
    given = [source for source in given if not isinstance(source, str) or source.strip()]
    plain_texts = [source for source in given if isinstance(source, str)]
    if len(plain_texts) == len(given):
        return "\n".join(plain_texts)
    named: dict[str, tuple[str, list[str]]] = {}
    for source in given:
        names = [source] if isinstance(source, str) else source
        for name in names:
            # Names are matched as they are in a critic's reply. The first spelling is kept.
            _, texts = named.setdefault(name.strip().lower(), (name, []))
            texts.append(source[name] if isinstance(source, dict) else name)
    return {name: " ".join(dict.fromkeys(texts)) for name, texts in named.values()}


def extra_criteria(own: Criteria | None, earlier: str | dict[str, str]) -> str | dict[str, str]:
    """Return what an earlier run's criteria, which may begin with `own`, add to `own`."""
    base = combine_criteria(own)
    if isinstance(earlier, str):
        return earlier.removeprefix(base).strip() if isinstance(base, str) else earlier
    named = base if isinstance(base, dict) else {base: base}
    rest = {name: text.removeprefix(named.get(name, "")).strip() for name, text in earlier.items()}
    return {name: text for name, text in rest.items() if text} or earlier
