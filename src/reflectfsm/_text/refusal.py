"""Recognizes a refusal by its words, for providers that do not flag one."""

import re

# Phrases such as "I'm sorry", "as an AI" and "I cannot", with either kind of apostrophe.
REFUSAL = re.compile(
    r"(?i)\b(?:I(?: a|['\u2019])m (?:sorry|unable|not able|afraid)|as an AI|I apologi[sz]e"
    r"|I (?:cannot|can['\u2019]t|can not|won['\u2019]t|will not|must decline))\b"
)
