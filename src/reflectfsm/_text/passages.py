"""Splits text into sentences, and finds the passage around a span.

A passage is the sentence or line that contains a span, without the list marks or speaker's label
before it. It is the unit that a model is asked to rewrite.
"""

import re
from collections.abc import Iterable, Iterator

from .._support.types import Span

# A passage extends at most this many characters to each side, if no sentence ends sooner.
_REACH = 500

# What starts a line without being part of its sentence: indentation, the marks of quotations,
# tables, lists ("-", "1.", "a)"), headings and checkboxes, and a timestamp such as "[12:30]".
MARKS = re.compile(
    r"[ \t\ufeff]*+(?:(?:>|\|)[ \t]*+|(?:[-*+\u2022]|\#{1,6}|\(?(?:\d{1,4}|[A-Za-z])\)|\d{1,4}\."
    r"|\[[ xX]\]|[\[(]?\d\d?:\d\d(?::\d\d)?[\])]?)[ \t]++)*+"
)
# Those marks, and then a speaker's label of up to three capitalized words: "**Dr. Lee (host):** ".
_PREFIX = re.compile(
    rf"{MARKS.pattern}(?:[*_]{{0,2}}[^\W\d_a-z][\w.'-]{{0,20}}(?: [^\W_a-z][\w.'-]{{0,20}}){{0,2}}"
    r"(?: \([^()\n]{1,20}\))?[*_]{0,2}(?::[*_]{0,2}[ \t]++|\uff1a))?"
)
# Full stops at which sentencex ends a sentence by mistake: "approx. 5", "2 lbs. of", "3. März".
_FALSE_STOP = re.compile(
    r"(?<=\bapprox)\."
    r"|(?:(?<=\b(?:oz|lb|ft))|(?<=\b(?:etc|lbs|min|tsp)))\. [a-z(]"
    r"|(?<=\d)\. (?:(?:Jan|Febr)uar|M\u00e4rz|April|Mai|Ju[nl]i|August|\w+(?:em|to)ber)\b"
)
# Words that sentencex always takes for abbreviations, although they end a sentence when a capital
# follows: "No. Refunds are slow", "in Jan. Prices rose", and lower-case words such as "art".
_MISSED_STOP = re.compile(
    r"(?<![\w.])(?:No|Ok|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec|(?!(?:vs?|cf)\.)[a-z]+)\. \Z"
)
# Letters with dots are one abbreviation: "z. B.", "d.h.", "u. a.". These match the text up to a dot
# inside such a run, and up to its last dot. "a.m." may end a sentence, so sentencex judges that.
_FIRST_LETTER = re.compile(r"(?<![\w.'])[a-z]\. \Z")
_NEXT_LETTER = re.compile(r"[A-Za-z]\.")
_LETTER_RUN = re.compile(r"(?<![\w.'])[a-z]\.(?: [A-Za-z]|[A-Z])\. \Z")
# A word that is short enough to be an abbreviation, and one that can only be one: "inkl.", "bzw.".
_SHORT_WORD = re.compile(r"(?<![\w.'])[A-Za-z]{1,5}\. \Z")
_CONSONANTS = re.compile(r"(?<![\w.'])[b-df-hj-np-tv-wz]{3,5}\. \Z")
_NEXT_WORD = re.compile(r"\s+[^\W\d_]+\b")
# sentencex never splits inside quotes or brackets, and splits before the end of emphasis. It is
# therefore shown the words without any of these.
_HIDDEN = re.compile(r"[\"`*_()\[\]{}<>]|(?<!\w)'|'(?!\w)")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_CONTEXT_LENGTH = 40  # How many characters on each side of a full stop sentencex is shown.
_CLOSERS = "\"'\u2019\u201d\u00bb\u300d)\\]*_"
# Where a sentence may end: at its closing punctuation (the group "stop"), at a line break, or at
# the end of a table cell.
_BORDER = re.compile(
    rf"(?P<stop>(?:\.|[!?\u2026\u061f\u0964](?![\"\u201d)] [a-z]))"
    rf"[{_CLOSERS}]{{0,4}}(?=\s|$)"
    rf"|[\u3002\uff01\uff1f][{_CLOSERS}]{{0,4}})|\r\n?|\n|[ \t]\|(?=\s|$)"
)
_MIN_WRAPPED_LINE_LENGTH = 40
# A line break between a word and lower-case words, which continue the sentence.
_RUNS_ON = re.compile(r"(?<=[\w,])\r?\n[ \t]*[a-z]+ [\w$]")
# The end of a line whose sentence may continue on the next.
_GOES_ON = re.compile(r"[\w,;)\]`*\"'\u2019\u201d\u2013\u2014-] ?\Z")


