"""Drafts that people have labelled, for the critic: LLMBar Natural, and QAGS on XSum."""

from itertools import chain

import public

MOST_TOKENS = 400
CRITERIA = {
    "llmbar": {
        "follows": "It does exactly what the task asks, with nothing left out or added.",
        "correct": "Every fact and calculation in it is right.",
    },
    "qags": {"supported": "Everything in the summary is stated in the article."},
}


def llmbar(half):
    """Both answers of a pair are in the same half."""
    return [
        {"prompt": row["task"], "draft": row[side], "good": side == "better"}
        for row in public.part(public.rows("llmbar-natural"), half)
        for side in ("better", "worse")
    ]


def qags(half):
    """Faithful and unfaithful summaries in turn."""
    cases = [
        {
            "prompt": f"{row['article']}\n\nSummarise this article in one sentence.",
            "draft": row["summary"],
            "good": bool(row["faithful"]),
        }
        for row in public.part(public.rows("qags-xsum"), half)
    ]
    sides = ([case for case in cases if case["good"] == good] for good in (True, False))
    return list(chain.from_iterable(zip(*sides, strict=False)))
