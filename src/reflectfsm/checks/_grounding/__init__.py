"""Holds what a text says against evidence: its facts by their values, and its claims by a model."""
