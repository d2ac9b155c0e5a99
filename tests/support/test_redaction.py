"""Redacting API keys."""

import pytest
from helpers import scripted


@pytest.mark.parametrize(
    ("name", "is_key"),
    [("hf_hub_download", False), ("sk-learn-pipeline", False), ("hf_" + "aB3d" * 9, True)],
)
def test_only_what_looks_like_a_key_is_redacted(name, is_key):
    def check(text):
        raise ValueError(f"Call {name} instead.")

    feedback = scripted("a", checks=[check], max_iterations=1)[0].invoke("Go.").feedback
    assert (name in feedback) != is_key
