"""Keeps several model calls in flight at the same time.

The core says which calls may start early, and accepts their replies in any order.
"""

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
    """Performs a run's effects, and meanwhile makes the calls for later drafts."""

    def __init__(self, recorder: Recorder, perform: Perform, aside: Perform) -> None:
        """`perform` handles an effect that runs alone, and `aside` a call among others."""
        self._recorder = recorder
        self._perform = perform
        self._aside = aside
        self._started: set[int] = set()  # The drafts whose calls are started but not yet recorded.
        self._arrived: dict[int, Performed] = {}  # Other threads add to this, by draft number.
        self._answer: Performed | None = None  # This answers the machine's current effect.

    @property
    def is_idle(self) -> bool:
        """Whether no call is in flight and no answer is waiting to be recorded."""
        return not (self._started or self._answer)

    def perform(self, effect: Effect) -> Plan[Performed]:
        """Return the next event: a reply that arrived early, or else the answer to `effect`."""
        run = self._recorder.run
        if not self._answer:
            calls = [call for call in at_once(run) if call.draft not in self._started]
            runs_alone = calls == [effect] and not self._started
            if not runs_alone:
                for call in calls:
                    self._started.add(call.draft)
                    yield Begin(self._flight(call))
        number = effect.draft if isinstance(effect, CallModel) else 0
        while self._answer is None:
            if number in self._arrived:
                self._answer = self._take(number)
            elif early := next(self._early_replies(), None):
                return early
            elif number in self._started:
                yield Await()
            else:
                self._answer = yield from self._perform(effect)
        # A run that has ended accepts no more events, but the calls in flight will be paid for.
        # So an answer that ends the run waits until they are recorded, unless it is an error.
        while self._started and (reason := stop_reason_after(run, self._answer.event)):
            all_arrived = len(self._arrived) == len(self._started)
            if early := next(self._early_replies(), None):
                return early
            if all_arrived or reason == "error":
                break
            yield Await()
        answer = self._answer
        self._answer = None
        return answer

    def unrecorded(self) -> Iterator[Performed]:
        """Yield the replies that have been paid for but not recorded, for a cancelled run."""
        yield from self._early_replies()
        if self._answer and isinstance(self._answer.event, Replied):
            yield self._answer

    def _early_replies(self) -> Iterator[Performed]:
        """Take the replies that have arrived, and mark them as early. A failure waits its turn."""
        for number, performed in sorted(self._arrived.copy().items()):
            if isinstance(performed.event, Replied):
                yield evolve(self._take(number), event=evolve(performed.event, early=number))

    def _flight(self, call: CallModel) -> Plan[None]:
        self._arrived[call.draft] = yield from self._aside(call)

    def _take(self, number: int) -> Performed:
        self._started.remove(number)
        return self._arrived.pop(number)
