"""Logs, hooks, spans and the trace's file: those who are told of a run as it goes."""
