"""Loads answers that people have labelled as faithful or unfaithful to a source.

There are three sets: `xsum` is QAGS XSum, and `summary` and `qa` are the two tasks of RAGTruth.
Each set is split by source, so that no source is in both parts. About two fifths of the sources are
for tuning (`tune`), and the rest are for reporting (`report`).
"""

import hashlib
import random

from public import rows

SETS = ("xsum", "summary", "qa")
RAGTRUTH_SETS = ("summary", "qa")


def cases(name, half, per_label):
    """Return up to `per_label` faithful cases, followed by up to as many unfaithful ones."""
    found = [case for source_key, case in _all_cases(name) if _half_of(source_key) == half]
    random.Random(0).shuffle(found)
    faithful = [case for case in found if case["good"]]
    unfaithful = [case for case in found if not case["good"]]
    return faithful[:per_label] + unfaithful[:per_label]


def overlaps(span, others):
    """Return whether the span shares a character with any of the other spans."""
    return any(start < span[1] and span[0] < end for start, end in others)


def _half_of(source_key):
    first_byte = hashlib.sha256(str(source_key).encode()).digest()[0]
    return "tune" if first_byte % 5 < 2 else "report"


def _all_cases(name):
    """Yield each case of the set, after a key that identifies its source."""
    if name == "xsum":
        for row in rows("qags-xsum"):
            yield row["article"], _case(None, row["article"], row["summary"], row["faithful"], [])
        return
    for row in rows("ragtruth"):
        if row["kind"] != name:
            continue
        for answer in row["answers"]:
            faults = answer["faults"]
            case = _case(row["question"], row["source"], answer["text"], not faults, faults)
            yield row["id"], case


def _case(question, source, draft, good, faults):
    prompt = question or "Summarise the source."
    return {"prompt": prompt, "sources": source, "draft": draft, "good": good, "faults": faults}
