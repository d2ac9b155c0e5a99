import logging

import pytest
import structlog
from loopback import agreeable, is_critic

from reflectfsm import checks
from reflectfsm.testing import approval


@pytest.fixture
def a_model(provider, monkeypatch, tmp_path):
    """Work in an empty folder, with each provider's address set to the one on loopback."""
    provider.respond = lambda body: approval(score=1) if is_critic(body) else agreeable(body)
    monkeypatch.chdir(tmp_path)
    supported = checks.supported

    def without_downloads(**options):  # test_live.py has the real entailment model
        return supported(**options or {"model": lambda pairs: [1.0] * len(pairs)})

    monkeypatch.setattr(checks, "supported", without_downloads)
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    for name, value in {
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": "unused",
        "ANTHROPIC_API_BASE": provider.root,
        "ANTHROPIC_API_KEY": "unused",
    }.items():
        monkeypatch.setenv(name, value)
    yield
    structlog.reset_defaults()
