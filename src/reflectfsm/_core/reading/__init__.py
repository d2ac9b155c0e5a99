"""Reads a model's replies. It is kind where there is one reading, and never guesses between two."""
