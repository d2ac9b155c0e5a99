"""Calls a user's function with its leading arguments, and with those extras that it names."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any


def unwrapped(fn: Any) -> Any:
    return unwrapped(fn.func) if isinstance(fn, partial) else fn


def name_of(fn: Any) -> str:
    fn = unwrapped(fn)
    return str(getattr(fn, "__name__", type(fn).__name__))


def source_of(fn: Any) -> str:
    """The text of a function or a class, or of an object's class, where Python has it."""
    fn = unwrapped(fn)
    with suppress(TypeError, OSError):
        return inspect.getsource(fn if inspect.isroutine(fn) or inspect.isclass(fn) else type(fn))
    return ""


def names_context(fn: Any) -> bool:
    with suppress(TypeError, ValueError):  # it is no function, or has no signature
        return "context" in inspect.signature(fn).parameters
    return False


class Parameters:
    """`extras` go to any parameter of that name. `if_required` go only to one after the leading
    ones that has no default, since `def check(prompt)` and `prompt="..."` mean something else."""

    def __init__(
        self,
        fn: Callable[..., Any],
        what: str,
        leading: tuple[str, ...],
        extras: tuple[str, ...],
        if_required: tuple[str, ...] = (),
    ) -> None:
        self._fn = fn
        self._count = len(leading)
        self.wanted: list[str] = []
        self.required: list[str] = []
        try:
            signature = inspect.signature(fn)
        except ValueError:  # some builtins have none
            return
        named = signature.parameters
        bare = [name for name, parameter in named.items() if parameter.default is parameter.empty]
        later = list(named)[self._count :]
        self.wanted = [name for name in extras if name in named]
        self.wanted += [name for name in if_required if name in later and name in bare]
        self.required = [name for name in self.wanted if name in bare]
        if named and named.keys() <= set(self.wanted) and self._count == 1:
            self._count = 0  # as in `def adds_up(output)`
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
        given = [n for n in self.wanted if offered.get(n) is not None or n in self.required]
        return partial(self._fn, *leading[: self._count], **{n: offered.get(n) for n in given})
