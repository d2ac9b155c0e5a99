"""What a command that runs for long asks of the system."""

import asyncio
import signal
import sys
from contextlib import suppress

import click


def allow_files(concurrency: int, calls_at_once: int = 1, waiting: int = 0) -> None:
    """Each run at work holds a connection to each of its models, and opens its trace."""
    if sys.platform == "win32":
        return
    import resource

    needed = 2 * calls_at_once * concurrency + waiting + 40
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        if 0 <= soft < 2 * needed:
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(min(2 * needed, hard), needed), hard))
    except (ValueError, OSError):
        raise click.UsageError(
            f"--concurrency {concurrency} needs {needed} open files, and the limit here is {hard}. "
            "Lower it, or raise the limit with ulimit -n."
        ) from None


def stop_signal() -> asyncio.Event:
    """Set by Ctrl-C or SIGTERM."""
    stop = asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # on Windows
            asyncio.get_running_loop().add_signal_handler(signum, stop.set)
    return stop
