"""Calls that are in flight at once. The core says which, and takes their replies in any order."""

from collections.abc import Callable, Iterator

from .._machine.effects import CallModel, Effect
from .._machine.events import Replied
from .._strategies.choice import stop_reason_after
from .._support.types import evolve
from ..machine import at_once
from .ops import Await, Begin, Plan
from .recorder import Performed, Recorder

Perform = Callable[[Effect], Plan[Performed]]


class Flights:
    def __init__(self, recorder: Recorder, perform: Perform, aside: Perform) -> None:
        """`aside` performs a call while others are under way."""
        self._recorder, self._perform, self._aside = recorder, perform, aside
        self._begun: set[int] = set()
        self._landed: dict[int, Performed] = {}  # other threads add to it
        self._answer: Performed | None = None

    @property
    def is_idle(self) -> bool:
        return not (self._begun or self._answer)

    def perform(self, effect: Effect) -> Plan[Performed]:
        """The next event: that effect's, or before it each reply that arrives out of turn."""
        run = self._recorder.run
        calls = [] if self._answer else [c for c in at_once(run) if c.draft not in self._begun]
        for call in () if calls == [effect] and not self._begun else calls:
            self._begun.add(call.draft)
            yield Begin(self._flight(call))
        number = effect.draft if isinstance(effect, CallModel) else 0
        while self._answer is None:
            if number in self._landed:
                self._answer = self._taken(number)
            elif early := next(self.early(), None):
                return early
            elif number in self._begun:
                yield Await()
            else:
                self._answer = yield from self._perform(effect)
        # A run that ends takes no more events. What is under way will be paid for, so it is
        # awaited, unless there is an error to tell.
        while self._begun and (reason := stop_reason_after(run, self._answer.event)):
            have_landed = len(self._landed) == len(self._begun)
            if early := next(self.early(), None):
                return early
            if have_landed or reason == "error":
                break
            yield Await()
        answer, self._answer = self._answer, None
        return answer

    def early(self) -> Iterator[Performed]:
        """The replies that have arrived. A failure waits for its turn."""
        for number, done in sorted(self._landed.copy().items()):
            if isinstance(done.event, Replied):
                yield evolve(self._taken(number), event=evolve(done.event, early=number))

    def unrecorded(self) -> Iterator[Performed]:
        """For a run that is cancelled: all that has been paid for."""
        yield from self.early()
        if self._answer and isinstance(self._answer.event, Replied):
            yield self._answer

    def _flight(self, call: CallModel) -> Plan[None]:
        self._landed[call.draft] = yield from self._aside(call)

    def _taken(self, number: int) -> Performed:
        self._begun.remove(number)
        return self._landed.pop(number)
