"""Tables in files: rows in and rows out. It knows nothing of runs."""
