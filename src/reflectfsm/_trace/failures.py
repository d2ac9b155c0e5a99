"""What a step records about its failures. None of it quotes a message, so it may be logged."""

import os
import sys
import traceback
from dataclasses import dataclass
from typing import Self

_NOT_THE_USERS = sys.stdlib_module_names | {"reflectfsm"}


@dataclass(frozen=True)
class FailedAttempt:
    """One attempt at a model call that ended in an error.

    Attributes:
        model: The name of the model that was asked.
        kind: The `ModelError.kind`.
        status: The HTTP status, if the provider answered with one.
        seconds: How long the attempt took.
        at: When it ended, in seconds since the call began.
        wait: The seconds to wait before the retry that it caused, or `None` if it caused none.
    """

    model: str
    kind: str
    status: int | None = None
    seconds: float = 0.0
    at: float = 0.0
    wait: float | None = None


@dataclass(frozen=True)
class Raised:
    """An exception from the user's code.

    Attributes:
        exception: The name of its class.
        where: The file and the line that raised it, such as `"shop.py:12"`, or "" if unknown.
    """

    exception: str
    where: str = ""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """Describe an exception by its innermost frame outside Python and this library."""
        where = ""
        for frame, line in traceback.walk_tb(error.__traceback__):
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package not in _NOT_THE_USERS:
                where = f"{os.path.basename(frame.f_code.co_filename)}:{line}"
        return cls(type(error).__name__, where)
