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


TABLE = "Fees.\n\n| Item | Fee |\n|---|---|\n| Hat | 5 |"
CODE = "Run it:\n```\nstep()\nstep()\n```"


@pytest.mark.parametrize(
    ("shown", "continuation", "added"),
    [
        (SHOWN, "Is the coat new? Yes.", " Yes."),
        ("Is the hat new? Yes.", "Is the coat new? Yes.", " Is the coat new? Yes."),
        ("It is 5 degrees.", "It is -5 degrees.", " It is -5 degrees."),
        ("Hats: You have 30 days.", "Rugs: You have 30 days.", " Rugs: You have 30 days."),
        ("It is new.", "**Note: It is new. Go.**", " **Note: It is new. Go.**"),
        ("9:00 The doors open.", "10:00 The doors open.", " 10:00 The doors open."),
        ("Pack:\n- Hat\n- Coat", "Of course.\nPack:\n- Hat\n- Coat", "\n\nOf course."),
        ("- Hat\n- Coat", "Here it is:\n* Hat\n* Coat\n* Rug", "\n* Rug"),
        ("## A\n- Hat", "## B\n- Hat", "\n## B\n- Hat"),
        ("- Pack it well.", "- Pay.\n- Pack it well. Ship it.", "\n- Pay.\n- Ship it."),
        (TABLE, "| Item | Fee |\n|---|---|\n| Rug | 5 |", "\n| Rug | 5 |"),
        (CODE, f"Here is the rest:\n{CODE}\nDone.", "\nDone."),
        (CODE, "Then:\n```\nstep()\nstop()\n```", "\n\nThen:\n```\nstep()\nstop()\n```"),
    ],
)
def test_only_what_repeats_the_shown_text_is_dropped(shown, continuation, added):
    assert join(shown, " ", continuation) == shown + added


@pytest.mark.parametrize(
    ("shown", "separator", "continuation", "seam"),
    [
        (CODE, " ", "Done.", "\n\n"),
        ("## Is it free?", " ", "It is.", "\n\n"),
        (TABLE, " ", "| Rug | 6 |", "\n"),
        (TABLE, "\n", "That is all.", "\n\n"),
        ("- Pack it.", "\n", "That is all.", "\n\n"),
        ("- Pack it.", " ", "Use tape.", " "),
        ("- Pack it.", "\n  ", "- Use tape.", "\n  "),
        ("Run it.", " ", "~~~\nstep()\n~~~", "\n\n"),
    ],
)
def test_the_seam_keeps_blocks_apart(shown, separator, continuation, seam):
    assert join(shown, separator, continuation) == shown + seam + continuation
