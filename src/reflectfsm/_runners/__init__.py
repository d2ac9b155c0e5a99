"""Performs the machine's effects.

What to do is written once, as generators that touch no socket and never wait: `loop` for a run,
`perform` for one effect. They yield `ops`, which `sync` and `aio` carry out, deciding nothing.
"""