def passages_at(text: str, places: Iterable[Span]) -> tuple[Span, ...]:
    """Return the passages that contain these spans, in order, with overlapping ones joined."""
    passages: list[Span] = []
    for span_start, span_end in sorted(set(places)):
        if passages and span_start < passages[-1][1] and span_end <= passages[-1][1]:
            continue
        start, end = _passage_around(text, span_start, span_end)
        while passages and start < passages[-1][1]:
            earlier_start, earlier_end = passages.pop()
            start = min(start, earlier_start)
            end = max(end, earlier_end)
        if start < end:
            passages.append((start, end))
    return tuple(passages)


def sentences_in(text: str) -> Iterator[Span]:
    """Yield the span of each sentence, without the marks that start its line.

    A line that has no closing punctuation counts as a sentence, and so does a whole table row.
    """
    start = 0  # The current sentence starts here.
    position = 0  # The search for its end continues here.
    is_row = False
    while start < len(text):
        if start == position and (start == 0 or text[start - 1] in "\r\n"):
            marks = MARKS.match(text, start)
            assert marks is not None
            is_row = "|" in marks[0]
            start = marks.end()
        border = next(_borders(text, max(start, position), len(text)), None)
        position = border.end() if border else len(text)
        if border and _is_inside_sentence(text, border, is_row):
            continue
        sentence = text[start:position].strip()
        if sentence:
            first = text.index(sentence[0], start)
            yield first, first + len(sentence)
        start = position


