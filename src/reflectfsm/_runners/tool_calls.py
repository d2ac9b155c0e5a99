"""Runs the calls of a tool round so that each is recorded before it starts and when it ends."""

import math
from collections.abc import Callable, Iterator

from .._machine.effects import Effect, RunTools
from .._machine.events import CallEnded, CallStarted, Expired, Failed
from .._machine.values import Fault, ToolCall
from .flights import Perform
from .ops import Await, Launch, Plan, Sleep
from .recorder import Performed

_NOT_RECORDED = "Error: This call did not run, because its start could not be recorded."


class ToolCalls:
    """Answers `RunTools` with one event at a time, and passes any other effect on.

    Args:
        perform: Performs an effect. A `RunTools` that it gets has one call.
        time_left: Returns the seconds until the run's deadline.
        commit: Makes sure that the steps so far are stored, or else returns the error. Its argument
            says whether the call that is about to run has side effects.
        claim: Takes a call with side effects whose start is stored. It returns `None` if the call
            may run, and else its refusal or an error.
    """

    def __init__(
        self,
        perform: Perform,
        time_left: Callable[[], float] = lambda: math.inf,
        commit: Callable[[bool], Fault | None] = lambda has_side_effects: None,
        claim: Callable[[ToolCall], CallEnded | Failed | None] = lambda call: None,
    ) -> None:
        self._perform = perform
        self._time_left = time_left
        self._commit = commit
        self._claim = claim
        self._next: str | None = None  # The call whose start has just been recorded.
        self._running: set[str] = set()
        self._arrived: dict[str, Performed] = {}
        self._halt: Performed | None = None  # It ends the run once the running calls are over.

    @property
    def is_idle(self) -> bool:
        """Whether no call is about to run, is running, or has a result that is not recorded."""
        return not (self._next or self._running or self._halt)

    def perform(self, effect: Effect) -> Plan[Performed]:
        """Return the next event that answers the effect."""
        if not isinstance(effect, RunTools):
            if self._halt:  # The round's last call could not be recorded.
                return self._halt
            return (yield from self._perform(effect))
        if self._next:
            yield from self._launch(effect.only(self._next))
            self._next = None
        for call in self._abandoned(effect):
            if self._halt:
                break
            if call.id not in effect.read_only:
                return Performed(CallEnded(call.id, outcome="unknown"))
            yield from self._launch(effect.only(call.id))
        while True:
            if ended := next(self.unrecorded(), None):
                return ended
            if effect.calls and not self._halt:
                yield Sleep(
                    0
                )  # A runner that has been told to stop does so here, before the record.
                if self._time_left() > 0:
                    self._next = effect.calls[0].id
                    return Performed(CallStarted(self._next))
                self._halt = Performed(Expired(begun=False))
            if self._halt and not self._running:
                return self._halt
            yield Await()

    def _abandoned(self, effect: RunTools) -> list[ToolCall]:
        """Return the calls that another process had started when it died."""
        if len(effect.started) == len(self._running):
            return []
        return [call for call in effect.started if call.id not in self._running]

    def unrecorded(self) -> Iterator[Performed]:
        """Take the results that have arrived. A cancelled run records them too."""
        for call_id in list(self._arrived):
            self._running.remove(call_id)
            performed = self._arrived.pop(call_id)
            if isinstance(performed.event, CallEnded):
                yield performed
            else:
                self._halt = self._halt or performed

    def _launch(self, one: RunTools) -> Plan[None]:
        call_id = one.calls[0].id
        self._running.add(call_id)
        obstacle: CallEnded | Failed | None = None
        if fault := self._commit(not one.read_only):
            obstacle = Failed(fault, begun=False)
        elif not one.read_only:
            obstacle = self._claim(one.calls[0])
        if isinstance(obstacle, Failed):
            self._arrived[call_id] = Performed(CallEnded(call_id, _NOT_RECORDED, "refused"))
            self._halt = Performed(obstacle)
        elif obstacle:
            self._arrived[call_id] = Performed(obstacle)
        else:
            yield Launch(self._run(one))

    def _run(self, one: RunTools) -> Plan[None]:
        self._arrived[one.calls[0].id] = yield from self._perform(one)
