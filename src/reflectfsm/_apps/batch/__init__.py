"""A batch from file to file: the `ledger` of its rows, and the `output`, which is read back.

`opening` does all that comes before a call, and `run` the rest.
"""
