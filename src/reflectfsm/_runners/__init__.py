"""Performs the machine's effects.

A `job` is a run that is ready to go. Its plan is `loop`, which calls `perform` for each effect and
`step` for each event. These are generators that touch no socket and never wait: they yield `ops`,
which `sync` and `aio` carry out, deciding nothing.
"""
