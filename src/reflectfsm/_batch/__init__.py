"""A batch from one file to another: `rows` in, the `ledger`, and `output` out."""
