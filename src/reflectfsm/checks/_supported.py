"""The check `supported`."""

from collections.abc import Sequence
from typing import Any, Literal

from .._machine.events import Asked, Checked
from .._machine.evidence import Evidence
from .._machine.values import Finding, Link, Reply
from .._models.fallback import ModelLike, require_model
from .._models.resolve import model_name
from .._support.errors import Misuse
from .._support.keywords import require
from .._support.text import digest
from .._support.types import is_fraction
from .._user.check import Check
from ._grounding.citations import citations_in, is_list_of_sources
from ._grounding.claims import (
    Claim,
    Setting,
    claim_of_flag,
    claims_in,
    claims_of_field,
    placed_in_json,
)
from ._grounding.judge import THRESHOLD, Judge, Model
from ._grounding.passage_ids import visible_with_passage_tags
from ._grounding.questions import SUPPORTED, meaning_request, read_answers
from ._grounding.reporting import (
    evidence_for_claims,
    nearest_words,
    not_supported,
    result_of_claims,
)
from ._grounding.search import Index, bears_on, index_of
from ._grounding.words import stems
from ._reading import evidence_in, leaves_in
from ._supported_by_llm import supported_by_llm

_MAX_QUESTION_LENGTH = 300
_MAX_RECORD_NAME_LENGTH = 60
_RULE = (
    "Say only what the sources support. If they do not have the answer, say that you don't know."
)


def supported(
    model: Model | None = None,
    threshold: float = THRESHOLD,
    *,
    llm: ModelLike | Literal[True] | None = None,
    remove: bool = True,
    languages: Sequence[str] | None = None,
) -> Check:
    """Return a check that the evidence supports each claim.

    The evidence is the same as for `sourced`. With `llm`, a chat model judges the claims. Otherwise
    an entailment model does, which needs the extra "grounding" unless `model` is a function.

    Args:
        model: A Hugging Face id, a folder, or a function that takes a list of `(evidence, claim)`
            pairs and returns a probability for each. By default a small model reads every claim,
            and a large one decides where the small one is unsure.
        threshold: The score that a claim needs, above 0 and at most 1. The score is the model's
            probability, adjusted by how many of the claim's words and figures are in the evidence.
            The probabilities from a function are not adjusted.
        llm: The chat model, or `True` for the critic's. The agent asks it once in each pass, and
            a sentence is supported only if the words that it quotes are really in the evidence.
        remove: Whether to remove a claim that is still unsupported after one rewrite. Otherwise
            the run stops there.
        languages: The languages that the model knows, such as `["de"]`, if its card does not say.

    Raises:
        ValueError: If an argument is invalid, or the extra is not installed.
    """
    is_valid = is_fraction(threshold) and threshold > 0
    require("threshold", threshold, is_valid, "a number above 0 and at most 1")
    require("remove", remove, isinstance(remove, bool), "True or False")
    if llm is None:
        judge = Judge(model, threshold, languages)
        check = Check(Supported(judge), name="supported()", rule=_RULE, by_sentence=True)
        check.digest = digest(repr((judge.models, threshold, remove)))
        check.load = judge.load
    else:
        if model is not None or threshold != THRESHOLD or languages is not None:
            raise Misuse(
                "llm= has a chat model judge the claims, but model=, threshold= and languages= are "
                "for an entailment model. Keep one of the two judges."
            )
        if llm is not True:
            require_model(llm, "supported(llm=), unless it is True,")
        check = Check(supported_by_llm, name="supported()", rule=_RULE)
        check.digest = digest(repr(("llm", llm is True or model_name(llm), remove)))
        check.llm = llm
    check.unsupported = "remove" if remove else "keep"
    return check


