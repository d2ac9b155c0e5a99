"""Puts text from users and models into a prompt, between tags that it cannot close."""

import hashlib
import re

_OUR_TAGS = re.compile(
    r"<\W{0,3}(instructions|source|task|criteria|original|tool_result|evidence|sentences|edits"
    r"|draft|attempt|faults|turn|calls|tools)",
    re.IGNORECASE,
)


def tagged(tag: str, text: str) -> str:
    """Return the text between tags, or nothing if it is empty.

    If the text itself holds one of our tags, the name of the outer tag gets the text's hash, which
    the text cannot contain.
    """
    if _OUR_TAGS.search(text):
        tag += "-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return f"<{tag}>\n{text}\n</{tag}>" if text else ""
