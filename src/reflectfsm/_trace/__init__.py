"""The record of a run: its `Trace`, how that is saved, loaded and replayed, and its `Result`.

Code that reads what earlier releases stored is in `legacy`.
"""
