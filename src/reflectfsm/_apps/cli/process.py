"""What a long-running command needs from the operating system."""

import asyncio
import signal
import sys
from contextlib import suppress

import click

_RESERVED_FILES = 40


def raise_open_file_limit(concurrency: int, calls_per_run: int = 1, queued: int = 0) -> None:
    """Raise this process's limit on open files to what its runs need.

    Each active run holds a connection to each of its models, and opens its trace.

    Args:
        concurrency: The number of runs at a time.
        calls_per_run: The number of model calls that one run makes at a time.
        queued: The number of clients that may be waiting for their turn.

    Raises:
        click.UsageError: The system does not allow that many open files.
    """
    if sys.platform == "win32":
        return
    import resource

    needed = 2 * calls_per_run * concurrency + queued + _RESERVED_FILES
    with_margin = 2 * needed
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if not 0 <= soft < with_margin:  # A negative value means that there is no limit.
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(min(with_margin, hard), needed), hard))
    except (ValueError, OSError):
        raise click.UsageError(
            f"--concurrency {concurrency} needs {needed} open files, and the limit here is {hard}. "
            "Lower it, or raise the limit with ulimit -n."
        ) from None


def stop_signal() -> asyncio.Event:
    """Return an event that Ctrl-C or SIGTERM sets."""
    stop = asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # The event loop on Windows has no signal handlers.
            asyncio.get_running_loop().add_signal_handler(signum, stop.set)
    return stop
