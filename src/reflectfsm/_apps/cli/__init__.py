"""The `reflectfsm` command.

Each command is in the module of its name, except that `lint` and `fix` are in `prose`, `worker` is
in `batch`, and `calibrate` and `report` are in `measure`. The other modules are shared: `flags`
declares the flags, `agents` builds an agent from them, and `output` prints the results.
"""

import io
import logging
import sqlite3
import sys
from typing import Any

import click

from ..._support.errors import ReflectionError
from ..._support.text import printable
from .batch import batch, worker
from .config_file import add_config_option
from .doctor import doctor
from .evaluate import evaluate
from .measure import calibrate, report
from .prose import fix, lint
from .review import review
from .revise import revise
from .run import run
from .serve import serve
from .traces import trace

_INTERRUPTED_EXIT_CODE = 130
_REPORTED_BY_COMMANDS = ("reflection.failed", "reflection.retry", "reflection.tool")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, and show any error that the user can fix without a traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{prefix}{error.strerror or error}")) from None
        except (ReflectionError, ValueError, TypeError, sqlite3.OperationalError) as error:
            raise click.ClickException(printable(str(error))) from None
        except RecursionError:
            raise click.ClickException("The input is nested too deeply. Flatten it.") from None
        except MemoryError:
            raise click.ClickException("The input does not fit in memory. Split it.") from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(_INTERRUPTED_EXIT_CODE)


@click.group(
    cls=_Commands,
    commands=[
        batch,
        calibrate,
        doctor,
        evaluate,
        fix,
        lint,
        report,
        review,
        revise,
        run,
        serve,
        trace,
        worker,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="reflectfsm")
def main() -> None:
    """Make a language model draft, evaluate and improve its answer.

    Exit codes:

    \b
        0  The work was completed.
        1  The work failed, or was not finished.
        2  The command was used incorrectly.
        3  An answer is not approved, or the command found faults or regressions.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a redirected stream a code page that cannot hold most answers.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if logging.lastResort:
        logging.lastResort.addFilter(_is_not_reported_by_commands)


def _is_not_reported_by_commands(record: logging.LogRecord) -> bool:
    """Keep routine warnings off the terminal, unless the user's code has set up logging."""
    return not str(record.msg).startswith(_REPORTED_BY_COMMANDS)


add_config_option(main)
