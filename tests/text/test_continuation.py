"""How the text that a reader has seen is joined with a model's continuation of it."""

import pytest

from reflectfsm._text.continuation import join

SHOWN = "Is the hat new? Yes. Is the coat new?"


@pytest.mark.parametrize(
    ("continuation", "added"),
    [
        ("Is the coat new? It is.", " It is."),
        (f"{SHOWN} It is.", " It is."),
        ("Yes. Keep the box.", " Yes. Keep the box."),
        ("- Pack it.\n- Ship it.", "\n\n- Pack it.\n- Ship it."),
        ("## Steps\nPack it.", "\n\n## Steps\nPack it."),
    ],
)
def test_repeats_are_dropped_and_blocks_start_a_line(continuation, added):
    assert join(SHOWN, " ", continuation) == SHOWN + added
