"""What both judges of `supported` share: their evidence, and the form of their result."""

from collections.abc import Sequence

from ..._machine.events import Checked
from ..._machine.evidence import Evidence
from ..._machine.values import Finding, Link
from ..._support.errors import Misuse
from ..._support.text import clipped
from .citations import Citation
from .claims import Claim
from .passage_ids import with_cited_passages
from .user_evidence import all_evidence, merge_texts, without_questions


def evidence_for_claims(evidence: Evidence, draft: str) -> dict[str, str]:
    """Return the texts that can support a claim. The user's words count only without sources."""
    if evidence["sources"]:
        texts = merge_texts(evidence["sources"], evidence["given"])
    else:
        texts = all_evidence(without_questions(evidence))
    if not texts:
        raise Misuse("supported() has no evidence to check the draft against. Pass sources=.")
    return with_cited_passages(texts, evidence["sources"], draft)


def not_supported(link: Link) -> str:
    """Return the sentence with which the feedback on an unsupported claim begins."""
    prefix = f"{link.path}: " if link.path else ""
    return f'{prefix}The sources do not support "{clipped(link.claim.rstrip("."), 60)}".'


def not_confirmed(link: Link, problem: str) -> str:
    """Return the feedback on a claim that a judge calls supported, without a quote to show it."""
    prefix = f"{link.path}: " if link.path else ""
    return (
        f'{prefix}The judge called "{clipped(link.claim.rstrip("."), 60)}" supported, but '
        f"{problem}. Say it in the sources' own words, or leave it out if they do not say it."
    )


def nearest_words(link: Link) -> str:
    """Return the sentence that shows the drafter the evidence nearest to a claim."""
    return f'The nearest words are in [{link.source}]: "{link.quote}"'


def result_of_claims(
    text: str,
    judged: Sequence[tuple[Claim, Link, str]],
    citations: Sequence[Citation],
    sources: dict[str, str],
) -> Checked:
    """Return the result of the check.

    Args:
        text: The draft.
        judged: Each claim, with its link and with the feedback to give if it is not supported.
        citations: The draft's citations. One that names no source is a fault, also outside a claim.
        sources: The sources that may be cited.
    """
    findings = []
    for claim, link, reason in judged:
        if claim.unknown_sources:
            reason = _unknown_source_reason(claim.unknown_sources, sources)
        if not link.supported:
            findings.append(Finding(reason, link.claim, link.span, path=link.path))
    attached = {citation for claim, _, _ in judged for citation in claim.citations}
    for citation in citations:
        if citation.unknown and citation not in attached:
            reason = _unknown_source_reason(citation.unknown, sources)
            findings.append(Finding(reason, text[slice(*citation.span)], citation.span))
    links = tuple(link for _, link, _ in judged)
    return Checked(
        tuple(dict.fromkeys(finding.reason for finding in findings)),
        findings=tuple(findings),
        score=min((link.score for link in links), default=0.0 if findings else 1.0),
        support=links,
    )


def _unknown_source_reason(labels: Sequence[str], sources: dict[str, str]) -> str:
    names = clipped(" ".join(f"[{name}]" for name in sources), 300)
    advice = f"Cite only these: {names}" if names else "Cite none."
    return f"There is no source [{labels[0]}]. {advice}"
