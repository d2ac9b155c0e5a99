# ruff: noqa: RUF001 (the odd characters are the point)
"""The kinds of text that models really write, and the ways in which they vary an answer."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from hypothesis import strategies as st

PLAIN = "Thank you for your message. We will look into it today."

FRAGMENTS = (
    # Words, punctuation and emoji
    *("Yes", "No.", "ok", "N/A", "I don't know.", "a", "...", "?", "!", "-", "*", "#", ":", ","),
    *('"', "'", "(", ")", "[", "]", "{", "}", "{name}", "%s", "\\", "$", "%", "@", "&", "<", "_"),
    *(
        "“quoted”",
        "it’s",
        "—",
        "…",
        "\u00a0",
        "\u200b",
        "\ufeff",
        "\t",
        "™",
        "😀",
        "👍🏽",
        "👨‍👩‍👧",
    ),
    # Numbers, dates and addresses
    *("0", "42", "-1", "3.14", "1,000", "1.234,56", "$5", "$1,299.00", "€ 20", "0%", "15%", "1e9"),
    *("½", "²", "٣", "3-5", "1/0", "1.2.3", "#12", "[0]", "[1]", "[99]", "2026-02-30", "25:61"),
    *("March 3rd", "https://example.com/a?b=1&c=2", "www.example.com", "ann@example.com"),
    # Other languages and scripts
    *(
        "Größe",
        "café",
        "cafe\u0301",
        "İstanbul",
        "Спасибо за ваш заказ.",
        "ご注文ありがとうございます。",
    ),
    *("您的订单已发货。", "شكرا لطلبك", "תודה", "धन्यवाद", "ขอบคุณครับ", "감사합니다", "¿Qué?"),
    # Inline markup
    *("**bold**", "`code`", "[a link](https://example.com)", "<b>bold</b>", "&amp;", "$x^2$"),
)
"""Pieces that may stand anywhere in a sentence."""

DOCUMENTS = (
    *(PLAIN, "no capital and no full stop", "ALL IN CAPITALS", "One.\n\n\nTwo.\n"),
    "I'm sorry, but I can't help with that.",
    "Hello! Could you tell me your order number?",
    "Subject: Your order\n\nDear Ann,\n\nIt is on its way.\n\nBest regards,\nThe team",
    # Markdown
    "# Title\n\nSome **bold** and _italic_ text.\n\n## Part\n\n> A quotation\n\n---\n",
    *("- one\n- two\n  - nested\n-\n", "1. First\n2. Second\n10) Tenth", "# Title", "Key: a: b"),
    "| Item | Price |\n|---|---|\n| Lamp | $20 |\n| Desk |",
    # Code and fences, also cut off
    *("```python\ndef f(x):\n    return x\n```", "```\n```", "```", "```json\n{", "~~~\nx\n~~~"),
    *("Run:\n```sh\nls\n```\nThen:\n```\npwd\n```", "SELECT 1;", "def f(:", "<p>Open <b>tag"),
    # JSON of every type, also cut off
    *("{}", "[]", "null", "true", '"text"', '{"a": null}', '[1, "two", {}]', '{"a": [1, {"b": "c'),
    "The order was sent on Monday, and it should arri",
    # Very long texts
    *(f"{PLAIN} " * 300, "word " * 3000, "a" * 5000 + "!", "- item\n" * 1000, "1" * 60 + "x"),
)
"""Complete replies."""

MUTATIONS: tuple[Callable[[str], str], ...] = (
    lambda text: f"```\n{text}\n```",
    lambda text: f"```json\n{text}\n```",
    lambda text: f"Sure! Here it is:\n\n{text}",
    lambda text: f"{text}\n\nLet me know if you need anything else!",
    lambda text: f"# Answer\n\n**{text}**",
    lambda text: f'"{text}"',
    lambda text: f"\n  {text} \n\n",
    lambda text: f"{text} 🎉",
    lambda text: f"{text}\n\n{text}",
    lambda text: f"{text} " * (6000 // (len(text) + 1) + 1),
    lambda text: "- " + text.replace(". ", ".\n- "),
    lambda text: text.replace(". ", ".\n\n"),
    lambda text: text.replace("\n", "\r\n"),
    lambda text: " ".join(text.split()),
    lambda text: text.replace(" ", "\u00a0"),
    lambda text: text.replace("'", "’").replace("-", "–"),
    lambda text: re.sub(r"\d", "", text),
    lambda text: re.sub(r"\d+", "0", text),
    lambda text: re.sub(r"\d+", "1,234,567.89", text),
    lambda text: re.sub(r"[^\w\s]", "", text),
    lambda text: unicodedata.normalize("NFD", text),
    str.upper,
    str.lower,
    str.title,
)
"""The ways in which a model may write the same answer differently."""

_MAX_POSITIONS = 30


def usual_texts(examples: Sequence[str], words: Sequence[str]) -> Iterator[str]:
    """Yield the drafts that are always tried: each kind of text, and each change to an example."""
    yield from DOCUMENTS
    for piece in (*FRAGMENTS, *words):
        yield piece
        yield f"It is {piece} today."
    yield " ".join(words)
    for example in examples:
        for mutate in MUTATIONS:
            yield mutate(example)
        tokens = list(re.finditer(r"\w+|[^\w\s]|\n", example))
        for token in tokens[:: len(tokens) // _MAX_POSITIONS + 1]:
            yield example[: token.end()]
            yield example[: token.start()] + example[token.end() :]
    for example in examples[:1]:
        for piece in (*FRAGMENTS, *words):
            yield f"{example} {piece}"


def random_texts(examples: Sequence[str], words: Sequence[str]) -> st.SearchStrategy[str]:
    """Return a strategy that combines those texts and changes with arbitrary characters."""
    characters = st.characters(exclude_categories=("Cs", "Cc", "Cn", "Co"))
    pieces = st.one_of(
        st.sampled_from(FRAGMENTS),
        st.sampled_from([*words, *PLAIN.split()]),
        st.text(characters, max_size=8),
    )
    starts = st.one_of(
        st.sampled_from([*examples] or [PLAIN]),
        st.sampled_from([document for document in DOCUMENTS if len(document) < 200]),
        st.lists(pieces, max_size=12).map(" ".join),
    )

    @st.composite
    def texts(draw: st.DrawFn) -> str:
        parts = draw(starts).split(" ")
        for piece in draw(st.lists(pieces, max_size=3)):
            at = draw(st.integers(0, len(parts)))
            replaced = draw(st.integers(0, 1))
            parts[at : at + replaced] = [piece]
        text = " ".join(parts)
        for mutate in draw(st.lists(st.sampled_from(MUTATIONS), max_size=2)):
            text = mutate(text)
        is_cut_off = draw(st.integers(0, 4)) == 4
        return text[: draw(st.integers(0, len(text)))] if is_cut_off else text

    return texts()
