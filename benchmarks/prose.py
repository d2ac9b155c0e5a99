"""The editing task for `quality.py`: remove banned words from a text, and change nothing else.

The texts are excerpts of 200 to 320 words from Python's manual, as `pydoc_data.topics` has it.
"""

import re
from itertools import chain
from pydoc_data.topics import topics

MAX_TOKENS = 700
PROMPT = "Edit this text so that it uses none of the banned words. Change nothing else."
BANNED = (
    *("however", "therefore", "thus", "usually", "typically", "simply", "actually", "generally"),
    *("otherwise", "note that", "in order to", "via", "e.g.", "i.e.", "prior to", "whose"),
)
_WORD_COUNTS = range(200, 321)
_BANNED_PATTERN = re.compile(
    rf"(?i)\b(?:{'|'.join(map(re.escape, BANNED))})(?!\w)".replace(r"\ ", r"\s+")
)


def cases(half):
    """Return the first excerpt of each page for tuning, or its later excerpts for reporting."""
    pages = [list(_excerpts(topics[name])) for name in sorted(topics)]
    tuning = dict.fromkeys(excerpts[0] for excerpts in pages if excerpts)
    used_paragraphs = {paragraph for text in tuning for paragraph in text.split("\n\n")}
    reporting = []
    for text in chain.from_iterable(pages):
        paragraphs = text.split("\n\n")
        if used_paragraphs.isdisjoint(paragraphs):  # Several pages share some of their text.
            reporting.append(text)
            used_paragraphs.update(paragraphs)
    texts = {"tune": tuning, "report": reporting}[half]
    return [{"prompt": PROMPT, "draft": text} for text in texts]


def _excerpts(page):
    """Yield each run of plain paragraphs that has the right length and a banned word."""
    # A plain paragraph starts with a capital, ends with a full stop and has no indented line.
    plain = [p for p in page.split("\n\n") if re.fullmatch(r"(?s)[A-Z](?!.*\n\s).{80,}\.", p)]
    for first in range(len(plain)):
        for last in range(first + 1, len(plain) + 1):
            text = "\n\n".join(plain[first:last])
            if len(text.split()) in _WORD_COUNTS and faults(text):
                yield text
                break


def faults(text):
    """Return how many banned words the text has."""
    return len(_BANNED_PATTERN.findall(text))


def clean_sentences(text):
    """Return the sentences that have no banned word, with their whitespace normalised."""
    sentences = re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\)? ", " ".join(text.split()))
    return [sentence for sentence in sentences if not faults(sentence)]
