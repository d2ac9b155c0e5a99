"""Streams a run sentence by sentence. `_strategies/streaming.py` decides what may be shown."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from .._machine.effects import CallModel, Effect
from .._machine.events import Checked, Event, Replied
from .._machine.values import Reply
from .._strategies.streaming import Gate, shown_so_far
from .._support.text import paired
from .ops import Delta, Plan, ToDeltas
from .recorder import Performed, Recorder
from .stream import Stream

# A sentence can only have been completed if the text since the last look has one of these.
_MAY_END_SENTENCE = re.compile(r"[^\w\s,]|\n")


class CheckedStream(Stream):
    """Gives the reader each sentence that passes the checks, and cancels a call at one that fails.

    All of its deltas belong to draft 1, since together they are one text.
    """

    def __init__(
        self, recorder: Recorder, perform: Callable[[Effect, float], Plan[Performed]]
    ) -> None:
        self._recorder = recorder
        self._perform = perform
        self._gate: Gate | None = None
        self._failed: str | None = None
        self.shown = ""

    def deltas(self, call: CallModel) -> ToDeltas:
        self._gate = Gate(self._recorder.run, call, self.shown)
        self._failed = None
        return self._on_piece

    def _on_piece(self, piece: str) -> list[Delta] | Plan[Reply | None]:
        assert self._gate is not None
        recent = self._gate.received[-80:] + piece
        self._gate = replace(self._gate, received=paired(self._gate.received + piece))
        prefixes = self._gate.prefixes_to_check() if _MAY_END_SENTENCE.search(recent) else []
        return self._check_and_show(self._gate, prefixes) if prefixes else []

    def _check_and_show(self, gate: Gate, prefixes: list[str]) -> Plan[Reply | None]:
        """Show each prefix that passes. At one that does not, return the reply so far."""
        for prefix in prefixes:
            for check in gate.checks_of(prefix):
                result = (yield from self._perform(check, math.inf)).event
                if not isinstance(result, Checked) or result.reasons:
                    self._failed = prefix  # the pass runs the checks again, and records them
                    return Reply(gate.received)
            piece = prefix[len(self.shown) :]
            self.shown = prefix
            self._gate = replace(gate, shown=prefix)
            yield Delta(piece, 1)
        return None

    def salvage(self) -> Reply | None:
        if self._gate is None or self.shown == shown_so_far(self._gate.run):
            return None
        return Reply(self._gate.received, "length")

    def annotate(self, event: Event) -> Event:
        if self._gate and isinstance(event, Replied):
            return self._gate.report(event, self._failed)
        return event

    def settle(self, draft: int, text: str) -> list[Delta]:
        return []

    def finish(self, text: str) -> list[Delta]:
        """Return the part of the run's text that is not shown yet: its last sentence, if any."""
        rest = text[len(self.shown) :]
        return [Delta(rest, 1)] if rest else []
