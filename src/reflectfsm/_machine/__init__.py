"""The state machine: how a run proceeds, and why it ends. Start reading at `table.py`.

Everything here is pure. Nothing calls a model, reads a clock or changes a value in place.

How a run moves:

- `table.py`: the theory of operation, the transitions, and the proof that every run ends
- `step.py`: takes one event, and returns the next effect
- `drafting.py`: what happens in Draft and Improve
- `call_checks.py`, `tool_rounds.py`: which tool calls may run there, and why none runs twice
- `judging.py`: what happens in Evaluate
- `asking.py`: how a check in Evaluate asks a model
- `strategy.py`: the questions that the machine leaves to a strategy
- `outcome.py`: what the caller gets when the run is Done
- `spending.py`: usage and budgets

The data that it works on:

- `states.py`, `spec.py`, `run.py`: the five states, a run's settings, and where a run stands
- `effects.py`, `events.py`: what the machine asks for, and what it is told
- `values.py`: requests, replies, findings and verdicts
- `feedback.py`, `findings.py`, `evidence.py`: messages, locations, and what checks are given
"""
