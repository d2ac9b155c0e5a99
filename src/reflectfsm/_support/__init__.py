"""What every layer above the core may use: errors, text, threads, files and time."""
