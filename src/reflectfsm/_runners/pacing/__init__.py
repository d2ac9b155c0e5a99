"""When calls and runs begin: retries, rate limits, outages, and many runs within one total.

`pace` holds the rules, and has no clock. `scheduler` is what batches, evals and `fix` work through.
"""
