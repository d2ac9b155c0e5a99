"""Runs a program that a model wrote, confined and with a timeout. It never outlives this process.

`process` starts and stops the program. `confinement` decides what it may read and which variables
it sees. `launcher` is the script that applies those limits and then becomes the program.
"""
