"""The pure core: every decision, and no I/O, clock or randomness. Start with `table.py`."""
