"""The `reflectfsm` command."""

import io
import sqlite3
import sys
from typing import Any

import click

from ..._support.errors import ReflectionError
from ..._support.text import printable
from .batch import batch, worker
from .doctor import doctor
from .evaluate import evaluate
from .measure import calibrate, report
from .prose import fix, lint
from .review import review
from .run import revise, run
from .serve import serve
from .settings import give_each_config
from .traces import trace


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turns what a user can mend into one message, without a traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}")) from None
        except (ReflectionError, ValueError, TypeError, sqlite3.OperationalError) as error:
            raise click.ClickException(printable(str(error))) from None
        except RecursionError:
            raise click.ClickException("The input is nested too deeply. Flatten it.") from None
        except MemoryError:
            raise click.ClickException("The input is too large for the memory. Split it.") from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands,
    commands=[
        *(run, revise, review, serve, lint, fix, batch, worker),
        *(trace, report, evaluate, calibrate, doctor),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="reflectfsm")
def main() -> None:
    """Make a language model draft, evaluate and improve its answer.

    Exit codes: 0 completed, 3 partial (a draft, but not approved), 1 failed, 2 wrong usage.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a redirected stream a code page that cannot hold most answers.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


give_each_config(main)
