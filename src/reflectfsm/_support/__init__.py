"""Small utilities that every layer may use: errors, types, safe text, files, threads and time.

Code belongs here if it knows nothing of runs or models. It imports nothing else from this project.
"""
