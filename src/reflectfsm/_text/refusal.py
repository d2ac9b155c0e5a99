"""The words in which a model declines, where its provider does not say that it has."""

import re

REFUSAL = re.compile(
    r"(?i)\b(?:I(?: a|['\u2019])m (?:sorry|unable|not able|afraid)|as an AI|I apologi[sz]e"
    r"|I (?:cannot|can['\u2019]t|can not|won['\u2019]t|will not|must decline))\b"
)
