"""Answers that people have labelled as faithful to a source or not: QAGS XSum and RAGTruth."""

import hashlib
import random

from public import rows

SETS = ("xsum", "summary", "qa")


def cases(name, half, each):
    """Up to `each` faithful cases and as many others. No source is in both halves."""
    found = [case for key, case in _all(name) if _half(key) == half]
    random.Random(0).shuffle(found)
    return [c for good in (True, False) for c in [c for c in found if c["good"] == good][:each]]


def _half(key):
    return "tune" if hashlib.sha256(str(key).encode()).digest()[0] % 5 < 2 else "report"


def _all(name):
    if name == "xsum":
        for row in rows("qags-xsum"):
            yield row["article"], _case(None, row["article"], row["summary"], row["faithful"], [])
        return
    for row in rows("ragtruth"):
        for answer in row["answers"] if row["kind"] == name else ():
            faults = answer["faults"]
            yield (
                row["id"],
                _case(row["question"], row["source"], answer["text"], not faults, faults),
            )


def _case(question, source, draft, good, faults):
    prompt = question or "Summarise the source."
    return {"prompt": prompt, "sources": source, "draft": draft, "good": good, "faults": faults}
