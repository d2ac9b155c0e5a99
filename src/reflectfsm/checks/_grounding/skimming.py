"""Finds the few parts of a long text that are worth reading closely.

Most words of a source have nothing to do with any fact. A slow test is therefore made once for each
distinct word, and slow patterns are tried only near the words that pass it.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from ..._support.types import Span

_CHUNK_LENGTH = 100_000
_MAX_WORD_LENGTH = 60
_MAX_REMEMBERED_WORDS = 100_000


class Skimmer(dict[str, bool]):
    """Remembers which words pass a test. A word is all that lies between two spaces."""

    def __init__(self, test: Callable[[str], object]) -> None:
        self._test = test

    def __missing__(self, word: str) -> bool:
        if len(word) > _MAX_WORD_LENGTH:  # It is unlikely to come again, so it is simply read.
            return True
        if len(self) >= _MAX_REMEMBERED_WORDS:
            self.clear()
        passes = bool(self._test(word))
        self[word] = passes
        return passes

    def spans(self, text: str, before: int = 0, after: int = 0) -> Iterator[Span]:
        """Yield the span of each word that passes, with this many words before and after it.

        The spans are in order, and may overlap.
        """
        for start, end in self._passing_words(text):
            for _ in range(before):
                while start > 0 and text[start - 1].isspace():
                    start -= 1
                start = text.rfind(" ", 0, start) + 1
            for _ in range(after):
                while end < len(text) and text[end].isspace():
                    end += 1
                end = _next_space(text, end)
            yield start, end

    def _passing_words(self, text: str) -> Iterator[Span]:
        offset = 0
        while offset < len(text):
            chunk_end = _next_space(text, offset + _CHUNK_LENGTH)
            chunk = text[offset:chunk_end]
            padded = f" {chunk} "
            position = 0
            for word in filter(self.__getitem__, chunk.split(" ")):
                position = padded.index(f" {word} ", position)
                yield offset + position, offset + position + len(word)
                position += len(word) + 1
            offset = chunk_end + 1


def _next_space(text: str, at: int) -> int:
    space = text.find(" ", at)
    return len(text) if space < 0 else space


def matches_starting_in(
    spans: Iterable[Span], pattern: re.Pattern[str], text: str
) -> Iterator[re.Match[str]]:
    """Yield what `pattern.finditer(text)` does, given ordered spans in which every match starts.

    A match may run past the end of its span. The pattern must not match an empty text.
    """
    position = 0
    for start, end in spans:
        position = max(position, start)
        while position < end:
            # A search is faster in a long span, as in Chinese, but it cannot stop at the end.
            is_long = end - position > _MAX_WORD_LENGTH
            match = pattern.search(text, position) if is_long else pattern.match(text, position)
            if match:
                yield match
                position = match.end()
            elif is_long:
                return
            else:
                position += 1
