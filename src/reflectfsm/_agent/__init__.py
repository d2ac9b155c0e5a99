"""`Agent`, `Conversation` and `Task`, and how their settings and a call's options become a run.

- `agent`, `calls` and `task` hold the public classes.
- `spellings` and `options` validate what the user passes to an `Agent` and to a call.
- `engine` holds an agent's settings, and makes a job from a prompt. `follow_ups` makes a job from
  an earlier run, and `batch` makes one for each item of a list.
- `replaying` runs the user's current code against a stored run.
- `doctor` tries a model with a few small calls.
"""
