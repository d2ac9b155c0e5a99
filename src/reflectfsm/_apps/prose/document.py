"""A text as `lint` sees it: its prose, its sections, and the spans where rules are disabled."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Literal

from ... import Finding
from ..._support.types import Span
from ..._text.edits import merged

Syntax = Literal["text", "markdown", "mdx"]

MASK = "\ufffc"
"""The character that stands in for text that is not prose."""
MAX_SECTION_LENGTH = 3000

_ALL_RULES = ""
# A comment that turns rules off or on: `<!-- reflectfsm off -->`, `<!-- reflectfsm on a, b -->`.
_SWITCH = re.compile(r"<!--\s*reflectfsm[\s:-]*(off|on|disable|enable)\b([^<>]*?)-->", re.I)
_BLANK_LINE = re.compile(r"\n\s*\n")
_IDENTIFIER = re.compile(
    # A word with a prefix: `--force`, `:smile:`, `.env`, `@name` or `$HOME`.
    r"(?<![\w./\\@=:+-])(?:--|[:+.@$#/]{1,2}+)[^\W\d][\w./=:+-]*(?<!\.)"
    # Or, unless it is like `e.g.` or `and/or`, or has no letter,
    r"|(?<![\w.-])(?!(?:\w\.)++\W|[^\W_]++/[^\W_]++(?![/.]\w))(?=[\w-]*[^\W\d])"
    # words that are joined by punctuation: `max_size` or `setup.cfg`.
    r"(?:_(?=[^\W_]++_[^\W_]))?[^\W_]++(?:-[^\W_]++)*+(?:[._/\\=@:][^\W_]++(?:-[^\W_]++)*+)++"
)
# Everything up to the last end of a sentence, or else up to the last space, or else everything.
_UP_TO_LAST_BREAK = re.compile(r"(?s).*[.!?]\s|.*\s|.*")


class Document:
    """A text, parsed into prose and everything else. All lists of spans are in order.

    Args:
        text: The text of the file.
        syntax: How to parse it.

    Attributes:
        structure: The types of the blocks, which an edit must not change.
        headings: The spans of the headings.
        disabled: The spans in which a comment disables a rule, by the rule's name in lower case.
        hidden: Everything that stands between the sentences, such as code blocks. No model sees it.
        non_prose: Everything that is not prose: the hidden spans and the inline markup.
    """

    def __init__(self, text: str, syntax: Syntax) -> None:
        from .markdown import parse_markdown, parse_plain_text  # The parser is slow to import.

        self.text = text
        self.syntax = syntax
        if syntax == "text":
            parsed = parse_plain_text(text)
        else:
            parsed = parse_markdown(text, is_mdx=syntax == "mdx")
        self._blocks = parsed.blocks
        self.structure = parsed.structure
        self.headings = merged(parsed.headings)

        self.disabled: dict[str, list[Span]] = {}
        for rule, span in self._disabled_spans({start for start, _ in parsed.inline}):
            self.disabled.setdefault(rule, []).append(span)

        gaps = _complement(((block.start, block.end) for block in self._blocks), len(text))
        between_blocks = [(start, end) for start, end in gaps if text[start:end].strip()]
        across_blocks = [span for span in merged(parsed.inline) if _BLANK_LINE.search(text, *span)]
        self.hidden = merged(between_blocks + self.disabled.get(_ALL_RULES, []) + across_blocks)
        self.non_prose = merged([*self.hidden, *parsed.inline])

    def with_text(self, text: str) -> "Document":
        """Return a document with the same syntax and this text."""
        return self if text == self.text else Document(text, self.syntax)

    def _disabled_spans(self, markup_starts: set[int]) -> Iterator[tuple[str, Span]]:
        """Yield each rule that a comment disables, and the span in which it is disabled."""
        disabled_at: dict[str, int] = {}
        for switch in _SWITCH.finditer(self.text):
            if switch.start() not in markup_starts:  # It is only an example, in code.
                continue
            rules = [name.strip(": \t").lower() for name in switch[2].split(",")]
            if switch[1].lower() in ("off", "disable"):
                for rule in rules:
                    disabled_at.setdefault(rule, switch.start())
                continue
            for rule in list(disabled_at):
                if rule in rules or rules == [_ALL_RULES]:
                    yield rule, (disabled_at.pop(rule), switch.end())
        for rule, start in disabled_at.items():
            yield rule, (start, len(self.text))

    @cached_property
    def masked(self) -> str:
        """The text as checks see it: equally long, with spaces or `MASK` where it is not prose."""
        without_hidden = _mask(self.text, self.hidden, " ")
        return _mask(without_hidden, self.non_prose, MASK)

    def prose_spans(self) -> list[Span]:
        """Return the pieces of prose. A piece ends with its block, or at anything but prose."""
        block_ends = [(block.end, block.end) for block in self._blocks]
        return _complement(merged([*self.non_prose, *block_ends]), len(self.text))

    def preserves(self, original: "Document") -> bool:
        """Return whether this has the original's structure, and all its code, links and markup."""
        if self.structure != original.structure:
            return False
        return self._non_prose_counts() >= original._non_prose_counts()

    def _non_prose_counts(self) -> Counter[str]:
        return Counter(self.text[start:end] for start, end in self.non_prose)

    @cached_property
    def sections(self) -> list[Span]:
        """Spans that cover the text. One begins at each heading after prose, and none is long."""
        cuts = [0]
        size = 0
        has_body = False
        for start, end, is_heading in self._blocks:
            if has_body and (is_heading or size + end - start > MAX_SECTION_LENGTH):
                cuts.append(start)
                size = 0
                has_body = False
            while end - start > MAX_SECTION_LENGTH:
                piece = _UP_TO_LAST_BREAK.match(self.masked, start, start + MAX_SECTION_LENGTH)
                assert piece is not None
                start = piece.end()
                cuts.append(start)
            size += end - start
            if not is_heading:
                has_body = True
        return list(pairwise([*cuts, len(self.text)]))

    def has_prose(self, span: Span) -> bool:
        """Return whether the span contains a letter or a digit of prose."""
        return any(map(str.isalnum, self.masked[slice(*span)]))

    @cached_property
    def identifiers(self) -> list[Span]:
        """The spans of names such as `max_size` and `--force` that are not marked as code."""
        return [match.span() for match in _IDENTIFIER.finditer(self.masked)]

    def should_report(self, finding: Finding) -> bool:
        """Return whether the finding is about prose.

        It is not if it lies within code or markup, covers only a part of an identifier, or lies
        where its rule is disabled.
        """
        span = finding.span or (0, len(self.text))
        exempt = overlapping(self.non_prose, span)
        exempt += [name for name in overlapping(self.identifiers, span) if name != span]
        exempt += overlapping(self.disabled.get(finding.name.lower(), []), span)
        return not any(start <= span[0] and span[1] <= end for start, end in exempt)

    def line_and_column(self, offset: int) -> tuple[int, int]:
        """Return the line and the column of an offset, both counted from 1."""
        line = bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[line - 1] + 1
        if line == 1 and offset > 0 and self.text.startswith("\ufeff"):
            column -= 1  # Editors do not show the byte order mark.
        return line, column

    @cached_property
    def _line_starts(self) -> list[int]:
        from .markdown import line_starts

        return line_starts(self.text)


def overlapping(spans: list[Span], span: Span) -> list[Span]:
    """Return those of the sorted, disjoint `spans` that overlap `span`."""
    first = bisect_right(spans, span[0], key=lambda other: other[1])
    end = bisect_left(spans, span[1], key=lambda other: other[0])
    return spans[first:end]


def _complement(spans: Iterable[Span], length: int) -> list[Span]:
    """Return the gaps before, between and after the spans, in a text of this length."""
    gaps = []
    position = 0
    for start, end in spans:
        gaps.append((position, start))
        position = end
    gaps.append((position, length))
    return gaps


def _mask(text: str, spans: list[Span], character: str) -> str:
    """Return the text with this character in the spans. Line ends and blank lines are kept."""
    pieces = []
    position = 0
    for start, end in spans:
        pieces.append(text[position:start])
        for part in re.split(r"([\r\n]+)", text[start:end]):
            pieces.append(character * len(part) if part.strip() else part)
        position = end
    pieces.append(text[position:])
    return "".join(pieces)
