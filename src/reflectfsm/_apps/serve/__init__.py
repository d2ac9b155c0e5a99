"""OpenAI's chat completions in front of agents. It holds no rule about runs.

`access` says who may ask, `request` reads what they ask, `app` has it run, and `response` writes
what came of it.
"""
