"""Pure functions that read and edit text: replies, JSON, words, sentences and diffs.

Code belongs here if it needs only strings and JSON. It knows nothing of runs, does no I/O, and
imports only `_support`. A span is a pair of offsets, so that `text[start:end]` is what it covers.
"""
