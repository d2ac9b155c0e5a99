"""A batch from one file to another: `readers` and `rows` in, the `ledger`, and `output` out."""
