"""The editing task for `quality.py`: remove banned words from a text, and change nothing else.

The texts are excerpts of 200 to 320 words from Python's manual, as `pydoc_data.topics` has it.
"""

import re
from pydoc_data.topics import topics

import public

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
    """Return the cases of this half, with at most one excerpt from each page of the manual."""
    excerpts = [_excerpt(topics[name]) for name in sorted(topics)]
    texts = dict.fromkeys(excerpt for excerpt in excerpts if excerpt)
    return [{"prompt": PROMPT, "draft": text} for text in public.select_half(texts, half)]


def _excerpt(page):
    """Return the first run of plain paragraphs that has the right length and a banned word."""
    # A plain paragraph starts with a capital, ends with a full stop and has no indented line.
    plain = [p for p in page.split("\n\n") if re.fullmatch(r"(?s)[A-Z](?!.*\n\s).{80,}\.", p)]
    for first in range(len(plain)):
        for last in range(first + 1, len(plain) + 1):
            text = "\n\n".join(plain[first:last])
            if len(text.split()) in _WORD_COUNTS and faults(text):
                return text
    return None


def faults(text):
    """Return how many banned words the text has."""
    return len(_BANNED_PATTERN.findall(text))


def clean_sentences(text):
    """Return the sentences that have no banned word, with their whitespace normalised."""
    sentences = re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\)? ", " ".join(text.split()))
    return [sentence for sentence in sentences if not faults(sentence)]
