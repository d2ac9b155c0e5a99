"""The runners perform the effects that the machine asks for. They decide nothing about a run.

The work is written once, as *plans*. A plan is a generator that does no I/O and never waits.
It yields operations (`ops`), such as "send this request", and receives their results. `sync` and
`aio` are the two thin drivers that carry out operations, and `temporal` runs a plan as a workflow.

Start with `job`, which holds a run that is ready to start. Its plan is the run loop (`loop`),
which turns each effect into an event (`perform`), steps the machine, records the step
(`recorder`) and reports it (`observe`). `pacing` decides when a request is sent or retried.
"""
