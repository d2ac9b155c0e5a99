"""Inspects a user's function, to call it with exactly the optional arguments that it names."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

LACKS_CONTEXT = "takes context, and the call was given none. Pass context= to the call."


def unwrapped(fn: Any) -> Any:
    """Return the function inside any number of `partial`s."""
    return unwrapped(fn.func) if isinstance(fn, partial) else fn


def name_of(fn: Any) -> str:
    """Return the name of a function, or of a callable object's class."""
    fn = unwrapped(fn)
    return str(getattr(fn, "__name__", type(fn).__name__))


def is_built_in(fn: Any) -> bool:
    """Return whether a function is one of this library's, and not the user's."""
    return (getattr(unwrapped(fn), "__module__", None) or "").startswith("reflectfsm.")


def source_of(fn: Any) -> str:
    """Return the source of a function, a class or an object's class, or `""` if there is none."""
    fn = unwrapped(fn)
    with suppress(TypeError, OSError):
        return inspect.getsource(fn if inspect.isroutine(fn) or inspect.isclass(fn) else type(fn))
    return ""


def names_context(fn: Any) -> bool:
    """Return whether a function has a parameter named `context`."""
    with suppress(TypeError, ValueError):  # It is not callable, or it has no signature.
        return "context" in inspect.signature(fn).parameters
    return False


def advice_on_context(fn: Any, context: Any) -> str:
    """Return what to tell a user whose function has failed, if it lacked its context, or `""`."""
    lacks_context = context is None and names_context(fn) and not is_built_in(fn)
    return f"It {LACKS_CONTEXT}" if lacks_context else ""


class Parameters:
    """Knows which arguments a user's function takes, and binds them.

    Args:
        fn: The user's function.
        what: How an error message refers to it, such as "The check short".
        leading: The names of the arguments that are passed by position.
        extras: The arguments that are passed if the function has a parameter of that name.
        if_required: Like `extras`, but only for a parameter that follows the leading ones and
            has no default. `def check(prompt)` and `prompt="..."` mean something else.

    Attributes:
        fn: The function.
        wanted: The names from `extras` and `if_required` that the function takes.
        required: Those of them that have no default.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        what: str,
        leading: tuple[str, ...],
        extras: tuple[str, ...],
        if_required: tuple[str, ...] = (),
    ) -> None:
        self.fn = fn
        self._count = len(leading)
        self.wanted: list[str] = []
        self.required: list[str] = []
        try:
            signature = inspect.signature(fn)
        except ValueError:  # Some builtins have no signature.
            return
        named = signature.parameters
        bare = [name for name, parameter in named.items() if parameter.default is parameter.empty]
        later = list(named)[self._count :]
        self.wanted = [name for name in extras if name in named]
        self.wanted += [name for name in if_required if name in later and name in bare]
        self.required = [name for name in self.wanted if name in bare]
        if named and named.keys() <= set(self.wanted) and self._count == 1:
            self._count = 0  # It takes only extras, as `def adds_up(output)` does.
        try:
            signature.bind(*leading[: self._count], **dict.fromkeys(self.wanted))
        except TypeError as error:
            offered = [name for name in (*if_required, *extras) if name[0] != "_"]
            listed = " and ".join(filter(None, [", ".join(offered[:-1]), offered[-1]]))
            raise TypeError(
                f"{what} cannot be called: {error}. It must take ({', '.join(leading)}), and may "
                f"also take {listed}."
            ) from None

    def bind(self, *leading: Any, **offered: Any) -> Callable[[], Any]:
        """Return the call, ready to make. An extra that is `None` leaves a default in place."""
        given = [n for n in self.wanted if offered.get(n) is not None or n in self.required]
        return partial(self.fn, *leading[: self._count], **{n: offered.get(n) for n in given})
