"""The MBPP task for `quality.py`: write a Python function that passes three asserts.

The asserts are the check. Each one that fails reports what the function returned or raised, and
that report is the model's feedback.
"""

import ast
import re

import public

INSTRUCTIONS = (
    "You write Python. Reply with one code block, with no comments, tests or explanation."
)
MAX_TOKENS = 300

_ONE_TEST = """
try:
    got = {left}
    if not ({holds}):
        failed += 1
        print({left!r}, "gave", repr(got)[:200] + {wanted!r})
except Exception as error:
    failed += 1
    print({left!r}, "raised", type(error).__name__ + ":", error)
"""


def cases(half):
    """Return the cases of this half. Each prompt shows the asserts."""

    def prompt(row):
        return "\n".join([row["prompt"], "It must pass these tests:", *row["test_list"]])

    return [
        {"prompt": prompt(row), "context": row}
        for row in public.select_half(public.rows("mbpp"), half)
    ]


def tests(row):
    """Return a program that tests solution.py, and ends by printing how many tests passed."""
    lines = [
        *row["test_imports"],
        "exec(compile(open('solution.py').read(), 'solution.py', 'exec'))",
        "failed = 0",
    ]
    for source in row["test_list"]:
        test = ast.parse(source).body[0].test
        parts = {"left": ast.unparse(test), "holds": "got", "wanted": ""}
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq):
            left = ast.unparse(test.left)
            right = ast.unparse(test.comparators[0])
            parts = {
                "left": left,
                "holds": f"got == ({right})",
                "wanted": f", but must give {right}",
            }
        lines.append(_ONE_TEST.format(**parts))
    total = len(row["test_list"])
    lines += [f"print({total} - failed, 'of {total} tests pass')", "raise SystemExit(bool(failed))"]
    return "\n".join(lines)


def score(output):
    """Return the share of tests that passed, from the test program's output."""
    passed = re.search(r"(\d+) of (\d+) tests pass$", output)
    return int(passed[1]) / int(passed[2]) if passed else 0
