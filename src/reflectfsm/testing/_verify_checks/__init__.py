"""`verify_checks`, which tests the user's checks and fixes on examples and on generated drafts.

`search.py` chooses the drafts and reports the smallest one that fails. `rules.py` says what must
hold for each draft, and `functions.py` calls the user's code as a run does. The drafts come from
`texts.py` and `values.py`, which use the words that `vocabulary.py` collects.
"""

from .search import verify_checks

__all__ = ["verify_checks"]
