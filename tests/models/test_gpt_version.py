"""The version of a GPT model decides its route, its options and its cache marks."""

import pytest

from reflectfsm._models.gpt import gpt_version


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("gpt-4o-mini", (4, 0)),
        ("openai/gpt-5", (5, 0)),
        ("gpt-5.6", (5, 6)),
        ("openrouter/openai/gpt-5.10-mini", (5, 10)),
        ("azure/gpt-35-turbo", (0, 0)),
        ("gpt-oss-20b", (0, 0)),
        ("my-gpt-6", (0, 0)),
    ],
)
def test_the_version_is_read_from_the_name(name, version):
    assert gpt_version(name) == version
