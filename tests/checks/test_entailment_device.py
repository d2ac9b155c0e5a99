"""Where the entailment model runs, and in which precision. A stand-in replaces torch."""

import sys
from types import SimpleNamespace

import pytest

from reflectfsm.checks._grounding import entailment


@pytest.mark.parametrize(
    ("hardware", "setup"),
    [
        ((), ("cpu", "float32")),
        (("bfloat16",), ("cpu", "bfloat16")),
        (("cuda", "bfloat16"), ("cuda", "float32")),
        (("mps",), ("mps", "float32")),
    ],
)
def test_sixteen_bits_are_used_only_on_a_cpu_that_has_them(monkeypatch, hardware, setup):
    torch = SimpleNamespace(
        cuda=SimpleNamespace(is_available=lambda: "cuda" in hardware),
        backends=SimpleNamespace(mps=SimpleNamespace(is_available=lambda: "mps" in hardware)),
        cpu=SimpleNamespace(_is_avx512_bf16_supported=lambda: "bfloat16" in hardware),
        float32="float32",
        bfloat16="bfloat16",
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert entailment._fastest_setup() == setup
