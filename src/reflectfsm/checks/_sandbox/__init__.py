"""Runs a program that a model wrote: confined, within a time, and never for longer than we live.

`process` runs it, `confinement` says what it may touch, and `launcher` is what it is started by.
"""