class Supported:
    """The function behind `supported`. It is a class so that other code can share its judge."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge

    def __call__(
        self,
        text: str,
        output: Any = None,
        *,
        sources: Any = None,
        _evidence: Evidence | None = None,
    ) -> Checked | list[Finding]:
        """Check a draft. A direct call returns only the findings, as with the other checks."""
        evidence = evidence_in(_evidence, sources, visible_with_passage_tags)
        checked = self._check(text, output, evidence)
        return checked if _evidence else list(checked.findings)

    def _check(self, text: str, output: Any, evidence: Evidence) -> Checked:
        sources = evidence["sources"]
        texts = evidence_for_claims(evidence, text)
        index = index_of(texts)
        question = "".join(evidence["turns"][-1:]).strip()
        setting = Setting(question, texts.values(), index.vocabulary | stems(question))
        if output is None:
            citations = citations_in(text, texts, sources)
            claims = claims_in(text, citations, setting)
        else:
            citations = []
            claims = _claims_in_fields(text, output, texts, sources, setting)
        claims = [
            claim for claim in claims if not is_list_of_sources(text[slice(*claim.span)], sources)
        ]
        links = self._link_claims(text, claims, index)
        judged = [(claim, link, _reason(link)) for claim, link in zip(claims, links, strict=True)]
        return result_of_claims(text, judged, citations, sources)

    def _link_claims(self, text: str, claims: list[Claim], index: Index) -> list[Link]:
        """Return each claim with its best evidence and its score."""
        excerpts = [index.excerpt(claim) for claim in claims]
        scores = self.judge.scores(excerpts, [claim.statement for claim in claims])
        links = []
        for claim, excerpt, score in zip(claims, excerpts, scores, strict=True):
            if (
                claim.unknown_sources
                or not excerpt.quote
                or self.judge.denies(excerpt, claim.stance)
            ):
                score = 0.0
            links.append(
                Link(
                    claim=text[slice(*claim.span)],
                    span=claim.span,
                    path=claim.path,
                    source=excerpt.source,
                    quote=excerpt.quote,
                    score=score,
                    supported=score >= self.judge.threshold,
                )
            )
        return links


def judge_edits(
    check: Check, edits: Sequence[tuple[str, str]], reply: Reply | None
) -> Asked | list[bool]:
    """Return whether each new sentence means the same as the old one, or first a question.

    Args:
        check: A check that `supported` returned, whose judge decides.
        edits: Each old sentence with the new one.
        reply: A chat model's reply to the question, once it has been asked.
    """
    if isinstance(check.fn, Supported):
        return [check.fn.judge.mean_the_same(old, new) for old, new in edits]
    if not edits:
        return []
    if reply is None:
        return Asked(meaning_request(edits))
    return [answer.verdict == SUPPORTED for answer in read_answers(reply, len(edits))]


def _claims_in_fields(
    text: str, output: Any, texts: dict[str, str], sources: dict[str, str], setting: Setting
) -> list[Claim]:
    """Return the claims of typed output, each with its span in the JSON text."""
    leaves = list(leaves_in(output))
    owners = _names_of_listed_records(leaves)
    claims = []
    for path, leaf in leaves:
        value = str(leaf).removesuffix(".0") if isinstance(leaf, float) else str(leaf)
        owner = "" if isinstance(leaf, str) else owners.get(path.rpartition(".")[0], "")
        if isinstance(leaf, bool):
            found = [claim_of_flag(path, leaf, setting.question[-_MAX_QUESTION_LENGTH:], owner)]
        else:
            found = claims_of_field(
                path, value, citations_in(value, texts, sources), setting, owner
            )
        claims += [(claim, value[slice(*claim.span)]) for claim in found]
    return placed_in_json(claims, text)


def _names_of_listed_records(leaves: list[tuple[str, Any]]) -> dict[str, str]:
    """Return a name for each record in a list, by its path.

    The name is the record's first short text. It ties the record's numbers to their subject.
    """
    names: dict[str, str] = {}
    for path, leaf in leaves:
        record = path.rpartition(".")[0]
        is_listed = record.rpartition(".")[2].isdigit()
        if is_listed and isinstance(leaf, str) and len(leaf) <= _MAX_RECORD_NAME_LENGTH:
            names.setdefault(record, leaf)
    return names


def _reason(link: Link) -> str:
    """Return the feedback for a claim that is not supported."""
    if link.quote and (link.path or bears_on(link.quote, link.claim)):
        return f"{not_supported(link)} {nearest_words(link)}"
    return f"{not_supported(link)} They say nothing of it."
