"""Long prose from the standard library's manual, and a list of words that it must not use."""

import re
from pydoc_data.topics import topics

import public

MOST_TOKENS = 700
PROMPT = "Edit this text so that it uses none of the banned words. Change nothing else."
BANNED = (
    *("however", "therefore", "thus", "usually", "typically", "simply", "actually", "generally"),
    *("otherwise", "note that", "in order to", "via", "e.g.", "i.e.", "prior to", "whose"),
)
_WORDS = range(200, 321)
_BANNED = re.compile(rf"(?i)\b(?:{'|'.join(map(re.escape, BANNED))})(?!\w)".replace(r"\ ", r"\s+"))


def cases(half):
    """From each page, the first run of plain paragraphs that is long enough and has a fault."""
    texts = dict.fromkeys(filter(None, (_excerpt(topics[name]) for name in sorted(topics))))
    return [{"prompt": PROMPT, "draft": text} for text in public.part(texts, half)]


def _excerpt(page):
    plain = [p for p in page.split("\n\n") if re.fullmatch(r"(?s)[A-Z](?!.*\n\s).{80,}\.", p)]
    for first in range(len(plain)):
        for last in range(first + 1, len(plain) + 1):
            text = "\n\n".join(plain[first:last])
            if len(text.split()) in _WORDS and faults(text):
                return text
    return None


def faults(text):
    return len(_BANNED.findall(text))


def clean_sentences(text):
    """Those without a fault, with their line breaks left out of account."""
    sentences = re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\)? ", " ".join(text.split()))
    return [sentence for sentence in sentences if not faults(sentence)]
