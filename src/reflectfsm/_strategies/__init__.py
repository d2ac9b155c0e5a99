"""The five strategies, which decide how drafts are requested, judged and ranked.

Each implements `_machine.strategy.Strategy`, and is pure. `choice.py` picks one for a run.

- `rewriting.py`: the default. The checks and a critic judge a draft, and the model rewrites it.
- `voting.py`: independent drafts vote on the answer (`Agreement`).
- `cautious.py`: only those edits are kept against which no judge has an objection.
- `streaming.py`: sentences are shown as they pass the checks, and never taken back.
- `reviewing.py`: a person has decided.

The other modules are their parts: planning a rewrite, the prompts, reading replies and verdicts,
putting repairs into a draft, ranking drafts, counting votes, and follow-up runs.
"""
