"""A cache for slow functions that several threads may call at the same time."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import TypeVar

Argument = TypeVar("Argument", bound=Hashable)
Value = TypeVar("Value")


def computed_once(
    maxsize: int,
) -> Callable[[Callable[[Argument], Value]], Callable[[Argument], Value]]:
    """Return a decorator that caches a function's results for its latest `maxsize` arguments.

    Unlike with `lru_cache`, a thread waits for a result that another is already computing.
    """

    def decorate(function: Callable[[Argument], Value]) -> Callable[[Argument], Value]:
        entries_lock = threading.Lock()

        @lru_cache(maxsize)
        def entry_for(argument: Argument) -> tuple[threading.Lock, list[Value]]:
            return threading.Lock(), []

        @wraps(function)
        def cached(argument: Argument) -> Value:
            with entries_lock:
                lock, results = entry_for(argument)
            with lock:
                if not results:
                    results.append(function(argument))
                return results[0]

        return cached

    return decorate