def _borders(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Yield the matches of `_BORDER` in a range, except the dots of abbreviations and initials."""
    for border in _BORDER.finditer(text, start, end):
        if not border[0].startswith(".") or _ends_sentence(text, border):
            yield border


def _ends_sentence(text: str, dot: re.Match[str]) -> bool:
    """Return whether a dot ends its sentence, as sentencex judges from the words around it.

    Asking about each dot separately keeps the time linear, and gives the same answer whether the
    caller splits the whole text or looks at one passage.
    """
    if _FALSE_STOP.match(text, dot.start()):
        return False
    rest_of_line = re.split(r"[\r\n]", text[dot.end() : dot.end() + _CONTEXT_LENGTH])[0]
    after = _bare_words(rest_of_line)
    if not after:
        return True
    before = _bare_words(text[max(dot.start() - _CONTEXT_LENGTH, 0) : dot.start()]) + ". "
    if dot[0] == "." and _is_abbreviation(before, rest_of_line):
        return False
    if after[0].isupper() and _MISSED_STOP.search(before):
        return True
    return _splits("en", before, after)


def _is_abbreviation(before: str, rest_of_line: str) -> bool:
    """Return whether the dot at the end of `before` has the form of an abbreviation's."""
    after = _bare_words(rest_of_line)
    if _LETTER_RUN.search(before) or (_FIRST_LETTER.search(before) and _NEXT_LETTER.match(after)):
        return True
    next_word = _NEXT_WORD.match(rest_of_line)
    continues = next_word is not None and next_word[0].islower()
    if _CONSONANTS.search(before):
        # German nouns have capitals, so there a capital does not show that a sentence begins.
        return continues or not _splits("de", before, after)
    # In a text that has no capitals at all, a sentence does begin in lower case.
    return continues and bool(_SHORT_WORD.search(before)) and not (before + after).islower()


def _splits(language: str, before: str, after: str) -> bool:
    """Return whether sentencex starts a new sentence between two texts."""
    from sentencex import get_sentence_boundaries

    sentences = get_sentence_boundaries(language, before + after)
    return any(sentence["start_index"] == len(before) for sentence in sentences)


def _bare_words(text: str) -> str:
    """Return the words in ASCII, without quotes, brackets or emphasis.

    sentencex cannot take lone surrogates, and crashes on some other characters, such as a
    no-break space. Only the case of a letter outside ASCII matters to its English rules.
    """
    ascii_text = _NON_ASCII.sub(_ascii_stand_in, text)
    return " ".join(_HIDDEN.sub("", ascii_text).split())


def _ascii_stand_in(match: re.Match[str]) -> str:
    character = match[0]
    if character.isalnum():
        return "x" if character.islower() else "X"
    return "'" if character == "\u2019" else " "


def _is_inside_sentence(text: str, border: re.Match[str], is_row: bool) -> bool:
    if border[0][0] in "\r\n":
        return bool(_RUNS_ON.match(text, border.start())) or _is_wrap(text, border)
    return is_row or not border["stop"]


def prefix_of(text: str, start: int) -> str:
    """Return the marks or label before a passage, if nothing else precedes it on its line."""
    before = text[_line_start(text, start) : start]
    return before if _PREFIX.fullmatch(before) else ""


def _passage_around(text: str, start: int, end: int) -> Span:
    inside = text[start:end]
    if inside.strip():  # The span of a quoted line may include its line break.
        start += len(inside) - len(inside.lstrip())
        end = start + len(inside.strip())
    first = max(start - _REACH, 0)
    last = min(end + _REACH, len(text))
    left, right = _whole_words(text, first, start, end, last)
    for border in _borders(text, first, last + 1):
        if not border["stop"] and _is_wrap(text, border):
            continue
        # Closing punctuation belongs to the passage, but a line break or a cell's edge does not.
        passage_end = border.end() if border["stop"] else border.start()
        if border.end() <= start:
            left = border.end()
        elif passage_end >= end:
            right = passage_end
            break
    line_start = _line_start(text, left)
    prefix = _PREFIX.match(text, line_start)
    if prefix and line_start <= left <= prefix.end() <= start:
        left = prefix.end()
    return start - len(text[left:start].lstrip()), end + len(text[end:right].rstrip())


def _whole_words(text: str, first: int, start: int, end: int, last: int) -> Span:
    """Shrink the range from `first` to `last` to whole words, keeping `start` to `end` in it."""
    if first > 0:
        first = max(text.find(" ", first, start), first)
    if last < len(text):
        last = max(text.rfind(" ", end, last), end)
    return first, last


def _line_start(text: str, at: int) -> int:
    """Return the start of the line that contains offset `at`, at most `_REACH` back."""
    floor = max(at - _REACH, 0)
    return max(text.rfind("\n", floor, at) + 1, text.rfind("\r", floor, at) + 1, floor)


def _is_wrap(text: str, border: re.Match[str]) -> bool:
    """Return whether a line break only wraps a sentence, because the next word did not fit."""
    line = text[_line_start(text, border.start()) : border.start()]
    if "|" in border[0] or line.lstrip().startswith(("#", "|")) or not _GOES_ON.search(line):
        return False
    rest = re.split(r"\n\s*\n", text[border.end() : border.end() + _REACH])[0].lstrip(" \t>")
    word = re.findall(r"\[[^\]]*\]\S*|\S*", rest)[0]
    if not word or len(line) + len(word) < _MIN_WRAPPED_LINE_LENGTH or _begins_line(rest):
        return False
    if any(later["stop"] for later in _borders(rest, 0, len(rest))) or rest.rstrip().endswith(":"):
        return True
    looks_like_code = re.search(r"[=(){};]", line + rest)
    return word[0].islower() and not looks_like_code


def _begins_line(text: str) -> bool:
    """Return whether the text starts with something that can only start a line."""
    marks = _PREFIX.match(text)
    return bool(marks and marks[0]) or text.startswith(("```", "~~~", "<", "\r", "\n"))
