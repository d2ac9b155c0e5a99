"""The applications built on the library: the command line, batches, prose and the server."""
