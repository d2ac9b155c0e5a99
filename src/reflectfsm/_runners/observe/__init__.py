"""Reports a run while it is in progress: to logs, hooks, spans and the trace file."""
