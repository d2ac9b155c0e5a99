"""When model calls and runs start: retries, rate limits, outages, and many runs at once.

- `retries` decides whether and when one failed call is tried again.
- `pace` holds the rules for rate limits and outages across many runs. It is pure and has no clock.
- `outages` applies those rules with a clock and a lock.
- `scheduler` works through many runs at that pace, within a total budget.
"""
